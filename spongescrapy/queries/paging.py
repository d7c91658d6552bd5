"""Pages of long lists. Each takes a bounded time, so it may be short or empty and still have a next one."""

import re
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

from spongescrapy.errors import UsageError
from spongescrapy.frontier.contract import Frontier
from spongescrapy.frontier.history import LogEntry, decode_entry

SECONDS = 0.5
"""How long the search for one page goes on."""
MAX_BYTES = 8 << 20
"""A page ends with the item that takes it past this."""

_BLOCK_BYTES = 1 << 20
_STEP = 2000
Item = dict[str, Any]


class ResultPage(NamedTuple):
    """One page of a list, and the cursor of the next."""

    items: list[Item]
    next: str | None


def every_item(read: Callable[[str | None, int], ResultPage]) -> Iterator[Item]:
    """`read` takes a cursor and a limit."""
    page = read(None, _STEP)
    yield from page.items
    while page.next is not None:
        page = read(page.next, _STEP)
        yield from page.items


def number_in(cursor: str) -> int:
    if not re.fullmatch(r"[0-9]{1,18}", cursor):
        raise UsageError("`after` is not the `next` of a page of this list. Start again without it.")
    return int(cursor)


def page_of_lines(
    path: Path, marker: bytes, read: Callable[[bytes], Item | None], after: str | None, limit: int
) -> ResultPage:
    """Reads only the whole lines in which the pattern `marker` is found."""
    pattern = re.compile(marker)

    def marked(block: bytes) -> Iterator[tuple[int, int]]:
        end = 0
        while (found := pattern.search(block, end)) and (stop := block.find(b"\n", found.start())) >= 0:
            end = stop + 1
            yield block.rfind(b"\n", 0, found.start()) + 1, end

    return page_of_chosen_lines(path, marked, read, after, limit)


def page_of_chosen_lines(
    path: Path,
    choose: Callable[[bytes], Iterator[tuple[int, int]]],
    read: Callable[[bytes], Item | None],
    after: str | None,
    limit: int,
) -> ResultPage:
    """`choose` gives the start and end of the lines to read in a block of them. The cursor is an offset in the file."""
    offset, give_up = number_in(after or "0"), time.monotonic() + SECONDS
    items: list[Item] = []
    size = 0
    with path.open("rb") as file:
        length = path.stat().st_size
        file.seek(min(offset, length))
        while block := file.read(_BLOCK_BYTES) + file.readline():
            for start, end in choose(block):
                if (item := read(block[start:end])) is None:
                    continue
                if len(items) == limit or size > MAX_BYTES:
                    return ResultPage(items, str(offset + start))
                items.append(item)
                size += end - start
            offset += len(block)
            if not block.endswith(b"\n"):
                break
            if time.monotonic() > give_up and offset < length:
                return ResultPage(items, str(offset))
    return ResultPage(items, None)


def page_of_log(
    frontier: Frontier, pick: Callable[[LogEntry], list[Item]], after: str | None, limit: int
) -> ResultPage:
    """From the latest run's log. The cursor is an entry's number, a dot, and how many of its items are taken."""
    number, _, taken = (after or "1.0").partition(".")
    last, skip, give_up = max(number_in(number) - 1, 0), number_in(taken), time.monotonic() + SECONDS
    items: list[Item] = []
    size = 0
    while entries := frontier.read(last, 200):
        for last, data in entries:
            found = pick(decode_entry(last, data)[0])[skip:]
            room = limit - len(items) if size <= MAX_BYTES else 0
            items += found[:room]
            if len(found) > room:
                return ResultPage(items, f"{last}.{skip + room}")
            size, skip = size + len(data) * bool(found), 0
            if time.monotonic() > give_up:
                return ResultPage(items, f"{last + 1}.0")
    return ResultPage(items, None)
