"""Short ways to drive a frontier."""

from spongescrapy.frontier.model import Batch, HostRequest, LeaseRequest, Limits, Outcome, Release, Task, Verdict, Visit


def task(key, origin="http://", **fields):
    """`task("a/1")` is the page `/1` of the host `a`."""
    return Task(key, origin + key, key.partition("/")[0], **fields)


def add(frontier, *tasks, **parts):
    return frontier.commit(
        None, Batch(found=[task(each) if isinstance(each, str) else each for each in tasks], **parts)
    )


def known(frontier, key):
    return frontier.lookup([key])[key]


def leased(offer):
    return [lease.task for grant in offer.grants for lease in grant.leases]


def keys(tasks):
    return [each.key for each in tasks]


class Crawler:
    """A worker that keeps each host that it is given until it releases it."""

    def __init__(self, frontier, name="one", **roles):
        self.frontier, self.token, self.hosts = frontier, frontier.join(name, **roles), []

    def offer(self, urls=100, new_hosts=100, slots=1, capacity=1, delay=0, overdue=0, **limits):
        asks = [HostRequest(host, urls, slots, capacity, delay) for host in self.hosts]
        offer = self.frontier.lease(self.token, LeaseRequest(asks, new_hosts, urls, overdue, Limits(**limits)))
        self.hosts = [grant.host for grant in offer.grants]
        return offer

    def take(self, **wishes):
        return leased(self.offer(**wishes))

    def commit(self, **parts):
        return self.frontier.commit(self.token, Batch(**parts))

    def finish(self, tasks, verdict=Verdict.FETCHED, is_page=True, **result):
        self.commit(outcomes=[Outcome(Visit(each, verdict, **result), is_page=is_page) for each in tasks])

    def retry(self, again, seconds=0):
        self.commit(outcomes=[Outcome(Visit(again, Verdict.QUEUED), seconds)])

    def release(self, host, due_in=0, memo=None):
        self.hosts.remove(host)
        self.commit(releases=[Release(host, due_in, memo or {})])
