"""Lists as people save them."""

import gzip
import io
import random

import pytest

from spongescrapy.errors import UsageError
from spongescrapy.formats import lines as lines_module
from spongescrapy.formats.lines import MAX_LINE, Lines
from spongescrapy.formats.seeds import BAD, LISTED, LOGGED, LOGGED_ANSWER, PREFIX, PREREQUISITE, UrlList, prefixes_in

A, B = "http://port.example/a?x=1,2", "http://dock.example/caf%C3%A9"
TYPED = "http://dock.example/café"


def lines_of(content):
    return Lines(io.BytesIO(content if isinstance(content, bytes) else content.encode()), "list")


def read(content, after=0):
    return list(UrlList(lines_of(content), after))


def urls(content):
    return [url if tag == LISTED else (tag, number) for number, tag, url, _, _ in read(content)]


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be", "utf-32", "cp1252"])
def test_encodings_and_line_ends(encoding, end, pack):
    assert urls(pack(f"{A}{end}{end}oops{end}{TYPED}".encode(encoding))) == [A, (BAD, 3), B]


@pytest.mark.parametrize(
    "text",
    [
        f"# mine, all of them\n\n  {A}  # first, best\n\t{B}\xa0\n",
        f'"{A}"\n“{TYPED}”\n',
        f"'{A}',\n<{B}>\n",
        f"URL\n{A}\n\ufeff{B}#part\n",
        "port.example/a?x=1,2\n//user:secret@dock.example/café\n",
        f'Name,Address\n"One, two","{A}"\n,\nThree,{B}\n',
        f'sep=;\nName;Link;Size\n"Two\nlines, ""quoted""";{A};1,5\nreport.pdf; {B} ;2\n',
        f"Referrer\tPage\tLogo\n{B}\t{A}\t{B}\n{A}\t{B}\t{A}\n",
        f'#,URL\n1,"{A}"\n#,URL\n2,{B}\n',
        f'1,"{A}"\n2,dock.example/café\n',
        f'"{A}",,\n{B},,\n',
        f'"{A}",A title\n{B},Another title\n',
        f'Day,URL\nFr 12 March,"{A}"\nFe works,{B}\n',
        f"Change;URL\n-1,5;{A}\n+49 30 1;{B}\n",
        f'id|url\n1 "inch|{A}\n2|{B}\n',
    ],
)
def test_forms_of_one_list(text):
    assert urls(text) == [A, B]


@pytest.mark.parametrize("mark", ",;")
def test_a_list_whose_urls_all_hold_a_delimiter_is_no_table(mark):
    listed = [f"http://map.example/at/{number}{mark}7" for number in range(5)]
    assert urls("\n".join(["url", *listed])) == listed
    assert UrlList(lines_of("\n".join(listed))).doubt == mark


def test_no_line_vanishes():
    bad = ["word", "two words", "http://[oops", "12.5", "me@port.example", f"{A} {B}", "- item", "-----", "F+ ?"]
    bad.append("http://port.example/" + "x" * 3 * MAX_LINE)
    assert urls("\n".join([A, *bad, B])) == [A, *((BAD, number) for number in range(2, 12)), B]


def test_titles_and_units_around_a_header_are_reported():
    assert urls(f"Ports;;\nold;url;size\n;;kB\n{A};{B};1\n") == [(BAD, 1), (BAD, 3), B]


def test_a_stray_quote_costs_no_other_row():
    text = f'name,url\n"open,{B}\nnone,\n"two","{A}"\nlast,{B}'
    assert urls(text) == [B, (BAD, 3), A, B]


def test_directives():
    text = f"+port.example\n{A}\n-http://(example,port,)/x  # old\n+http://me:secret@dock.example/\n"
    prefixes = ["+port.example", "-http://(example,port,)/x", "+http://dock.example/"]
    assert [url for _, tag, url, _, _ in read(text) if tag == PREFIX] == prefixes == prefixes_in(lines_of(text))


def test_a_journal():
    text = f"\nF+ {A}  \nT 2026-03-01T08:00:00Z\nF+ dns:port.example P {A}\n"
    text += f"Fs {B} 7+LE http://u:p@port.example/ a/@href\nFe {B}"
    assert read(text) == [
        (2, "F+", A, "", ""),
        (4, PREREQUISITE, "", "", ""),
        (5, "Fs", B, "7+LE", "http://port.example/"),
        (6, "Fe", B, "", ""),
    ]


def test_a_crawl_log():
    text = (
        f"2026-03-01T08:00:01.250Z   200       5120 {A} - - text/html #001 20260301080001100+142 - - 2t,x\n"
        f"2026-03-01T08:00:01.300Z    -2          - {B} L {A} no-type #001 - - - -\n"
    )
    assert read(text) == [(1, LOGGED_ANSWER, A, "", ""), (2, LOGGED, B, "L", A)]


def test_a_cut_gzip_stream_gives_only_whole_lines():
    listed = [f"http://port.example/{random.Random(number).random()}" for number in range(3000)]
    packed = b"".join(gzip.compress("".join(f"{url}\n" for url in half).encode()) for half in (listed[:9], listed[9:]))
    assert list(lines_of(packed + bytes(20))) == listed
    cut = lines_of(packed[:-500])
    whole = list(cut)
    assert (whole, cut.flaw) == (listed[: len(whole)], "is cut short")
    assert len(whole) > 2500
    damaged = lines_of(packed + b"no gzip member follows")
    assert (list(damaged), damaged.flaw) == (listed, "is damaged")


def test_a_workbook_is_refused_with_a_cure():
    with pytest.raises(UsageError, match="save the sheet as CSV"):
        read(b"PK\x03\x04" + bytes(50))


@pytest.mark.parametrize("seed", range(20))
def test_lines_do_not_depend_on_where_blocks_end(seed, monkeypatch):
    chance = random.Random(seed)
    monkeypatch.setattr(lines_module, "_BLOCK", chance.randrange(5, 90))
    lines = ["".join(chance.choices("ab é€😀", k=chance.randrange(1, 30))) for _ in range(600)]
    content = "".join(line + chance.choice(["\n", "\r\n", "\r"]) for line in lines).encode(
        ["utf-8", "utf-16"][seed % 2]
    )
    assert list(lines_of(gzip.compress(content) if seed % 3 else content)) == lines


@pytest.mark.parametrize("seed", range(10))
def test_noise_is_read_without_a_crash_and_from_any_line(seed):
    chance = random.Random(seed)
    pieces = [A, B, "F+ ", "a.b", "url", "@", "\0", "é", *"\n\n\n\n\t,;\"' #+-:/("]
    for _ in range(60):
        text = "".join(chance.choices(pieces, k=chance.randrange(60)))
        items = read(text)
        assert read(text, after=2) == [item for item in items if item[0] > 2]
        assert not any("\t" in url + via for _, tag, url, _, via in items if tag != BAD)
