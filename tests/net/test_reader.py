import gzip
import io
import random
import tracemalloc
import zlib

import brotli
import pytest

from spongescrapy.net.reader import MAX_HEAD, ResponseReader
from spongescrapy.web.exchange import FetchError
from tests.net.rig import OK, sized

try:
    from compression import zstd
except ImportError:
    from backports import zstd

PAGE = b"<p>" + b"A page, and some more of it. " * 40
CHUNKED = OK + b"Transfer-Encoding: chunked\r\n\r\n"


def read(wire, step=None, limit=1 << 20, method="GET"):
    reader = ResponseReader(method, limit)
    step = step or len(wire) or 1
    try:
        if not any(reader.feed(wire[at : at + step]) for at in range(0, len(wire), step)):
            reader.finish(clean=True)
        return reader, *reader.bodies()
    finally:
        reader.close()


def encoded(name, body):
    return sized(body, b"Content-Encoding: %b\r\n" % name)


def named_gzip():
    with gzip.GzipFile("page.html", "wb", fileobj=(packed := io.BytesIO())) as file:
        file.write(PAGE)
    return packed.getvalue()


def flushed_gzip():
    packer = zlib.compressobj(wbits=31)
    return packer.compress(PAGE) + packer.flush(zlib.Z_SYNC_FLUSH)


SLOPPY = {
    "bare line feeds": b"HTTP/1.0 200\nA: b\n\n" + PAGE,
    "mixed line ends": b"HTTP/1.1 200 OK\r\nA: b\nC: d\n\r\n" + PAGE,
    "no headers": b"HTTP/1.1 200\r\n\r\n" + PAGE,
    "lower case, blank lines before": b"\r\n\r\nhttp/1.1  200OK\r\n\r\n" + PAGE,
    "a byte order mark before": b"\xef\xbb\xbf" + sized(PAGE),
    "lines that are no headers": sized(PAGE, b"no colon\r\n: no name\r\nbad name: x\r\nX : \xff\x00\r\n"),
    "a long header": sized(PAGE, b"X: " + b"x" * 300_000 + b"\r\n"),
    "many headers": sized(PAGE, b"X: x\r\n" * 5000),
    "interim answers": b"HTTP/1.1 100 Continue\r\n\r\nHTTP/1.1 103 Hints\r\nLink: </a>\r\n\r\n" + sized(PAGE),
    "equal lengths": sized(PAGE, b"Content-Length: %d, %d\r\n" % (len(PAGE), len(PAGE))),
    "a negative length": OK + b"Content-Length: -1\r\n\r\n" + PAGE,
    "more than the length": sized(PAGE) + b"\r\n<!-- served in 3 ms -->",
    "chunks and a length": OK
    + b"Content-Length: 3\r\n"
    + CHUNKED[len(OK) :]
    + b"%x\r\n%b\r\n0\r\n\r\n" % (len(PAGE), PAGE),
    "sloppy chunks": CHUNKED + b"003 ;a=b\n%b\n\n0x%X \r\n%b0\r\n" % (PAGE[:3], len(PAGE) - 3, PAGE[3:]),
    "a trailer": CHUNKED + b"%x\r\n%b\r\n0\r\nSum: 1\r\n\r\n" % (len(PAGE), PAGE),
    "gzip as a transfer coding": OK + b"Transfer-Encoding: gzip\r\n\r\n" + gzip.compress(PAGE),
    "x-gzip with a name": encoded(b"X-GZIP", named_gzip()),
    "gzip members and junk": encoded(b"gzip", gzip.compress(PAGE[:9]) + gzip.compress(PAGE[9:]) + b"\n\0junk"),
    "gzip with no checksum": encoded(b"gzip", gzip.compress(PAGE)[:-8]),
    "gzip that was only flushed": encoded(b"gzip", flushed_gzip()),
    "zlib deflate": encoded(b"deflate", zlib.compress(PAGE)),
    "raw deflate": encoded(b"deflate", zlib.compress(PAGE, wbits=-15)),
    "gzip called deflate": encoded(b"deflate", gzip.compress(PAGE)),
    "brotli": encoded(b"br", brotli.compress(PAGE)),
    "zstd frames": encoded(b"zstd", zstd.compress(PAGE[:9]) + zstd.compress(PAGE[9:])),
    "stacked": encoded(b"gzip, identity\r\nContent-Encoding: br", brotli.compress(gzip.compress(PAGE))),
    "named twice, done once": encoded(b"gzip, gzip", gzip.compress(PAGE)),
    "a charset for an encoding": encoded(b"utf-8", PAGE),
    "only said to be compress": encoded(b"compress", PAGE),
    "never compressed": encoded(b"gzip", PAGE),
}
BROKEN = {
    "nothing": (b"", "no answer"),
    "not HTTP": (b"SSH-2.0-OpenSSH\r\n", "bad answer"),
    "no head": (b"<html>HTTP/1.1 200 is a status\r\n\r\n", "bad answer"),
    "no status": (b"HTTP/1.1 fine\r\n\r\n", "bad answer"),
    "half a head": (OK + b"Content-Ty", "cut short"),
    "endless head": (OK + b"X: " + b"x" * MAX_HEAD, "bad answer"),
    "endless interims": (b"HTTP/1.1 102 Wait\r\n\r\n" * 200, "bad answer"),
    "two lengths": (sized(PAGE, b"Content-Length: 5\r\n"), "bad answer"),
    "half a body": (sized(PAGE)[:-1], "cut short"),
    "no last chunk": (CHUNKED + b"3\r\nabc\r\n", "cut short"),
    "no chunks at all": (CHUNKED + PAGE, "bad answer"),
    "a huge length": (OK + b"Content-Length: " + b"9" * 30 + b"\r\n\r\n", "too large"),
    "half a gzip": (encoded(b"gzip", gzip.compress(PAGE)[:30]), "cut short"),
    "a flushed gzip with no length": (OK + b"Content-Encoding: gzip\r\n\r\n" + flushed_gzip(), "cut short"),
    "half a brotli": (encoded(b"br", brotli.compress(PAGE)[:-4]), "cut short"),
    "half a zstd": (encoded(b"zstd", zstd.compress(PAGE)[:-4]), "cut short"),
    "noise for gzip": (encoded(b"gzip", b"\x07" * 50), "bad encoding"),
    "noise for zstd": (encoded(b"zstd", b"\x07" * 50), "bad encoding"),
    "compress": (encoded(b"compress", b"\x1f\x9d\x90\x3c\xe8"), "bad encoding"),
    "x-compress": (encoded(b"x-compress", b"\x1f\x9d\x90\x3c\xe8"), "bad encoding"),
    "too many layers": (encoded(b"gzip," * 6, b"x"), "bad answer"),
}


@pytest.mark.parametrize("name", SLOPPY)
@pytest.mark.parametrize("step", [None, 1, 7])
def test_a_sloppy_answer_is_read_however_it_is_cut_into_packets(name, step):
    wire = SLOPPY[name]
    reader, _, body = read(wire, step if len(wire) < 9000 else step and 1000 + step)
    assert (reader.head.status, body) == (200, PAGE)
    assert reader.head.stored.startswith(b"HTTP/1.")
    assert reader.head.stored.count(b"\n") == reader.head.stored.count(b"\r\n")
    assert b"transfer-encoding" not in reader.head.stored.lower()


@pytest.mark.parametrize("name", BROKEN)
@pytest.mark.parametrize("step", [None, 50])
def test_a_broken_answer_is_an_error(name, step):
    wire, kind = BROKEN[name]
    with pytest.raises(FetchError) as caught:
        read(wire, step)
    assert caught.value.kind == kind


def test_headers_are_unfolded_and_stored_as_they_came():
    reader, payload, _ = read(encoded(b"gzip\r\nx-a: one\r\n\ttwo \r\nX-A:three", packed := gzip.compress(PAGE)))
    assert reader.head.fields[b"X-A"] == [b"one two", b"three"]
    assert b"\r\nx-a: one two \r\nX-A:three\r\n" in reader.head.stored
    assert payload == packed


def test_a_bare_carriage_return_or_a_nul_in_a_value_is_a_space():
    reader, _, body = read(sized(PAGE, b"X-Name: a\rContent-Length: 3\r\nETag: b\0c\r\r\n"))
    assert (reader.head.fields[b"X-Name"], reader.head.fields[b"Etag"]) == ([b"a Content-Length: 3"], [b"b c"])
    assert body == PAGE


@pytest.mark.parametrize(("status", "method"), [(304, "GET"), (204, "GET"), (200, "HEAD"), (200, "CONNECT")])
def test_an_answer_that_has_no_body_may_give_any_lengths(status, method):
    reader, _, body = read(b"HTTP/1.1 %d \r\nContent-Length: 0\r\nContent-Length: 50\r\n\r\n" % status, method=method)
    assert (reader.head.status, body) == (status, b"")


@pytest.mark.parametrize(
    ("wire", "method", "reusable"),
    [
        (sized(PAGE), "GET", True),
        (CHUNKED + b"0\r\nSum: 1\r\n\r\n", "GET", True),
        (b"HTTP/1.1 304 Same\r\nContent-Length: 50\r\nContent-Encoding: gzip\r\n\r\n", "GET", True),
        (OK + b"Content-Length: 50\r\n\r\n", "HEAD", True),
        (sized(PAGE, b"Connection: Close\r\n"), "GET", False),
        (sized(PAGE).replace(b"1.1", b"1.0"), "GET", False),
        (b"HTTP/1.0 200 OK\r\nConnection: keep-alive\r\n" + CHUNKED[len(OK) :] + b"0\r\n\r\n", "GET", False),
        (sized(PAGE) + b"more", "GET", False),
        (CHUNKED + b"0\r\n", "GET", False),
    ],
)
def test_a_connection_serves_again_only_after_a_tidy_end(wire, method, reusable):
    assert read(wire, method=method)[0].reusable is reusable


@pytest.mark.parametrize(
    ("name", "pack"),
    [
        (b"gzip", gzip.compress),
        (b"deflate", zlib.compress),
        (b"br", lambda data: brotli.compress(data, quality=2)),
        (b"zstd", zstd.compress),
        (b"zstd, gzip", lambda data: gzip.compress(zstd.compress(data))),
    ],
)
def test_a_bomb_is_refused_before_it_is_unpacked(name, pack):
    assert len(read(encoded(name, pack(bytes(3 << 20))), limit=3 << 20)[2]) == 3 << 20
    bomb = encoded(name, pack(bytes(30 << 20)))
    tracemalloc.start()
    try:
        with pytest.raises(FetchError, match="too large"):
            read(bomb)
        assert tracemalloc.get_traced_memory()[1] < 10 << 20
    finally:
        tracemalloc.stop()


def test_a_bomb_that_never_ends_is_refused_while_it_arrives():
    reader, member = ResponseReader("GET", 10 << 20), gzip.compress(bytes(1 << 20))
    reader.feed(OK + b"Content-Encoding: gzip\r\n\r\n")
    with pytest.raises(FetchError, match="too large"):
        any(reader.feed(member) for _ in range(200))


def test_a_long_body_comes_back_whole_from_its_temporary_file():
    body = random.Random(1).randbytes(6 << 20)
    assert read(encoded(b"gzip", gzip.compress(body, 0)), 65536, limit=7 << 20)[2] == body


@pytest.mark.parametrize("seed", range(4))
def test_no_start_of_a_framed_answer_passes_for_a_page(seed):
    chance = random.Random(seed)
    body, wire = chance.randbytes(200), CHUNKED
    rest = body
    while rest:
        size = min(chance.randint(1, 40), len(rest))
        wire, rest = wire + b"%x\r\n%b\r\n" % (size, rest[:size]), rest[size:]
    assert read(wire + b"0\r\n\r\n", chance.randint(1, 30))[2] == body
    for end in range(len(wire) + 1):
        with pytest.raises(FetchError):
            read(wire[:end], chance.randint(1, 30))


@pytest.mark.parametrize("seed", range(4))
def test_damage_gives_a_body_or_a_fetch_error_whatever_the_packets(seed):
    def outcome(wire, step):
        try:
            return read(wire, step)[2]
        except FetchError:
            return None

    chance = random.Random(seed)
    samples = [wire for wire in SLOPPY.values() if len(wire) < 2000]
    for _ in range(500):
        wire = bytearray(chance.choice(samples))
        for _ in range(chance.randint(1, 3)):
            at = chance.randrange(min(len(wire), 120))
            wire[at : at + chance.randint(0, 2)] = chance.choice([b"\r", b"\n", b"0", b" ", b"", chance.randbytes(2)])
        assert outcome(bytes(wire), None) == outcome(bytes(wire), chance.randint(1, 20)), wire


@pytest.mark.parametrize("page", [PAGE, b"tiny"], ids=["shorter when packed", "longer when packed"])
def test_a_gzip_body_may_state_its_unpacked_size(page):
    packed = gzip.compress(page)
    head = OK + b"Content-Encoding: gzip\r\nContent-Length: %d\r\n\r\n"
    reader = ResponseReader("GET", 1 << 20)
    assert reader.feed(head % len(page) + packed)  # Without waiting for the connection to close.
    assert (reader.bodies(), reader.head.stored, reader.reusable) == ((packed, page), head % len(packed), False)


def test_a_body_that_states_its_unpacked_size_can_still_be_cut_short():
    head = OK + b"Content-Encoding: %b\r\nContent-Length: %d\r\n\r\n"
    assert read(head % (b"br", len(PAGE)) + brotli.compress(PAGE), step=7)[2] == PAGE
    for wire in (gzip.compress(PAGE)[:-15], gzip.compress(PAGE[:-1])):
        with pytest.raises(FetchError, match="the connection closed after"):
            read(head % (b"gzip", len(PAGE)) + wire)
