// The form for a job's scope, limits and schedule. It keeps no state: the job's text is the one truth.

import { fill, h } from "./dom.js";
import { fieldsForm } from "./fieldrows.js";
import { choice, labelled, lines, messagesOf, number, text } from "./inputs.js";
import { isObject } from "./jsontext.js";
import { jobKeys, prose } from "./keys.js";
import { card } from "./parts.js";

const CRONS = {
  "0 * * * *": "Every hour",
  "0 3 * * *": "Every day at 3:00",
  "0 6 * * 1-5": "Monday to Friday at 6:00",
  "0 3 * * 0": "Every Sunday at 3:00",
  "0 3 1 * *": "The first of each month at 3:00",
};

function repetitionOf(job) {
  if (job.schedule != null && job.mode !== "once") return "schedule";
  return job.mode === "continuous" ? "interval" : "once";
}

function repeating(job, how) {
  const schedule = job.schedule ?? { cron: "0 3 * * *", timezone: Intl.DateTimeFormat().resolvedOptions().timeZone };
  const keys = { interval: { mode: "continuous", interval: job.interval ?? 86_400 }, schedule: { schedule } };
  return { mode: undefined, interval: undefined, schedule: undefined, ...keys[how] };
}

/** With the short forms that the form reaches into spelt out. */
function longhand(job) {
  const schedule = typeof job.schedule === "string" ? { cron: job.schedule } : job.schedule;
  const recrawl = job.recrawl?.revisit === "adaptive" ? { ...job.recrawl, revisit: {} } : job.recrawl;
  return { ...job, schedule, recrawl };
}

/** A copy with a value at that path. An object that this leaves empty goes too. */
function withValue(holder, [key, ...rest], value) {
  const copy = { ...(isObject(holder) ? holder : {}) };
  copy[key] = rest.length ? withValue(copy[key], rest, value) : value;
  if (copy[key] === undefined) delete copy[key];
  return Object.keys(copy).length ? copy : undefined;
}

const isAdaptive = (job) => isObject(longhand(job).recrawl?.revisit);

/** Without a `hint`, a setting gets the schema's. `read` and `write` stand in for the plain value under `key`. */
const SECTIONS = {
  "What to crawl": [
    { key: "start_urls", label: "Start URLs", input: lines("https://example.org/"), hint: "One a line.", wide: true },
    { key: "name", label: "Name", input: text(), hint: "Tells the job from others in the list." },
    {
      key: "scope",
      label: "Follow links",
      input: choice({
        host: "On the same host",
        prefix: "Below the start URL's folder",
        domain: "In the domain and its subdomains",
        any: "Anywhere",
      }),
      hint: "Others are noted, but not crawled.",
    },
    {
      key: "exclude",
      label: "Leave out",
      input: lines("/archive/"),
      hint: "URLs that contain one of these. One regular expression a line, so write `\\?` for `?`.",
    },
    {
      key: "include",
      label: "Only",
      input: lines("/docs/"),
      hint: "If any is given, a URL must contain one. The start URLs are always crawled.",
    },
  ],
  Limits: [
    { key: "max_pages", label: "Most pages", input: number("No limit") },
    { key: "max_depth", label: "Greatest depth", input: number("No limit") },
    { key: "max_seconds", label: "Most minutes", input: number("No limit", 60), hint: "The longest run." },
    { key: "max_total_bytes", label: "Most megabytes", input: number("No limit", 1e6), hint: "Downloaded in a run." },
    { key: "politeness.delay", label: "Delay", input: number("0.25"), hint: "Seconds between two requests to a host." },
    { key: "politeness.per_host", label: "Requests at once", input: number("2") },
  ],
  Schedule: [
    {
      key: "mode",
      label: "Repeat",
      input: choice({ once: "Only when I ask", interval: "After an interval", schedule: "At set times" }),
      hint: "Each run reports what has changed since the last.",
      read: repetitionOf,
      write: repeating,
    },
    {
      key: "interval",
      label: "Hours between runs",
      input: number("1", 3600),
      hint: "From the end of one to the start of the next.",
      when: (job) => repetitionOf(job) === "interval",
    },
    {
      key: "schedule.cron",
      label: "Times, as in cron",
      input: text({ list: "crons" }),
      when: (job) => repetitionOf(job) === "schedule",
      write: (job, cron = "") => ({ schedule: { ...longhand(job).schedule, cron } }),
    },
    {
      key: "schedule.timezone",
      label: "Time zone",
      input: text({ list: "zones", placeholder: "UTC" }),
      when: (job) => repetitionOf(job) === "schedule",
    },
    {
      key: "recrawl.revisit",
      label: "Later runs ask for",
      input: choice({ always: "Every page", adaptive: "The pages that are due" }),
      hint: "A page that changes often is due sooner.",
      read: (job) => (isAdaptive(job) ? "adaptive" : job.recrawl?.revisit),
    },
    {
      key: "recrawl.revisit.budget",
      label: "Most revisits",
      input: number("No limit"),
      when: isAdaptive,
      write: (job, budget) => {
        const revisit = withValue(job.recrawl.revisit, ["budget"], budget) ?? "adaptive";
        return { recrawl: { ...job.recrawl, revisit } };
      },
    },
    { key: "keep_runs", label: "Runs to keep", input: number("All") },
  ],
};

function setting({ key, label, input, hint, wide, read, write, when }, change) {
  const path = key.split(".");
  const plainly = (job, value) => ({ [path[0]]: withValue(longhand(job), path, value)?.[path[0]] });
  const control = input((value) => change((job) => (write ?? plainly)(job, value)));
  const field = labelled(label, control.element);
  field.element.classList.toggle("wide", Boolean(wide));
  return {
    element: field.element,
    place: (job) => (field.element.hidden = when ? !when(job) : false),
    show: (job) => control.show(read ? read(job) : path.reduce((holder, step) => holder?.[step], longhand(job))),
    mark: (mistakes) => field.mark(messagesOf(mistakes, key)),
    explain: (keys) => fill(field.hint, prose(hint ?? keys.find((each) => each.key === key)?.description ?? "")),
  };
}

function suggestions(id, pairs) {
  const options = pairs.map(([value, label]) => h("option", { value, label }));
  return h("datalist", { id }, options);
}

/** In the schedule's own time zone, as its expression is. */
function timesIn(timeZone, times) {
  const parts = {
    weekday: "short",
    day: "numeric",
    month: "short",
    year: "numeric",
    hour: "numeric",
    minute: "2-digit",
  };
  const spell = (time, zone) =>
    new Date(time).toLocaleString(undefined, { ...parts, timeZone: zone, timeZoneName: "short" });
  try {
    return times.map((time) => spell(time, timeZone));
  } catch {
    return times.map((time) => spell(time, "UTC")); // The service knows a zone that this browser does not.
  }
}

/** `change` takes a function from the job to new values for some of its keys, and gives the job as it then is. */
export function jobForm(change) {
  function changeOne(edit) {
    const job = change(edit);
    for (const each of settings) {
      each.place(job);
      if (!each.element.contains(document.activeElement)) each.show(job);
    }
  }
  const sections = Object.entries(SECTIONS).map(([title, all]) => [title, all.map((each) => setting(each, changeOne))]);
  const settings = sections.flatMap(([, all]) => all);
  const cards = sections.map(([title, all]) =>
    card(
      title,
      h(
        "div.fields",
        all.map((each) => each.element),
      ),
    ),
  );
  const [fields, nextRuns] = [fieldsForm(change), h("div.output.next-runs", { role: "status" })];
  const blocked = h("p.note", { hidden: true });
  const zones = ["UTC", ...Intl.supportedValuesOf("timeZone")].map((zone) => [zone]);
  const lists = [suggestions("crons", Object.entries(CRONS)), suggestions("zones", zones)];
  cards.at(-1).append(nextRuns);
  const element = h("fieldset.stack", h("legend.unseen", "The job, as a form"), blocked, fields.element, cards, lists);

  /** `job` is null if its text cannot be read. */
  function show(job) {
    const isNative = job !== null && !["jobName", "startUrls"].some((key) => key in job);
    blocked.textContent = job
      ? "The form cannot show a Data Sponge job."
      : "The form is back as soon as the JSON can be read.";
    [element.disabled, blocked.hidden] = [!isNative, isNative];
    if (!isNative) return;
    fields.show(job);
    for (const each of settings) {
      each.place(job);
      each.show(job);
    }
  }

  /** `validation` is the service's answer for a valid job. */
  function mark(mistakes, validation) {
    for (const each of [fields, ...settings]) each.mark(mistakes);
    const times = timesIn(validation?.job.schedule?.timezone, validation?.next_runs ?? []);
    const items = times.map((time) => h("li", time));
    fill(nextRuns, times.length > 0 && [h("strong", "Next times"), h("ul", items)]);
  }

  /** Without the schema some hints are missing, and the help's card says why. */
  async function explain() {
    const keys = await jobKeys().catch(() => []);
    for (const each of settings) each.explain(keys);
  }

  explain();
  return { element, show, mark, explain };
}
