// Shows the page that the address names.

import { guardDoubleClicks } from "./clicks.js";
import { fill, h } from "./dom.js";
import { guardDrafts } from "./drafts.js";
import { editorPage } from "./editor.js";
import { jobPage } from "./job.js";
import { jobsPage } from "./jobs.js";
import { empty } from "./parts.js";
import { copyOf, editOf, newJob } from "./saving.js";
import { startPage } from "./start.js";

const main = document.querySelector("main");
const choice = { url: "", recipe: "pages" };
let leaving = new AbortController();

/** A page gives its elements, and stops its work when `signal` fires. */
function pageFor(path, query, signal) {
  const [, id, purpose] = path.match(/^\/jobs\/([\w.-]+)(?:\/(edit|copy))?$/) ?? [];
  if (purpose === "edit") return ["Edit the job", "#/jobs", editorPage(() => editOf(id), signal)];
  if (purpose === "copy") return ["Copy the job", "#/jobs", editorPage(() => copyOf(id), signal)];
  if (id) return ["Job", "#/jobs", jobPage(id, new URLSearchParams(query), signal)];
  if (path === "/jobs") return ["Jobs", "#/jobs", jobsPage(signal)];
  if (path === "/edit") return ["Edit the job", "#/", editorPage(() => newJob(choice), signal)];
  if (path === "/" || !path) return ["New crawl", "#/", startPage(choice)];
  return ["Not found", null, empty("There is no such page", h("a", { href: "#/jobs" }, "See all jobs"))];
}

function route() {
  leaving.abort();
  leaving = new AbortController();
  const [path, query] = location.hash.slice(1).split("?");
  const [title, section, elements] = pageFor(path, query, leaving.signal);
  document.title = `${title} · SpongeScrapy`;
  for (const item of document.querySelectorAll(".top nav a")) item.ariaCurrent = item.hash === section ? "page" : null;
  fill(main, elements);
  scrollTo(0, 0);
  (main.querySelector("[autofocus]") ?? main).focus({ preventScroll: true });
}

addEventListener("hashchange", route);
// A file that misses the drop zone must not take the place of this page.
for (const type of ["dragover", "drop"]) {
  addEventListener(type, (event) => event.dataTransfer.types.includes("Files") && event.preventDefault());
}
guardDoubleClicks();
guardDrafts();
route();
