"""Queued URLs, chosen by someone who is not trusted with Python's regular expressions."""

from collections.abc import Iterator
from itertools import islice

from pydantic_core import SchemaError, SchemaValidator, core_schema

from spongescrapy.errors import UsageError
from spongescrapy.frontier.contract import Frontier
from spongescrapy.frontier.model import Task, Verdict
from spongescrapy.job.values import with_scheme
from spongescrapy.queries.paging import Item
from spongescrapy.web.urls import host_of, normalize

_STEP = 500


class Selection:
    def __init__(self, host: str, pattern: str) -> None:
        """An empty one chooses all."""
        url = normalize(with_scheme(host)) if host else None
        if host and url is None:
            raise UsageError("`host` takes a host's name, such as example.org.")
        self._host = host_of(url) if url else None
        try:
            # Rust's engine, which pydantic brings along, never backtracks: its time is linear in the URL's length.
            schema = core_schema.str_schema(pattern=pattern, regex_engine="rust-regex")
            self._matches = SchemaValidator(schema).isinstance_python
        except SchemaError as error:
            cause = str(error).strip().splitlines()[-1].strip().removeprefix("error: ")
            raise UsageError(f"`pattern` cannot be used: {cause.rstrip('.')}.") from None

    def items(self, frontier: Frontier) -> Iterator[Item | None]:
        """None stands for a queued URL that does not match."""
        return (_item(task) if self._matches(task.url) else None for task in self._queued(frontier))

    def drop(self, frontier: Frontier) -> Iterator[int]:
        """Yields how many went in each step. What a worker has taken stays."""
        keys = (task.key for task in self._queued(frontier) if self._matches(task.url))
        while step := list(islice(keys, _STEP)):
            yield frontier.drop(step)

    def _queued(self, frontier: Frontier) -> Iterator[Task]:
        return (visit.task for visit in frontier.visits([Verdict.QUEUED], self._host))


def _item(task: Task) -> Item:
    place = {"url": task.url, "host": task.host, "depth": task.depth, "hops": task.hops, "via": task.via}
    return place | {"tries": task.tries, "kind": task.kind.name.lower()}
