// The points of the live chart: the run's log up to now, then each status that arrives.

import { call } from "./api.js";
import { fitted } from "./chart.js";

const MOST_POINTS = 4000;

/** `onLoad` is called when a run's earlier points have come. */
export function paceTracker(id, onLoad) {
  let points = [];
  let last = null;
  let loading = null;

  async function load(run) {
    const ticket = (loading = {});
    const answer = await call("GET", `jobs/${id}/runs/${run}/pace`).catch(() => ({ points }));
    if (ticket !== loading) return;
    [points, loading] = [fitted(answer.points, last), null];
    onLoad();
  }

  function note(summary) {
    const before = last;
    last = summary;
    if (before?.run !== summary.run) points = [];
    const [seconds, pages] = points.at(-1) ?? [0, 0];
    const passed = summary.seconds - (before?.seconds ?? 0);
    const missed = passed > 10; // The tab was hidden, or the service was away.
    if (before?.run !== summary.run || before.outcome !== summary.outcome || missed) load(summary.run);
    else if (passed > 0 && !loading) {
      if (points.length > MOST_POINTS) points = points.filter((_, index) => index % 2 === 0);
      points.push([seconds + passed, pages + summary.pages - before.pages]);
    } else if (summary.pages !== before.pages && !loading) points.at(-1)[1] += summary.pages - before.pages;
  }

  return { note, points: () => points };
}
