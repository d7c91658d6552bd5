// The chart of pages a second. Its input is a rising list of [seconds, pages so far].

import { h } from "./dom.js";
import { duration, rate } from "./format.js";
import { empty } from "./parts.js";

const MOST_BARS = 60;
const ROOM = 20;
const STEPS = [1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 1800, 3600];

function pagesAt(points, time) {
  if (time <= 0) return 0;
  const index = points.findIndex(([seconds]) => seconds >= time);
  if (index <= 0) return points.at(index)[1];
  const [[start, before], [end, after]] = [points[index - 1], points[index]];
  return before + ((after - before) * (time - start)) / (end - start);
}

function ratesOf(points, step) {
  const end = points.at(-1)[0];
  // A sliver at the end would give a wild rate, so it joins the bar before it.
  const bars = Math.max(1, Math.round(end / step));
  return Array.from({ length: bars }, (_, index) => {
    const [from, to] = [index * step, index === bars - 1 ? end : (index + 1) * step];
    return (pagesAt(points, to || Infinity) - pagesAt(points, from)) / Math.max(to - from, step / 2);
  });
}

function roundUp(number) {
  const magnitude = 10 ** Math.floor(Math.log10(number));
  return magnitude * [1, 2, 3, 4, 6, 8, 10].find((factor) => factor * magnitude >= number);
}

/** Points from a log, which cannot tell a page from a link that was only tested, scaled to the pages there were. */
export function fitted(points, summary) {
  const logged = points.at(-1)?.[1];
  // Among several hosts the log may be on another, and then only the average is known.
  if (!logged)
    return [
      [0, 0],
      [summary.seconds, summary.pages],
    ];
  const share = Math.min(1, summary.pages / logged);
  return points.map(([seconds, pages]) => [seconds, pages * share]);
}

/** The pace over the last few seconds. */
export function recentRate(points) {
  const [end, pages] = points.at(-1) ?? [0, 0];
  const span = Math.min(end, 5);
  return span ? (pages - pagesAt(points, end - span)) / span : 0;
}

/** A chart that is `growing` leaves room on its right. */
export function paceChart(points, growing) {
  const [end, pages] = points.at(-1) ?? [0, 0];
  if (!pages) return empty("No pages yet", "The chart begins with the first page.");
  const step = STEPS.find((each) => end / each <= MOST_BARS) ?? 3600 * Math.ceil(end / MOST_BARS / 3600);
  const rates = ratesOf(points, step);
  const peak = Math.max(...rates);
  const top = roundUp(peak || 1);
  const slots = growing ? ROOM * Math.ceil(rates.length / ROOM) : Math.max(rates.length, 4);
  const bars = rates.map((value, index) =>
    h("i", {
      title: `${duration(index * step)}: ${rate(value)} a second`,
      style: { height: `${(100 * value) / top}%`, width: `${100 / slots}%` },
    }),
  );
  return h(
    "div.chart",
    { role: "img", "aria-label": `Pages a second over ${duration(end)}, with a peak of ${rate(peak)}` },
    h(
      "div.chart-y",
      [top, top / 2, 0].map((value) => h("span", rate(value))),
    ),
    h("div.chart-bars", bars),
    h(
      "div.chart-x",
      [0, slots / 2, slots].map((slot) => h("span", duration(slot * step))),
    ),
  );
}
