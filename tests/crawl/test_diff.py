"""How a change is put into words."""

import random

import pytest

from spongescrapy.crawl.processing import diff, word_diff
from spongescrapy.crawl.processing.diff import CUT, MAX_CHARACTERS, MAX_LINES, describe_change
from spongescrapy.crawl.processing.words import sample_of
from spongescrapy.frontier.history import Version
from spongescrapy.queries.changes import with_edits

FILLER = " ".join(f"word{number}" for number in range(300))


def version(**fields):
    return Version(records=[{"id": "1", "type": "text", **fields}])


def page(shown, *records, title="Shop"):
    own = {"id": "0", "type": "page", "title": title}
    return Version(media_type="text/html", title=title, sample=sample_of(shown.encode()), records=[own, *records])


def marks(old, new):
    edits = with_edits({"diff": describe_change(version(text=old), version(text=new))})["edits"]
    return [sign + text for edit in edits for sign, text in edit["parts"] if sign != "="]


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ("It costs $19.99 today.", "It costs $24.99 today.", ["-19.99", "+24.99"]),
        ("the cat sat", "so the cat sat down", ["+so ", "+ down"]),
        (
            f"At nine {FILLER} six {FILLER} red.",
            f"At ten {FILLER} two {FILLER} blue.",
            ["-nine", "+ten", "-six", "+two", "-red", "+blue"],
        ),
        (
            "東京の天気は晴れです。" * 60 + "価格は百円です。",
            "東京の天気は晴れです。" * 60 + "価格は千円です。",
            ["-百", "+千"],
        ),
        ("วันนี้อากาศดีมาก", "วันนี้อากาศดูมาก", ["-ดี", "+ดู"]),
        ("आज मौसम अच्छा है", "आज मौसम अच्छी है", ["-अच्छा", "+अच्छी"]),
        (
            "Ferries leave the quay hourly",
            "Closed for the winter months",
            ["-Ferries leave the quay hourly", "+Closed for the winter months"],
        ),
    ],
    ids=["price", "ends", "paragraph", "japanese", "thai", "hindi", "rewritten"],
)
def test_each_edit_is_marked_by_the_word(old, new, expected):
    assert marks(old, new) == expected


@pytest.mark.parametrize("width", [1, 150])
def test_a_rewritten_page_shows_both_sides_and_says_that_it_is_cut(width):
    old, new = (version(text="\n".join(f"{word}{n} " * width for n in range(900))) for word in ("old", "new"))
    lines = describe_change(old, new).splitlines()
    signs = [line[0] for line in lines[:-1]]
    assert signs.count("-") == signs.count("+") > 3
    assert lines[-1] == CUT
    assert sum(map(len, lines[:-1])) <= MAX_CHARACTERS


def test_many_changed_links_leave_room_for_the_text():
    old, new = (version(links=[f"{word}/{n}" for n in range(900)], text=word) for word in ("old", "new"))
    assert "- text: old\n+ text: new" in describe_change(old, new)


def test_one_line_among_very_many_is_found_and_very_many_are_cut():
    many = [f"line {number}" for number in range(50_000)]
    assert describe_change(version(links=many), version(links=[*many, "line 7"])) == "+ links: line 7"
    assert describe_change(version(links=many), version(links=[])).splitlines()[MAX_LINES:] == [CUT]


def test_what_is_too_long_to_compare_is_not_passed_off_as_the_same(monkeypatch):
    monkeypatch.setattr(diff, "MAX_COMPARED", 1000)
    old, new = (version(text=f"{word} {FILLER} {word}") for word in ("a", "bigger"))
    lines = describe_change(old, new).splitlines()
    assert [line[:14] for line in lines] == ["- text: a word", "+ text: bigger", CUT]


@pytest.mark.parametrize("window", [8, 2000])
def test_the_edits_turn_the_old_text_into_the_new(monkeypatch, window):
    monkeypatch.setattr(word_diff, "_WINDOW", window)
    chance = random.Random(1)
    for _ in range(500):
        old, new = ("".join(chance.choices("ab1.  \n東京", k=chance.randrange(60))) for _ in range(2))
        result = old
        for edit in reversed(word_diff.word_edits(old, new)):
            result = result[: edit.start] + new[edit.new_start : edit.new_end] + result[edit.end :]
        assert result == new


def test_text_that_no_record_keeps_is_shown_for_a_short_page_and_explained_for_a_long_one():
    assert describe_change(page("Now 5 euros"), page("Now 6 euros")) == "- text: Now 5 euros\n+ text: Now 6 euros"
    old, new = f"{FILLER} 5 euros {FILLER}", f"{FILLER} 6 euros {FILLER}"
    assert describe_change(page(old), page(new)).startswith("The job keeps no text of this page")
    assert "+ title: Sale\nThe job keeps no text" in describe_change(page(old), page(new, title="Sale"))
    text = {"id": "1", "type": "text", "text": "Welcome"}
    assert "a footer" in describe_change(page(old, text), page(new, text))


def test_a_line_that_has_moved_is_shown_as_lost_and_gained():
    assert marks("News\nOne\nTwo", "One\nTwo\nNews") == ["-News", "+News"]


def test_a_line_break_in_the_name_of_a_field_begins_no_line():
    old, new = (version(**{"Price\n+ net": price}) for price in ("1", "2"))
    assert describe_change(old, new) == "- Price + net: 1\n+ Price + net: 2"


def test_a_title_that_several_records_have_is_shown_once():
    old, new = (page(FILLER, {"id": "1", "type": "text", "title": each, "text": ""}, title=each) for each in "AB")
    assert describe_change(old, new) == "- title: A\n+ title: B"
