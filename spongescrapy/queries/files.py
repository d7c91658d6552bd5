"""A run's files, and the archive's below `warc/`. No path and no link leads out of those two folders."""

import heapq
import os
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path

from spongescrapy.directory import CrawlDirectory
from spongescrapy.queries.paging import Item, ResultPage

_ARCHIVE = "warc/"


def locate(directory: CrawlDirectory, run: int, name: str) -> Path | None:
    places = [(directory.run_folder(run), name)]
    if name.startswith(_ARCHIVE):
        places.append((directory.warc, name.removeprefix(_ARCHIVE)))
    for folder, relative in places:
        with suppress(OSError, ValueError, RuntimeError):
            path = (folder / relative).resolve()
            if path.is_relative_to(folder.resolve()) and path.is_file():
                return path
    return None


def listing(directory: CrawlDirectory, run: int, after: str | None, limit: int) -> ResultPage:
    """A folder's files come before its subfolders, so a million saved pages hide no other output."""
    start = _rank(after) if after else ()
    walks = (_walk(directory.run_folder(run), "", start, limit), _walk(directory.warc, _ARCHIVE, start, limit))
    items = list(islice(heapq.merge(*walks, key=lambda item: _rank(item["path"])), limit + 1))
    return ResultPage(items[:limit], items[limit - 1]["path"] if len(items) > limit else None)


def _rank(path: str) -> tuple[tuple[int, str], ...]:
    *folders, name = path.split("/")
    ranks = [(1 if index == 0 and f"{folder}/" == _ARCHIVE else 2, folder) for index, folder in enumerate(folders)]
    return (*ranks, (0, name))


def _walk(folder: Path, prefix: str, start: tuple[tuple[int, str], ...], limit: int) -> Iterator[Item]:
    names, subfolders = list[str](), list[str]()
    with suppress(OSError), os.scandir(folder) as entries:
        for entry in entries:
            if entry.is_file(follow_symlinks=False):
                names.append(entry.name)
            elif entry.is_dir(follow_symlinks=False):
                subfolders.append(entry.name)
    above = _rank(prefix)[:-1]
    if start[: len(above)] > above:
        return
    within = start[len(above)] if start[: len(above)] == above and len(start) > len(above) else (0, "")
    for name in heapq.nsmallest(limit + 1, (name for name in names if (0, name) > within and _is_listed(prefix, name))):
        with suppress(FileNotFoundError):
            yield {"path": prefix + name, "size": (folder / name).stat().st_size}
    for rank, name in sorted(_rank(f"{prefix}{name}/")[-2] for name in subfolders if name.isprintable()):
        if (rank, name) >= within:
            yield from _walk(folder / name, f"{prefix}{name}/", start, limit)


def _is_listed(prefix: str, name: str) -> bool:
    """The run's own hidden files are working data."""
    return name.isprintable() and (bool(prefix) or not name.startswith("."))
