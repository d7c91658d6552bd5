"""Queued URLs, chosen by someone who is not trusted with Python's regular expressions."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from itertools import islice

from pydantic_core import SchemaError, SchemaValidator, core_schema

from spongescrapy.errors import UsageError
from spongescrapy.frontier.contract import Frontier
from spongescrapy.frontier.history import PageHistory
from spongescrapy.frontier.model import Task, Verdict
from spongescrapy.queries.paging import Item
from spongescrapy.queries.sections import Section, read_host, read_section

EXAMPLES = 3

_STEP = 500
_COUNTING_STEP = 2000


class Selection:
    """The URLs that meet all the conditions given. With none, it chooses all."""

    def __init__(self, host: str, pattern: str, section: str = "") -> None:
        self._sections = [
            *([read_host(host, "`host`", "`section`")] if host else []),
            *([read_section(section)] if section else []),
            *([Section(f"in which the regular expression {pattern} is found", pattern)] if pattern else []),
        ]
        self._host = next((each.host for each in self._sections if each.host), None)
        try:
            self._tests = [_matcher(each.pattern) for each in self._sections]
        except SchemaError as error:
            cause = str(error).strip().splitlines()[-1].strip().removeprefix("error: ")
            raise UsageError(f"`pattern` cannot be used: {cause.rstrip('.')}.") from None

    @property
    def key(self) -> tuple[str, ...]:
        """Tells it from other selections. Empty if it chooses all."""
        return tuple(each.pattern for each in self._sections)

    @property
    def meaning(self) -> str:
        return f"URLs {' and '.join(each.meaning for each in self._sections)}" if self._sections else "All URLs"

    @property
    def pattern(self) -> str | None:
        """For a job's `exclude`. None unless there is just one condition."""
        return self._sections[0].pattern if len(self._sections) == 1 else None

    def matches(self, url: str) -> bool:
        return all(test(url) for test in self._tests)

    def items(self, frontier: Frontier) -> Iterator[Item | None]:
        """None stands for a queued URL that does not match."""
        return (_item(task) if self.matches(task.url) else None for task in self._queued(frontier))

    def count_queued(self, frontier: Frontier) -> Iterator[Item]:
        """Yields the `count` and some `examples` of each step through the queue."""
        return self._counts(task.url for task in self._queued(frontier))

    def count_known(self, frontier: Frontier) -> Iterator[Item]:
        """As `count_queued`, for the live pages of the history."""
        return self._counts(PageHistory.from_row(row).url for row in frontier.history() if row.live)

    def drop(self, frontier: Frontier) -> Iterator[int]:
        """Yields how many went in each step. What a worker has taken stays."""
        keys = (task.key for task in self._queued(frontier) if self.matches(task.url))
        while step := list(islice(keys, _STEP)):
            yield frontier.drop(step)

    def _counts(self, urls: Iterator[str]) -> Iterator[Item]:
        while step := list(islice(urls, _COUNTING_STEP)):
            found = list(filter(self.matches, step))
            yield {"count": len(found), "examples": found[:EXAMPLES]}

    def _queued(self, frontier: Frontier) -> Iterator[Task]:
        return (visit.task for visit in frontier.visits([Verdict.QUEUED], self._host))


def first_match(patterns: Iterable[str], url: str) -> str | None:
    """The first pattern that is found in the URL. Those that need backtracking are passed over."""
    for pattern in patterns:
        with suppress(SchemaError):
            if _matcher(pattern)(url):
                return pattern
    return None


def _matcher(pattern: str) -> Callable[[str], bool]:
    # Rust's engine, which pydantic brings along, never backtracks: its time is linear in the URL's length.
    return SchemaValidator(core_schema.str_schema(pattern=pattern, regex_engine="rust-regex")).isinstance_python


def _item(task: Task) -> Item:
    place = {"url": task.url, "host": task.host, "depth": task.depth, "hops": task.hops, "via": task.via}
    return place | {"tries": task.tries, "kind": task.kind.name.lower()}
