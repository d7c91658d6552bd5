"""How a change is put into words."""

from spongescrapy.crawl.processing.diff import MAX_LINES, describe_change
from spongescrapy.frontier.history import Version


def version(**fields):
    return Version(records=[{"id": "1", "type": "text", **fields}])


def test_an_edit_late_in_a_long_paragraph_shows():
    lines = describe_change(*(version(text="word " * 500 + end) for end in ("at nine", "at ten"))).splitlines()
    assert [(line[:11], line[-7:]) for line in lines] == [("- text: ...", "at nine"), ("+ text: ...", " at ten")]


def test_one_line_among_very_many_is_found_and_very_many_are_cut():
    many = [f"line {number}" for number in range(50_000)]
    assert describe_change(version(links=many), version(links=[*many, "more"])) == "+ links: more"
    assert describe_change(version(links=many), version(links=[])).splitlines()[MAX_LINES:] == ["..."]
