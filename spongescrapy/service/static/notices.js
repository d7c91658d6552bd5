// What a run's summary has to tell, beyond its figures. The report uses it too, so it calls no route.

import { h } from "./dom.js";
import { count, countOf } from "./format.js";
import { link, notice } from "./parts.js";

function noticeOfLeft({ urls, hosts, top }, remedy) {
  const words = `This run is incomplete: ${countOf(urls, "URL")} of ${countOf(hosts, "host")} could not be fetched.`;
  const causes = top.map((each) => h("li.note", `${each.host}: ${countOf(each.urls, "URL")} (${each.reason})`));
  return notice("warn", h("div", `${words} Run the job again to fetch what is left.`, h("ul", causes)), remedy);
}

function noticeOfWall({ doubted, believed, wall }) {
  const sentences = [
    doubted > 0 &&
      `${countOf(doubted, "page")} came blank or as a wall, such as a bot challenge. The earlier records stand. ` +
        "If that is how the site is now, accept the loss. ",
    believed > 0 && `${countOf(believed, "page")} came blank or as a wall, and replaced the earlier records. `,
  ];
  if (!wall && !sentences.some(Boolean)) return null;
  const example = wall && [link(wall.url), wall.detail ? ` shows “${wall.detail}”.` : " is blank."];
  return notice("warn", h("div", sentences, example));
}

function noticeOfRendering({ errors }) {
  const error = errors.find(({ kind }) => kind === "render incomplete");
  if (!error) return null;
  const words = `${countOf(error.count, "page")} did not finish loading in the browser, and gave no new records.`;
  const remedy = "Raise http.timeout, set wait_for, or exclude the script that fails.";
  return notice("warn", h("div", `${words} ${remedy}`, h("p.note", link(error.example), `: ${error.detail}`)));
}

function noticeOfNotDue({ not_due, over_budget }) {
  if (!not_due) return null;
  const late = over_budget ? ` The budget left ${count(over_budget)} that were due for a later run.` : "";
  return notice("plain", `Not due, and so not asked for: ${countOf(not_due, "known page")}.${late}`);
}

/** Those of sites that were given up share one notice, or a few dead links would push the result off the screen. */
function noticesOfWarnings(warnings) {
  const ofSites = warnings.filter((warning) => warning.includes(" is left for the next run: "));
  const folded = ofSites.length > 1 ? ofSites : [];
  const list = h("ul", folded.map((warning) => h("li.note", warning)));
  return [
    folded.length > 0 && notice("warn", h("details", h("summary", "Several sites could not be crawled."), list)),
    ...warnings.filter((warning) => !folded.includes(warning)).map((warning) => notice("warn", warning)),
  ];
}

/** The crawl words its advice for the command line. */
const BUTTONS_FOR_FLAGS = [
  ["accept the loss: run once with --set recrawl.max_gone=1.", "press “Accept the loss…”."],
  ["Run once with --full", "Choose “Run in full” under More"],
];

function withButtons(advice) {
  return BUTTONS_FOR_FLAGS.reduce((text, [flag, words]) => text.replaceAll(flag, words), advice);
}

/** `remedies` may have a button to `rerun` the job, and one for a `full` run. */
export function runNotices(summary, remedies = {}) {
  if (!summary) return [];
  const { left, unfilled = [], warnings = [], dead_end, reason } = summary;
  const worded = remedies.full ? withButtons : String;
  const isNews = (warning) => !unfilled.some((store) => warning.startsWith(`${store} is new or empty`));
  const lacking = `${unfilled.join(", ")} was found empty, and lacks the unchanged pages. A full run fills it.`;
  return [
    reason && notice(summary.outcome === "failed" ? "bad" : "warn", worded(reason)),
    left && noticeOfLeft(left, remedies.rerun),
    unfilled.length > 0 && notice("warn", h("div", `This run is incomplete: ${lacking}`), remedies.full),
    dead_end && notice("warn", dead_end),
    noticeOfWall(summary),
    noticeOfRendering(summary),
    ...noticesOfWarnings(warnings.filter(isNews).map(worded)),
    noticeOfNotDue(summary),
  ];
}
