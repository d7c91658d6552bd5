// The list of jobs.

import { call } from "./api.js";
import { h, patch } from "./dom.js";
import { count, moment, shorten } from "./format.js";
import { repeat, troubleText } from "./live.js";
import { errorCount } from "./overview.js";
import { badge, loading, notice, stateBadge } from "./parts.js";
import { grid, PAGE_SIZE } from "./table.js";

const figure = (heading, read) => [heading, (job) => job.status && count(read(job.status)), "number"];

function jobList(jobs) {
  const name = (job) => [
    h("a.name", { href: `#/jobs/${job.id}` }, job.name),
    h("p.note", shorten(job.start_urls[0] ?? "", 90)),
  ];
  const columns = [
    ["Job", name],
    ["State", (job) => [job.status?.incomplete && badge("incomplete"), stateBadge(job.state)], "narrow"],
    figure("Pages", (status) => status.pages),
    figure("Queued", (status) => status.queued),
    figure("Errors", errorCount),
    ["Submitted", (job) => h("span.note", moment(job.submitted_at)), "time"],
  ];
  const nothing = ["No jobs yet", [h("a", { href: "#/" }, "Paste a URL"), " to start the first crawl."]];
  return grid({ title: "Jobs", columns, nothing }, jobs);
}

export function jobsPage(signal) {
  const trouble = h("div.output");
  const list = h("div.rows", loading());
  const trail = [null];
  let next = null;
  const turn = (words, onclick) => h("button", { type: "button", onclick }, words);
  const previousButton = turn("Previous", () => trail.length > 1 && refresh(trail.pop()));
  const nextButton = turn("Next", () => next != null && next !== trail.at(-1) && refresh(trail.push(next)));
  const pager = h("div.pager", { hidden: true }, h("span.note"), previousButton, nextButton);

  async function refresh() {
    const after = trail.at(-1);
    try {
      const page = await call("GET", "jobs", { after, limit: PAGE_SIZE });
      if (after !== trail.at(-1)) return;
      next = page.next;
      patch(trouble);
      patch(list, jobList(page.items));
      previousButton.ariaDisabled = String(trail.length === 1);
      nextButton.ariaDisabled = String(next == null);
      pager.hidden = trail.length === 1 && next == null;
    } catch (error) {
      patch(trouble, notice("bad", troubleText(error)));
    }
  }

  repeat(refresh, signal, 2000);
  return [
    h("header.heading", h("h1", "Jobs"), h("a.button.primary", { href: "#/" }, "New crawl")),
    trouble,
    h("section.card.flush", list, pager),
  ];
}
