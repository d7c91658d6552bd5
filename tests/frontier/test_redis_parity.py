"""Random calls give the same answers on Redis as on SQLite."""

import random
from dataclasses import replace

import pytest

from spongescrapy.frontier.model import (
    Batch,
    Flag,
    HistoryRow,
    HostRequest,
    Kind,
    LeaseRequest,
    Limits,
    Outcome,
    Release,
    Run,
    Task,
    Verdict,
    Visit,
)
from spongescrapy.frontier.redis import RedisFrontier
from spongescrapy.frontier.sqlite import SqliteFrontier

ENDINGS = [Verdict.FETCHED, Verdict.FETCHED, Verdict.FAILED, Verdict.QUEUED, Verdict.EXCLUDED]


class Twins:
    def __init__(self, frontiers, seed):
        self.frontiers, self.random = frontiers, random.Random(seed)
        # Hosts that fall due together may come in either order, which would share a limit on all pages differently.
        self.hosts = ["a.test"] if seed % 2 else ["a.test", "b.test", "c.test"]
        self.run = 0
        self.open_run()

    def both(self, call):
        one, other = (call(frontier, side) for side, frontier in enumerate(self.frontiers))
        assert one == other
        return one

    def task(self):
        pick = self.random.choice
        host, path = pick(self.hosts), f"/é/{self.random.randrange(12)}"
        origin = pick(["http://", "http://", "https://", "http://www.", "https://www.", "http://m."]) + host
        via = pick([None, f"{origin}/", f"http://{host}/up", "https://else.test/"])
        kind, flags = pick([Kind.PAGE, Kind.PAGE, *list(Kind)[:4]]), pick([0, 0, 0, Flag.FED, Flag.SEED])
        url, depth = origin + path + pick(["", "?utm_x=1"]), self.random.randrange(6)
        return Task(host + path, url, host, kind, depth, "L" * depth, via, flags, pick([0, 0, 1023]))

    def tasks(self, most):
        return [self.task() for _ in range(self.random.randint(0, most))]

    def open_run(self):
        self.run += 1
        keep_queue = self.random.random() < 0.5
        self.both(lambda frontier, _: frontier.open_run(Run(self.run, False, {"n": []}), keep_queue=keep_queue))
        self.tokens, self.held = {}, {}
        self.renew()
        for name in "xy":
            self.join(name)

    def renew(self):
        pick = self.random.choice
        pages = pick([None, 3, 9]) if len(self.hosts) == 1 else None
        self.limits = Limits(pages, pick([None, None, 4]), pick([{}, {"a.test": 2}]))
        if self.random.random() < 0.5:
            self.both(lambda frontier, _: frontier.update_run({"renewed": True}, renew=True))

    def join(self, name=None):
        name = name or self.random.choice("xy")
        self.tokens[name], self.held[name] = [frontier.join(name, may_lead=True) for frontier in self.frontiers], {}

    def lease(self):
        name, number = self.random.choice("xy"), self.random.randint
        asks = [HostRequest(host, number(0, 3), number(1, 3), number(1, 4), 0) for host in self.held[name]]
        demand = LeaseRequest(asks, self.random.choice([0, 9]), number(1, 3), limits=self.limits)

        def call(frontier, side):
            offer = frontier.lease(self.tokens[name][side], demand)
            return replace(offer, grants=sorted(offer.grants), next_due=offer.next_due is None)

        for grant in self.both(call).grants:
            self.held[name].setdefault(grant.host, []).extend(lease.task for lease in grant.leases)

    def commit(self):
        name, chance = self.random.choice("xy"), self.random.random
        batch = Batch(found=self.tasks(5), replay=chance() < 0.5, log=[b"\0\xff"], counters={"commits": 1})
        if chance() < 0.2:
            batch.forced, batch.marked = self.tasks(2), self.tasks(1)
            batch.refused = [Visit(task, Verdict.TOO_DEEP, "why") for task in self.tasks(2)]
        for host, tasks in list(self.held[name].items()):
            while tasks and chance() < 0.7:
                task, verdict = tasks.pop(), self.random.choice(ENDINGS)
                visit = Visit(task, verdict, "detail", 200, None, unreachable=verdict == Verdict.FAILED)
                is_page = verdict == Verdict.FETCHED and task.kind >= Kind.PAGE
                batch.outcomes.append(Outcome(visit, self.random.choice([0, 0, 600]), is_page))
                batch.history.append(HistoryRow(task.key, self.run, is_page, b" \0 data"))
            if not tasks and chance() < 0.5:
                batch.releases.append(Release(host, 0, {"by": name}))
                del self.held[name][host]
        self.both(lambda frontier, side: frontier.commit(self.tokens[name][side], batch))

    def drop(self):
        keys = [task.key for task in self.tasks(3)]
        self.both(lambda frontier, _: frontier.drop(keys))

    def compare(self):
        self.both(lambda frontier, _: {visit.task.key: visit for visit in frontier.visits()})
        self.both(lambda frontier, _: replace(frontier.status(5), workers=[]))
        self.both(lambda frontier, _: sorted(frontier.history(live_before=self.run)))


@pytest.mark.parametrize("seed", range(6))
def test_random_calls_give_the_same_answers_as_on_sqlite(redis_server, tmp_path, seed):
    on_redis = RedisFrontier(RedisFrontier.Options(url=redis_server.url), name="job", state=tmp_path)
    twins = Twins([on_redis, SqliteFrontier(tmp_path / "frontier.sqlite")], seed)
    steps = {twins.lease: 40, twins.commit: 40, twins.drop: 3, twins.join: 3, twins.renew: 4, twins.open_run: 3}
    for step in twins.random.choices(list(steps), list(steps.values()), k=300):
        step()
        twins.compare()
