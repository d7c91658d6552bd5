"""Says in words why a known page was not asked for."""

from typing import Any

from spongescrapy.crawl.processing.parser import timestamp
from spongescrapy.crawl.revisit.evidence import EvidenceReader, read_hints
from spongescrapy.crawl.revisit.policy import DAY, Evidence, Reason, RevisitPolicy
from spongescrapy.frontier.contract import Frontier
from spongescrapy.frontier.history import PageHistory
from spongescrapy.frontier.model import DueEntry, DueGroup
from spongescrapy.job.schema import Revisit

_REASONS = {
    Reason.LASTMOD: "its date in the sitemap allows for a change since then",
    Reason.FEED: "a feed has a newer entry for it",
    Reason.UNLISTED: "it has left the sitemap",
    Reason.JOB: "the job has changed since then",
    Reason.RULE: "a rule sets its interval",
    Reason.RETRY: "it could not be read since then",
    Reason.MAX_INTERVAL: "max_interval is the longest wait",
    Reason.HUB: "it leads to new pages",
}


def _in_words(seconds: float) -> str:
    units = ((DAY, "days"), (3600, "hours"), (60, "minutes"))
    size, name = next((unit for unit in units if seconds >= 2 * unit[0]), (1, "seconds"))
    return f"{seconds / size:,.0f} {name}"


def _cause(page: Evidence, reason: Reason, entry: DueEntry) -> str:
    if entry.group == DueGroup.SITEMAPS:
        return "its date in the sitemap index has not moved"
    cause = _REASONS.get(reason) or f"it is estimated to change once in {_in_words(1 / page.rate)}"
    if entry.group == DueGroup.SPARED and reason == Reason.MAX_INTERVAL:
        return f"its date in the sitemap has not moved, and {cause}"
    return cause + (", and its host's dates have proved untrue" if page.is_dated and not page.trust.is_reliable else "")


def explain_listed(frontier: Frontier, key: str) -> str | None:
    """For a URL that is no known page, if a sitemap lists it."""
    hint = read_hints(frontier, [key]).get(key)
    if hint is None or hint.sitemap is None or not (row := frontier.recall([hint.sitemap]).get(hint.sitemap)):
        return None
    fate = f"it was missing in run {hint.missing_in}" if hint.missing_in else "it gave no page"
    return f"{PageHistory.from_row(row).url} lists it, but {fate}. It is tried again when that sitemap changes"


def explain_due(frontier: Frontier, options: Revisit, page: PageHistory, entry: DueEntry, now: float) -> dict[str, Any]:
    """`detail`, and the same as `checked_at`, `due_at` and `reason`."""
    policy = RevisitPolicy(options)
    evidence = EvidenceReader(frontier, policy, [page]).evidence(page)
    due = policy.due(evidence)
    reason = Reason.JOB if due.at and not entry.at else due.reason
    checked_at, due_at = timestamp(evidence.checks.at), timestamp(entry.at or evidence.checks.at)
    when = f"is due at {due_at}"
    if entry.at <= now:
        when = "is due now" + ("" if options.budget is None else ", as far as the budget allows")
    detail = f"it was last checked at {checked_at} and {when}: {_cause(evidence, reason, entry)}"
    return {"detail": detail, "checked_at": checked_at, "due_at": due_at, "reason": str(reason)}
