"""URLs that a site makes up without end."""

import re
from collections import Counter
from datetime import date

from spongescrapy.job.schema import Traps
from spongescrapy.web.calendars import runaway_year, shape_of

LAST_RANK = 15
MAX_SHAPES = 50_000
# The search for repeats is quadratic, and a path that grows without end shows it in its tail.
SEARCHED_SEGMENTS = 200

_PAGING = re.compile(
    r"(?i:p|pg|.*page(?:d|_?(?:no|num|number|index|size|token))?|offset|.*start|skip|from|cursor|after|before|limit"
    r"|utm_.*)"
)
_NESTED_DELIMITER = re.compile(r"%(?:25)*(3[DdFf]|26)")
_PARAMETER_NAME = re.compile(r"[?&](?:amp;)*([^?&=]*+)")


class TrapDetector:
    """The rules that refuse a URL by its look, and by the look of the page that led to it."""

    def __init__(self, traps: Traps) -> None:
        self._traps = traps
        self._this_year = date.today().year

    def detect(self, url: str, via: str | None) -> str | None:
        """The job key of the rule that objects, a colon and the reason. None if none does."""
        traps = self._traps
        if 0 < traps.max_url_length < len(url):
            return f"traps.max_url_length: the URL has {len(url)} characters, more than {traps.max_url_length}"
        address, _, query = url.partition("?")
        slashes = address.count("/") - 2
        if 0 < traps.max_segments < slashes:
            return f"traps.max_segments: the path has {slashes} segments, more than {traps.max_segments}"
        if 0 < traps.max_repeats < slashes:
            times = max(traps.max_repeats, 2)
            if run := _repeated_run(address.split("/")[3:-1], times):
                return f"traps.max_repeats: the path has {run} {times} times in a row"
        if via is None:
            return None
        if traps.max_filters and query and (reason := _piled_filters(address, query, via, traps.max_filters)):
            return f"traps.max_filters: {reason}"
        if traps.calendar_years and (year := runaway_year(url, via, self._this_year, traps.calendar_years)):
            return f"traps.calendar_years: a calendar has led to the year {year}"
        return None


class UrlPatternBudget:
    """Sends URLs later as more of one shape turn up, so that an endless family cannot starve a site."""

    def __init__(self, traps: Traps) -> None:
        self._crowd = traps.crowd
        self._counts: dict[int, int] = {}

    def rank(self, url: str) -> int:
        """Call once for each new URL. 0 for the first `traps.crowd` of a shape, then one more at each doubling."""
        if not self._crowd:
            return 0
        shape = hash(_family(url))
        earlier = self._counts.get(shape, 0)
        if not earlier and len(self._counts) >= MAX_SHAPES:
            self._counts = dict(Counter(self._counts).most_common(MAX_SHAPES // 10))
        self._counts[shape] = earlier + 1
        return min((earlier // self._crowd).bit_length(), LAST_RANK)


def _family(url: str) -> tuple[object, ...]:
    """The host, two path segments with their numbers blanked, the path's length and the first parameter's name."""
    address, _, query = url.partition("?")
    parts = address.split("/")
    first_name = query.partition("=")[0] if "=" in query else bool(query)
    return *parts[2:3], shape_of("/".join(parts[3:5])), len(parts), first_name


def _repeated_run(segments: list[str], times: int) -> str | None:
    segments = segments[-SEARCHED_SEGMENTS:]
    if len(segments) - len(set(segments)) < times - 1:
        return None
    for period in range(1, len(segments) // times + 1):
        streak = 0
        for index in range(period, len(segments)):
            streak = streak + 1 if segments[index] == segments[index - period] else 0
            if streak == period * (times - 1):
                return "/".join(segments[index + 1 - period : index + 1]) + "/"
    return None


def _piled_filters(address: str, query: str, via: str, limit: int) -> str | None:
    via_address, _, via_query = via.partition("?")
    if not via_query or len(query) <= len(via_query):
        return None
    if address == via_address and query.count("&") >= limit:
        names, via_names = _filter_names(query), _filter_names(via_query)
        if names.total() > via_names.total() >= limit and names >= via_names:
            return f"it adds a query parameter to a page that has {via_names.total()} already"
    if query.count("&") + query.count("%") + query.count("?") >= limit:
        counts, via_counts = _name_counts(query), _name_counts(via_query)
        for name, count in counts.items():
            if count > via_counts[name] >= limit:
                return f"the parameter {name} comes {count} times, and more often with each link"
    return None


def _filter_names(query: str) -> Counter[str]:
    """Turning the page filters nothing, and neither does a form's empty field."""
    pairs = (pair.partition("=") for pair in query.split("&"))
    return Counter(name for name, equals, value in pairs if (value or not equals) and not _PAGING.fullmatch(name))


def _name_counts(query: str) -> Counter[str]:
    """Counts the parameters of nested URLs too, as in `?next=/login%3Fnext%3D...`."""
    flat = _NESTED_DELIMITER.sub(lambda escape: chr(int(escape[1], 16)), query)
    return Counter(_PARAMETER_NAME.findall(f"?{flat}"))
