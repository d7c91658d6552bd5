"""Which `Referer` goes with a task's request."""

from spongescrapy.frontier.contract import UrlQueue
from spongescrapy.frontier.model import Flag, Task
from spongescrapy.web import referrers

POLICY_FLAGS = {
    "": 0,
    referrers.SAME_ORIGIN: Flag.SAME_ORIGIN_REFERER,
    referrers.ORIGIN: Flag.ORIGIN_REFERER,
    referrers.NO_REFERRER: Flag.SAME_ORIGIN_REFERER | Flag.ORIGIN_REFERER,
}
"""How a page's referrer policy travels with its links."""
_NO_REFERRER = POLICY_FLAGS[referrers.NO_REFERRER]


def referer_for(task: Task, queue: UrlQueue) -> str | None:
    """Seeds, robots.txt and what sitemaps list have none. A redirect keeps that of its first request."""
    first = task
    if task.chain and task.hops.endswith("R"):
        visit = queue.lookup(task.chain[:1]).get(task.chain[0])
        first = visit.task if visit else task
    if first.via is None or not first.hops.endswith(("L", "E", "X")):
        return None
    if not (policy := first.flags & _NO_REFERRER):
        return referrers.referer(first.via, task.url)
    if policy == _NO_REFERRER:
        return None
    is_origin_only = policy == Flag.ORIGIN_REFERER
    return referrers.referer(first.via, task.url, cross_origin=is_origin_only, with_path=not is_origin_only)
