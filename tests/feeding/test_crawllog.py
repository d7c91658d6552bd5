import pytest

from spongescrapy.formats.crawllog import extend_hops, format_line, parse_line

LINE = (
    "2026-03-01T08:00:01.250Z   200       5120 http://port.example/a L http://port.example/ text/html #001 "
    "20260301080001100+142 sha1:Q2TS - duplicate:digest,3t"
)
EMPTY = "2026-03-01T08:00:01.300Z -9998          - http://port.example/staff - - no-type #001 - - - -"


def fields_of(line):
    return parse_line(line)._asdict()


@pytest.mark.parametrize("line", [LINE, EMPTY])
def test_a_line_is_written_as_it_is_read(line):
    assert format_line(**fields_of(line)) == line


def test_text_from_a_page_cannot_add_columns_or_lines():
    line = format_line(**fields_of(LINE) | {"media_type": "a b\n\x1b[2J", "annotations": ["x y\u2028"]})
    assert (len(line.split()), line.isprintable()) == (12, True)


def test_early_and_late_forms():
    early = parse_line(LINE.replace("sha1:Q2TS - duplicate:digest,3t", "Q2TS 3t"))
    assert (early.digest, early.annotations) == ("sha1:Q2TS", ("3t",))
    late = parse_line(f'{LINE},err=no route {{"warcFilename": "a b.warc.gz"}}\n')
    assert late.annotations[-1] == "err=no route"


@pytest.mark.parametrize("line", ["", "http://port.example/", LINE[:70], LINE.replace("-03-", "-13-")])
def test_other_text_is_no_line(line):
    assert parse_line(line) is None


def test_only_the_last_fifty_hops_are_kept():
    hops = ""
    for letter in "R" * 12 + "L" * 49 + "E":
        hops = extend_hops(hops, letter)
    assert hops == "12+" + "L" * 49 + "E"
