"""How stale a copy stays on a budget, with no hints: the revisit policy beside three others, on a made-up clock.

    python benchmarks/freshness.py [--pages 20000]

Pages change at random. There is one run a day for 180 days, which may check a fifth of them. The share that is
stale is averaged after each run from day 61. All pages lie in one section, so their URLs tell the policy nothing.
"""

import argparse
import heapq
import math
import random

from spongescrapy.crawl.revisit.policy import DAY, Evidence, RevisitPolicy, checks_after, most_urgent
from spongescrapy.crawl.revisit.rates import SECTION_MEMORY, ChangeCounts, freshness_gain
from spongescrapy.job.schema import Revisit

DAYS, WARM_UP = 180, 60
MIXES = {
    "four speeds": lambda rng: rng.choices((700, 60, 7, 1), (70, 20, 8, 2))[0],
    "log-uniform": lambda rng: 0.5 * 4000 ** rng.random(),
}
"""Each gives a page's mean days between changes. The policy's constants were chosen on the first alone."""


class Ours:
    def __init__(self, rates, budget):
        self.policy, self.budget, self.section = RevisitPolicy(Revisit(budget=budget)), budget, ChangeCounts()
        self.checks = [checks_after(None, 0, changed=False) for _ in rates]
        self.urls = [f"http://example.org/{page}" for page in range(len(rates))]
        self.section_rate = self.policy.section_rate(self.section, self.section)
        self.due = [self.policy.due(self.evidence(page)) for page in range(len(rates))]

    def evidence(self, page):
        return Evidence(self.urls[page], self.checks[page], self.section_rate)

    def pick(self, day):
        now, ranked = day * DAY, []
        self.section_rate = self.policy.section_rate(self.section, self.section)
        for page in (page for page, due in enumerate(self.due) if due.at <= now):
            # As in a crawl, what the index offers is judged again by what is known now.
            due = self.due[page] = self.policy.due(evidence := self.evidence(page))
            if due.at <= now:
                ranked.append((self.policy.priority(evidence, due.reason, now, DAY), page))
        return [page for _, page in most_urgent(ranked, self.budget)]

    def learn(self, page, day, changed):
        self.section = self.section.after(day * DAY - self.checks[page].at, changed, SECTION_MEMORY)
        self.checks[page] = checks_after(self.checks[page], day * DAY, changed=changed)
        self.due[page] = self.policy.due(self.evidence(page))


class InTurn:
    def __init__(self, rates, budget):
        self.rates, self.budget, self.checked = rates, budget, [0] * len(rates)

    def urgency(self, page, age):
        return age

    def pick(self, day):
        pages = range(len(self.rates))
        return heapq.nlargest(self.budget, pages, key=lambda page: self.urgency(page, day - self.checked[page]))

    def learn(self, page, day, changed):
        self.checked[page] = day


class FixedStep(InTurn):
    """An interval that shrinks by a fifth after a change and grows by two fifths after none, as in Nutch.

    It spends the whole budget, on the pages that are furthest through their intervals.
    """

    def __init__(self, rates, budget):
        super().__init__(rates, budget)
        self.intervals = [5.0] * len(rates)

    def urgency(self, page, age):
        return age / self.intervals[page]

    def learn(self, page, day, changed):
        super().learn(page, day, changed)
        self.intervals[page] = min(max(self.intervals[page] * (0.8 if changed else 1.4), 1), 365)


class KnownRates(InTurn):
    def urgency(self, page, age):
        return freshness_gain(self.rates[page], age, 1)


POLICIES = {"in turn": InTurn, "fixed step": FixedStep, "SpongeScrapy": Ours, "known rates": KnownRates}


def simulate(policy_class, mix, pages, seed=1):
    """Gives the share of stale pages, and the mean number of revisits in a run."""
    rng = random.Random(seed)
    rates = [1 / MIXES[mix](rng) for _ in range(pages)]
    stale_from = [rng.expovariate(rate) for rate in rates]
    policy, stale, revisits = policy_class(rates, pages // 5), 0, 0
    for day in range(1, DAYS + 1):
        picked = policy.pick(day)
        assert len(picked) <= pages // 5
        for page in picked:
            if changed := stale_from[page] <= day:
                stale_from[page] = day + rng.expovariate(rates[page])
            policy.learn(page, day, changed)
        if day > WARM_UP:
            stale += sum(since <= day for since in stale_from)
            revisits += len(picked)
    return stale / pages / (DAYS - WARM_UP), math.ceil(revisits / (DAYS - WARM_UP))


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--pages", type=int, default=20_000)
    pages = parser.parse_args().pages
    for mix in MIXES:
        for name, policy_class in POLICIES.items():
            stale, revisits = simulate(policy_class, mix, pages)
            print(f"{mix:14}{name:14}{stale:7.2%} stale, with {revisits:,} revisits a run", flush=True)


if __name__ == "__main__":
    main()
