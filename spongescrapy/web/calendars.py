"""Calendars whose links lead on for ever. A number counts as a year only when more than its size says so."""

import re
from functools import cache
from typing import NamedTuple

from spongescrapy.web.urls import split

# The past has real pages, so it reaches further than the future: this many times `traps.calendar_years`.
CALENDAR_PAST = 10
ARCHIVE_PAST = 50

_NUMBER = re.compile(r"[0-9]+")
_has_four_digits = re.compile(r"[0-9]{4}").search
_CALENDAR_WORDS = r"[ck]alend[a-z]{1,5}|cal|agenda"
_is_calendar = re.compile(rf"(?<![a-z])(?:{_CALENDAR_WORDS})(?![a-z])").search

_YEAR = r"(?P<year>[0-9]{4})"
_MONTH = r"(?P<month>1[0-2]|0?[1-9])"
_PADDED_MONTH = r"(?P<month>1[0-2]|0[1-9])"
_DAY = r"(?:3[01]|[12][0-9]|0[1-9])"
_END = r"(?![0-9a-su-z])"  # A "t" may lead on to the time of day.
_DATE_NAME = rf"(?:(?<![a-z])(?:{_CALENDAR_WORDS}|day|week|month|ym|monat|datum|(?:start|end|event)?date))[=/_-]"
_CERTAIN_DATES = [
    rf"(?<![a-z])(?:year|yr|jahr|annee|anno)[=/]{_YEAR}(?![0-9a-z])",
    rf"[?&]y={_YEAR}&m(?:o|on|onth)?={_MONTH}(?![0-9])",
    rf"[?&]m(?:o|on|onth)?={_MONTH}&y={_YEAR}(?![0-9])",
    rf"{_DATE_NAME}{_YEAR}[-/_.]{_MONTH}{_END}",
    rf"(?:date|day|month|ym)[=/]{_YEAR}{_PADDED_MONTH}{_DAY}?{_END}",
    rf"{_DATE_NAME}(?:[0-9]{{1,2}}[-/.]){{1,2}}{_YEAR}{_END}",
    rf"(?<![a-z])(?:[ck]alend[a-z]{{1,5}})/{_YEAR}(?=[/?]|$)",
    rf"(?<![a-z])events?/{_YEAR}[-/](?P<month>0[1-9]){_END}",
    rf"[/=]{_YEAR}-{_PADDED_MONTH}-{_DAY}(?=[/?&t]|$)",
]
# Page 11 of thread 2050 looks the same, so outside a calendar these count only from December to January, or back.
_POSSIBLE_DATES = [
    rf"(?<![0-9a-z]){_YEAR}[-/_]{_PADDED_MONTH}(?![0-9a-z])",
    rf"(?<![a-z])events?/{_YEAR}[-/]{_MONTH}(?![0-9a-z])",
]


class _Date(NamedTuple):
    year: int
    month: int | None
    written: str


def shape_of(text: str) -> str:
    """The text with its numbers blanked."""
    return _NUMBER.sub("0", text)


def runaway_year(url: str, via: str, this_year: int, years_ahead: int) -> int | None:
    """The year in `url`, if a page of the same shape has stepped to it and it is out of all reason."""
    if abs(len(url) - len(via)) > 4 or not _has_four_digits(url, url.find("/", 8)):
        return None
    target = _target(url)
    if not _any_date().search(target) or shape_of(url) != shape_of(via):
        return None
    via_target = _target(via)
    in_calendar = _is_calendar(target) is not None
    for pattern in (*_CERTAIN_DATES, *_POSSIBLE_DATES):
        here, before = _find(pattern, target), _find(pattern, via_target)
        if here is None or before is None or here == before:
            continue
        if pattern in _POSSIBLE_DATES and not in_calendar and not _new_year(here, before):
            continue
        if here.year > this_year + years_ahead:
            return here.year
        # A history site may have a page for every year, but hardly one for every month.
        reach = CALENDAR_PAST if in_calendar else ARCHIVE_PAST if here.month else None
        if reach and here.year < this_year - reach * years_ahead:
            return here.year
    return None


def _target(url: str) -> str:
    return split(url)[2].lower().replace("%2f", "/")


@cache
def _any_date() -> re.Pattern[str]:
    """One search that clears the numbered pages of a shop or a forum."""
    return re.compile(re.sub(r"\?P<\w+>", "?:", "|".join((*_CERTAIN_DATES, *_POSSIBLE_DATES))))


def _find(pattern: str, target: str) -> _Date | None:
    found = re.search(pattern, target)  # Compiled on first use, as most crawls never come here.
    if found is None:
        return None
    month = found.groupdict().get("month")
    return _Date(int(found["year"]), int(month) if month else None, found[0])


def _new_year(one: _Date, other: _Date) -> bool:
    earlier, later = (one, other) if one.year < other.year else (other, one)
    return (earlier.month, later.month, later.year - earlier.year) == (12, 1, 1)
