"""The `index` writer and `sponge search`."""

import json
import random
import sqlite3
from contextlib import closing

import pytest

from spongescrapy.cli.main import main
from spongescrapy.writers.fulltext import FORMAT, FullTextIndex
from tests.writers.replicas import follow_random_edits, outlast_the_loss_of_the_store, text, url


class Index(FullTextIndex):
    def __init__(self, run):
        super().__init__(run.folder / "a")

    def texts(self):
        return {hit.url: hit.snippet for hit in self.search("title", 100)}

    def drop(self):
        self.path.unlink()


@pytest.fixture
def index(tmp_path):
    def fill(*records):
        made = FullTextIndex(tmp_path)
        made.apply({each["id"]: each for each in records}, [])
        return made

    return fill


def test_the_index_follows_the_records(bench):
    run = bench("index")
    follow_random_edits(run, Index(run))


def test_a_lost_index_is_filled_again(bench, caplog):
    run = bench("index")
    outlast_the_loss_of_the_store(run, Index(run), caplog)


PAGES = {
    "en": "Spring tides are running high. See [the chart](https://site.test/secret_(1)) or os.path.join.",
    "fr": "La mare\u0301e est haute au Café de la Donau\xaddampf.",
    "ja": "今日は東京都の潮位が高い",
    "hi": "आज ज्वार ऊँचा है",
}


@pytest.mark.parametrize(
    ("query", "names"),
    [
        *((query, ["en"]) for query in ("TIDE", "run high", '"spring tides"', "spr*", "chart", "os.path.join", "OR")),
        *((query, []) for query in ("tides storms", '"tides spring"', "secret", "", '"', "* -", "text: tides", "spr")),
        *((query, ["fr"]) for query in ("maree", "marée", "café", "Donaudampf")),
        *(("東京", ["ja"]), ("潮位 今日", ["ja"]), ("京東", []), ("ज्वार", ["hi"]), ("ज", [])),
    ],
)
def test_what_a_query_finds(index, query, names):
    hits = index(*(text(name, words) for name, words in PAGES.items())).search(query, 10)
    assert [hit.url for hit in hits] == list(map(url, names))


@pytest.mark.parametrize(
    ("written", "shown"),
    [
        ("## Tides\n\n> **Note**\n>\n> *`high`* \\<b> \\[1\\]", "Tides Note high <b> [1]"),
        ("**[Tides `a[0]`](https://site.test/secret)**", "Tides a[0]"),
        ("```python\n# tides *a* \\[\n```\n\n`**kw**`", "# tides *a* \\[ **kw**"),
        ("tides 2**3**4 2*3*4 a * b * c *.txt", "tides 2**3**4 2*3*4 a * b * c *.txt"),
    ],
)
def test_markup_is_neither_shown_nor_sought(index, written, shown):
    filled = index(text("a", written))
    assert [hit.snippet for hit in filled.search("tides", 1)] == [shown]
    assert filled.search("python", 1) == filled.search("secret", 1) == []


def test_a_heading_that_the_title_repeats_is_shown_once(index, tmp_path, capsys):
    index(text("a", "tides", title="Sea - Manual", headings=["Sea", "Springs"]))
    main(["search", str(tmp_path), "tides"])
    assert "\n  Sea - Manual > Springs\n" in capsys.readouterr().out


def test_any_text_is_a_query(index):
    chance, filled = random.Random(1), index(text("a", "tides"))
    pieces = [*"\"'*()^:-+{}, \0\n\udcff\\\xad\u0301²_東", "NEAR", "AND", "NOT", "tides"]
    queries = ["".join(chance.choices(pieces, k=chance.randrange(8))) for _ in range(500)]
    assert {hit.url for query in queries for hit in filled.search(query, 10)} == {url("a")}


def test_each_page_comes_once_with_its_best_chunk(index):
    filler = [text(number, "storms") for number in range(2000)]
    many = [text("many", "tides tides", id=f"many {number}") for number in range(500)]
    best = text("many", "tides tides", id="best", headings=["Sea", "Tides"], anchor="tides")
    hits = index(*filler, *many, best, text("last", "tides " + "and so on " * 99)).search("tides", 2)
    assert [(hit.id, hit.headings, hit.anchor) for hit in hits] == [
        ("best", ["Sea", "Tides"], "tides"),
        ("last", [], None),
    ]


def test_the_command(index, tmp_path, capsys):
    index(text("a", "Spring\ntides \x1b[2J 東京", headings=["Title a", "Sea"], anchor="s a"))
    assert main(["search", str(tmp_path), "spring", "tides"]) == 0
    assert capsys.readouterr().out == f"{url('a')}#s%20a\n  Title a > Sea\n  Spring tides \\x1b[2J 東京\n\n"
    assert main(["search", str(tmp_path), "tides", "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["url"] == url("a")
    assert main(["search", str(tmp_path), "storms", "--json"]) == 0
    assert capsys.readouterr() == ("", "")


def test_faults_are_named(index, tmp_path, capsys):
    def said(query="tides"):
        assert main(["search", str(tmp_path), query]) != 0
        return capsys.readouterr().err

    assert "not a crawl directory" in said()
    (tmp_path / "state").mkdir()
    (tmp_path / "state/directory.json").write_text('{"format": 1, "id": "a"}')
    assert 'Add "index"' in said()
    path = index(text("a")).path
    assert "at most" in said(" ".join(map(str, range(200))))
    with closing(sqlite3.connect(path)) as database:
        database.execute(f"PRAGMA user_version = {FORMAT + 1}")
    assert "Upgrade" in said()
    path.write_text("no database " * 100)
    assert "Delete the file" in said()


def test_narrower_types_leave_no_stale_record(bench):
    run = bench("index")
    run.deliver([text("a", "old"), text("a", "old", id="1", type="chunk")])
    run.new_run()
    run.writers = [{"type": "index", "types": ["chunk"]}]
    run.deliver([text("a", "new"), text("a", "new", id="1", type="chunk")])
    assert [[hit.id for hit in Index(run).search(word, 9)] for word in ("old", "new")] == [[], ["1"]]


@pytest.mark.parametrize("query", ["file", "ISO9001", "ガイド"])
def test_ligatures_and_the_width_of_letters_make_no_difference(index, query):
    assert index(text("a", "\ufb01le \uff29\uff33\uff2f\uff19\uff10\uff10\uff11 ｶﾞｲﾄﾞ")).search(query, 9)
