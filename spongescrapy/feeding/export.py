"""A run as a recovery journal, from which Heritrix, or another crawl, can carry on."""

from collections.abc import Iterator

from spongescrapy.formats import journal
from spongescrapy.frontier.contract import Frontier
from spongescrapy.frontier.model import REFUSALS, Flag, Kind, Verdict, Visit


def journal_lines(frontier: Frontier) -> Iterator[str]:
    for visit in frontier.visits(set(Verdict) - REFUSALS):
        task = visit.task
        if task.kind != Kind.CHECK and not task.flags & Flag.PROBE:
            for tag in _tags(visit):
                yield journal.format_line(tag, task.url, task.hops, task.via) + "\n"


def _tags(visit: Visit) -> tuple[str, ...]:
    if visit.verdict == Verdict.QUEUED:
        return (journal.QUEUED, journal.ANSWERED) if visit.task.flags & Flag.REPLAY else (journal.QUEUED,)
    if visit.verdict == Verdict.MARKED_DONE:
        return (journal.INCLUDED,)
    if visit.verdict in (Verdict.DROPPED, Verdict.ROBOTS):
        return (journal.DISREGARDED,)  # After an `F+`, a recovery would queue it again.
    has_no_answer = visit.verdict == Verdict.FAILED and visit.status <= 0
    return journal.QUEUED, journal.FAILED if has_no_answer else journal.ANSWERED
