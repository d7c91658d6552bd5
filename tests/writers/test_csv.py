import codecs
import io
import json
import random

import pytest

from spongescrapy.engine.exporters import SafeCsvItemExporter
from spongescrapy.writers.columns import COMMON_FIELDS
from spongescrapy.writers.csv import CsvWriter
from tests.writers.bench import gone, record, rows, settle


def csv_job(bench, **options):
    return bench({"type": "csv", "path": "out.csv"} | options)


def test_cells(bench):
    run = csv_job(bench, fields=["v"], header=False, delimiter=";")
    cells = [
        ('Zoë; "the"\r\none', 'Zoë; "the"\r\none'),
        *((text, "'" + text) for text in ("=1+1", "+1+1", "-1+cmd|x", "@SUM(A1)", "\tx", "\r=1", " \n=1", "＝1")),
        *((text, text) for text in ("-5", "+3.5", "-1,5", "a=1")),
        (-5, "-5"),
        (-1.5e-9, "-1.5e-9"),
        (True, "true"),
        (None, ""),
        ("a\0b", "a\ufffdb"),
        (["=1", {"a": None}], '["=1",{"a":null}]'),
    ]
    run.deliver(*(record(0, v=value) for value, _ in cells))
    assert run.output("out.csv").read_bytes().startswith(codecs.BOM_UTF8)
    assert rows(run.output("out.csv"), ";") == [[cell] for _, cell in cells]


def test_columns_by_path(bench):
    fields = ["a.b", {"name": "=first", "field": "anchors.0.url"}, "anchors.1.url", "id.x"]
    run = csv_job(bench, fields=fields)
    run.deliver(record(0, anchors=[{"url": "u"}], **{"a.b": 1}))
    assert rows(run.output("out.csv")) == [["a.b", "'=first", "anchors.1.url", "id.x"], ["1", "u", "", ""]]


@pytest.mark.parametrize(
    ("options", "kept"),
    [
        ({"fields": ["name"]}, ["Ann"]),
        ({"fields": ["id", "name", "status"]}, ["a", "page", "dead"]),
        ({"fields": ["id", "change"]}, ["a", "page", "gone b"]),
        ({"fields": ["type", "name"]}, ["item", "page", "gone", "removed", "broken_link"]),
        ({"fields": ["id"], "types": ["gone", "removed"]}, ["gone b", "removed c"]),
    ],
)
def test_the_crawlers_own_records_get_a_row_only_where_it_tells_something(bench, options, kept):
    run = csv_job(bench, header=False, **options)
    losses = [gone("b", "1") | {"status": 404}, gone("c", "2", type="removed") | {"change": "changed"}]
    link = record("dead", type="broken_link", status=404)
    run.deliver(record("a") | {"name": "Ann"}, record("page", type="page"), *losses, link)
    assert [row[0] for row in rows(run.output("out.csv"))] == kept


def test_scrapys_csv_export_has_no_row_for_a_deletion():
    exporter = SafeCsvItemExporter(out := io.BytesIO(), fields_to_export=["url", "title"])
    for each in (record("a", title="A"), gone("b", "1"), {"type": "gone", "title": "A spider's own"}):
        exporter.export_item(each)
    assert out.getvalue().splitlines() == [b"url,title", b"http://site.test/a,A", b",A spider's own"]


def test_a_long_cell_is_kept_with_a_warning_or_cut_if_asked(bench, caplog):
    run = bench({"type": "csv", "fields": ["v"]}, {"type": "csv", "path": "cut.csv", "fields": ["v"], "max_cell": 9})
    run.deliver(record(0, v="x" * 40_000))
    assert [len(rows(run.output(name))[1][0]) for name in ("records.csv", "cut.csv")] == [40_000, 9]
    assert caplog.text.count("too long for Excel") == 1


@pytest.mark.parametrize("append", [False, True])
def test_late_fields_get_columns(bench, append):
    run = csv_job(bench, append=append)
    run.deliver(record(0, a="1\n2"))
    if append:
        run.new_run()
    run.deliver(record(1, **{"=b": 2}))
    if append:
        run.new_run()
    run.deliver(record(2, a=3, **{"=b": 4}))
    table = rows(run.folder / "a/out.csv" if append else run.output("out.csv"))
    assert table[0][:6] == list(COMMON_FIELDS)
    assert [row[6:] for row in table] == [["a", "'=b"], ["1\n2", ""], ["", "2"], ["3", "4"]]


@pytest.mark.parametrize("limits", [{"MAX_COLUMNS": 9}, {"CHEAP_REWRITE": 0, "MAX_REWRITES": 2}])
def test_endless_new_fields_end_in_one_column(bench, monkeypatch, caplog, limits):
    for name, value in limits.items():
        monkeypatch.setattr(f"spongescrapy.writers.csv.{name}", value)
    run = csv_job(bench)
    with run.delivering() as delivery:
        for number in range(20):
            delivery.notify(run.log(record(number, **{f"f{number}": number})))
            settle(delivery)
    header, *table = rows(run.output("out.csv"))
    assert header[6:] == ["f0", "f1", "more_fields"]
    assert [json.loads(row[-1]) for row in table[2:]] == [{f"f{number}": number} for number in range(2, 20)]
    assert "more_fields" in caplog.text


@pytest.mark.parametrize(
    ("options", "earlier", "words"),
    [
        ({"fields": ["id", "b"]}, "id,a\n", "its header is ['id', 'a']"),
        ({"fields": ["id", "a"]}, "id;a\n", "its header is ['id;a']"),
        ({}, "id,a\n", "its header is"),
        ({"fields": ["id"], "header": False}, "1,2\n", "its rows have 2 cells"),
    ],
)
def test_appending_under_another_header_is_refused(bench, options, earlier, words):
    run = csv_job(bench, append=True, **options)
    path = run.folder / "a/out.csv"
    path.parent.mkdir()
    path.write_text(earlier)
    assert words in str(run.attempt(record(0)))
    assert path.read_text() == earlier
    path.unlink()
    run.deliver()
    assert rows(path)[-1][0] == "0"


@pytest.mark.parametrize("earlier", [b"id,v\nmine,1", b'\xef\xbb\xbf"id","v"\r\nmine,1\r\n'])
def test_appending_keeps_a_file_that_the_user_saved(bench, earlier):
    run = csv_job(bench, append=True, fields=["id", "v"])
    run.deliver()
    (run.folder / "a/out.csv").write_bytes(earlier)
    run.new_run()
    run.deliver(record(0, v=2))
    assert rows(run.folder / "a/out.csv") == [["id", "v"], ["mine", "1"], ["0", "2"]]


@pytest.mark.parametrize("seed", range(8))
def test_a_torn_row_of_an_abandoned_run_is_cut(bench, seed):
    run = csv_job(bench, append=True, fields=["id", "v"])
    path, text = run.folder / "a/out.csv", 'a\r\n"b"\r\n'
    run.deliver(record("whole", v=text))
    (mark,) = (run.folder / "a/state").glob("append-*")
    mark.write_text(json.dumps(json.loads(mark.read_text()) | {"writing": True}))
    row = b'torn,"a\r\n""b""\r\n"\r\n'
    with open(path, "ab") as file:
        file.write(row[: 9 if seed == 0 else random.Random(seed).randrange(1, len(row))])
    run.new_run()
    run.deliver(record("next", v=1))
    assert rows(path) == [["id", "v"], ["whole", text], ["next", "1"]]


def test_many_late_columns_share_few_rewrites(bench, monkeypatch):
    begun, begin = [], CsvWriter.begin
    monkeypatch.setattr(CsvWriter, "begin", lambda self: begun.append(1) or begin(self))
    run = csv_job(bench)
    run.deliver(*(record(number, **{f"f{number}": number}) for number in range(400)))
    header, *table = rows(run.output("out.csv"))
    assert header[6:] == [f"f{number}" for number in range(400)]
    assert [row[6:] for row in table] == [[""] * n + [str(n)] + [""] * (399 - n) for n in range(400)]
    assert len(begun) < 12
