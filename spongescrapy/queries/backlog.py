"""The lists of URLs that are kept for a crawl's next run."""

from collections.abc import Generator
from contextlib import suppress
from itertools import islice
from pathlib import Path

from spongescrapy.directory import CrawlDirectory
from spongescrapy.feeding import backlog
from spongescrapy.formats import seeds
from spongescrapy.formats.lines import Lines
from spongescrapy.queries.paging import Item


def kept_lists(directory: CrawlDirectory) -> list[Item]:
    """The oldest first, each with its `id`, `name`, `action`, `seeds`, `scoped`, `kept_at` and number of `urls`."""
    lists = []
    for request in backlog.waiting(directory):
        with suppress(FileNotFoundError):  # A run has just taken it.
            how = {"action": request.action.value, "seeds": request.seeds, "scoped": request.scoped}
            size = {"kept_at": request.path.stat().st_mtime, "urls": _count(request.path)}
            lists.append({"id": request.path.stem, "name": request.name} | how | size)
    return lists


def kept_count(directory: CrawlDirectory) -> int:
    """The URLs of all the lists."""
    count = 0
    for path in backlog.paths(directory):
        with suppress(FileNotFoundError):
            count += _count(path)
    return count


def kept_urls(path: Path) -> Generator[str, None, None]:
    with path.open("rb") as file:
        for _, tag, url, _, _ in seeds.UrlList(Lines(file, path.name), may_be_table=False):
            if tag not in (seeds.BAD, seeds.PREFIX):
                yield url


def _count(path: Path) -> int:
    stated = next(islice(path.stem.split("-"), 2, None), "")
    return int(stated) if stated.isdecimal() else sum(1 for _ in kept_urls(path))
