"""Random histories, checked against a model that keeps everything in lists and searches them."""

import random
from collections import Counter
from dataclasses import replace

import pytest

from spongescrapy.frontier.model import REFUSALS, Flag, Kind, Outcome, Run, Verdict, Visit
from tests.frontier.workers import Crawler, add, leased, task


class Model:
    """`queue` is in the order of arrival, and `later` has a list for each of its keys that is on lease."""

    def __init__(self):
        self.queue, self.done, self.later, self.spent = {}, {}, {}, Counter()

    def find(self, new, forced):
        key = new.key
        if key in self.later:
            self.later[key].append((new, forced))
        elif old := self.queue.get(key):
            depth = min(old.depth, new.depth)
            self.queue[key] = replace(old, kind=max(old.kind, new.kind), flags=old.flags | new.flags, depth=depth)
        elif (visit := self.done.get(key)) is None or forced or visit.verdict in REFUSALS:
            self.enqueue(new)
        elif visit.verdict != Verdict.FETCHED:
            return
        elif new.kind > visit.task.kind:
            self.enqueue(new)
        else:
            self.done[key] = replace(visit, task=replace(visit.task, depth=min(visit.task.depth, new.depth)))

    def enqueue(self, new):
        self.done.pop(new.key, None)
        self.queue[new.key] = new

    def end_lease(self, key, visit=None):
        findings = self.later.pop(key)
        if visit:
            del self.queue[key]
            self.done[key] = visit
        for finding in findings:
            self.find(*finding)

    def leasable(self, host, pages, per_host):
        out = [each for each in self.queue.values() if each.key in self.later and each.kind >= Kind.PAGE]
        room = min(
            pages - self.spent.total() - len(out), per_host - self.spent[host] - sum(each.host == host for each in out)
        )
        ready = [each for each in self.queue.values() if each.host == host and each.key not in self.later]
        ready.sort(key=lambda each: (each.rank, each.depth))
        limited = [each for each in ready if each.kind >= Kind.PAGE]
        return [each for each in ready if each.kind < Kind.PAGE] + limited[: max(0, room)]

    def visits(self):
        return self.done | {key: Visit(each, Verdict.QUEUED) for key, each in self.queue.items()}


class Trial:
    def __init__(self, frontier, seed):
        self.frontier, self.random, self.model = frontier, random.Random(seed), Model()
        self.worker, self.out, self.run = Crawler(frontier), [], 1

    def any_task(self):
        pick = self.random.choice
        key = f"{pick('abc')}/{self.random.randrange(12)}"
        kind = pick([Kind.CHECK, Kind.ASSET, Kind.PAGE, Kind.PAGE, Kind.SITEMAP])
        return task(key, kind=kind, depth=pick(range(4)), rank=pick([0, 0, 1]), flags=pick([0, 0, Flag.FED]))

    def find(self):
        found, forced = [self.any_task() for _ in range(4)], [self.any_task() for _ in range(self.random.randrange(2))]
        add(self.frontier, *found, forced=forced)
        for tasks in (found, forced):
            for each in tasks:
                self.model.find(each, tasks is forced)

    def mark(self):
        marked = self.any_task()
        add(self.frontier, marked=[marked])
        visit = self.model.visits().get(marked.key)
        if visit is None or visit.verdict in REFUSALS:
            self.model.done[marked.key] = Visit(marked, Verdict.MARKED_DONE)

    def drop(self):
        key = self.any_task().key
        waits = key in self.model.queue and key not in self.model.later
        assert self.frontier.drop([key]) == waits
        if waits:
            self.model.done[key] = Visit(self.model.queue.pop(key), Verdict.DROPPED)

    def lease(self):
        limits = {"pages": self.random.choice([5, 12, 999]), "per_host": self.random.choice([2, 6, 999])}
        offer = self.worker.offer(urls=2, **limits)
        for grant in offer.grants:
            assert [lease.task for lease in grant.leases] == self.model.leasable(grant.host, **limits)[:2]
            self.model.later |= {lease.task.key: [] for lease in grant.leases}
        self.out += leased(offer)
        offering = {host for host in "abc" if self.model.leasable(host, **limits)}
        assert offering <= set(self.worker.hosts)
        assert offer.drained == (not offering and not self.out)
        assert offer.hosts == len({each.host for each in self.model.queue.values()})

    def finish(self):
        self.random.shuffle(self.out)
        for _ in range(min(4, len(self.out))):
            visit = Visit(self.out.pop(), self.random.choice([Verdict.FETCHED, Verdict.FETCHED, Verdict.TRAP]))
            is_page = visit.verdict == Verdict.FETCHED and visit.task.kind == Kind.PAGE
            self.worker.commit(outcomes=[Outcome(visit, is_page=is_page)])
            self.model.spent[visit.task.host] += is_page
            self.model.end_lease(visit.task.key, visit)
        for host in sorted(set(self.worker.hosts) - {each.host for each in self.out}):
            self.worker.release(host)

    def restart(self):
        while self.out:
            self.model.end_lease(self.out.pop().key)
        if self.random.random() < 0.3:
            self.run, keep = self.run + 1, self.random.random() < 0.5
            assert self.frontier.open_run(Run(self.run, False, {}), keep_queue=keep)
            self.model.queue = {key: each for key, each in self.model.queue.items() if keep or each.flags}
            self.model.done, self.model.spent = {}, Counter()
        self.worker = Crawler(self.frontier)


@pytest.mark.parametrize("seed", range(6))
def test_the_frontier_agrees_with_the_model(frontier, seed):
    trial = Trial(frontier, seed)
    steps = [trial.find, trial.lease, trial.finish, trial.mark, trial.drop, trial.restart]
    for step in trial.random.choices(steps, [5, 5, 5, 1, 1, 1], k=200):
        step()
        assert {visit.task.key: visit for visit in frontier.visits()} == trial.model.visits()
        status = frontier.status(9)
        assert (status.queued, status.leased) == (len(trial.model.queue), len(trial.out))
        assert dict(status.hosts) == Counter(each.host for each in trial.model.queue.values())
