"""Fuzzes the parsers that read what strangers wrote. Needs `pip install atheris`.

    python tests/fuzz.py                      every target, for 10 seconds each
    python tests/fuzz.py html --seconds 300
    python tests/fuzz.py html --replay crash-0123abcd

A target takes bytes, and may raise PageError but nothing else. To add one, write a function and mark it with
`@target(...)` and a few sound inputs. An input that fails, or takes over 5 seconds, is saved in the current folder.
"""

import argparse
import gzip
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

import atheris

with atheris.instrument_imports(include=["spongescrapy"]):
    from spongescrapy.errors import PageError
    from spongescrapy.job.schema import Identity, Job, Traps
    from spongescrapy.net.cookie_file import parse_cookie_lines
    from spongescrapy.net.cookies import CookieJar, parse_set_cookie
    from spongescrapy.net.forms import login_form
    from spongescrapy.net.messages import split_url
    from spongescrapy.net.reader import ResponseReader
    from spongescrapy.web import nesting, urls
    from spongescrapy.web.document import PARSER_FAULT, Document
    from spongescrapy.web.identity import UrlKeys
    from spongescrapy.web.robots import Robots, robots_text
    from spongescrapy.web.rules import Rules
    from spongescrapy.web.scope import Scope
    from spongescrapy.web.sitemaps import is_sitemap, parse_sitemap
    from spongescrapy.web.traps import UrlPatternBudget

Target = Callable[[bytes], None]

PAGE = "http://port.example/d/p?q=1"
TARGETS: dict[str, tuple[Target, tuple[bytes, ...]]] = {}
KEYS = UrlKeys(Identity())
ANYWHERE = Job(scope="any")


def target(*samples: bytes) -> Callable[[Target], Target]:
    def register(function: Target) -> Target:
        TARGETS[function.__name__] = (function, samples)
        return function

    return register


def read_all(document: Document) -> None:
    for name in ("title", "noindex", "visible_text", "text_signature", "fragment_links", "fragment_names"):
        getattr(document, name)
    for link in document.links + document.assets:
        assert "#" not in link, link
        KEYS.key(link)


@target(
    b"<meta charset=koi8-r><base href=/b/><a href='a?\xc1#f'>x</a><img srcset='a 1x, b' style='x:url(c)'>",
    b"<meta http-equiv=refresh content='0;url=n'><title>T</title>",
    b"<template><p></template><svg><title>i</title></svg><table><td><b id=1><p>",
    b"<link rel=icon href=i><meta name=robots content=none><ul><li><font a=b><li></ul><script><!--</script>",
)
def html(data: bytes) -> None:
    document = Document(PAGE, data, {"content-type": "application/xhtml+xml" if len(data) % 2 else "text/html"})
    read_all(document)
    read_all(document.without(["p, b", "td"]))
    nesting._walk(data, builds_tree=True)  # Only far bigger pages would reach it.


@target(b"text/html; charset=utf-16\n0; url='/a'\nbot: noindex, nofollow\n<a href=a>", b"\n\n\n<!doctype html>")
def headers(data: bytes) -> None:
    *values, body = data.split(b"\n", 3)
    names = ("content-type", "refresh", "x-robots-tag")
    read_all(Document(PAGE, body, {name: value.decode("latin-1") for name, value in zip(names, values, strict=False)}))


@target(b'@charset "gbk"; @import \'a\'; /* c */ p { x: url(b\\29 ); y: image-set("c" 1x) }')
def css(data: bytes) -> None:
    read_all(Document(PAGE, data, {"content-type": "text/css"}))


@target(
    b"http://www.a.example:81/calendar/2099/12?a=%7e&utm_x=1\nhttp://www.a.example:81/calendar/2099/11",
    b"ann:pw@[::1]:81/a/a/a/;jsessionid=1\n+http://(example,a,)/",
    b"file:///a/b\n-s3://bucket?key",
)
def url(data: bytes) -> None:
    typed, _, other = data.decode(errors="replace").partition("\n")
    scope = Scope(ANYWHERE)
    scope.add(other)
    if seed := urls.seed_url(typed):
        assert "#" not in seed, seed
        KEYS.key(seed)
        urls.origin_of(seed)
        UrlPatternBudget(Traps()).rank(seed)
        scope.add(scope.rule_for(seed) or "")
        Rules(ANYWHERE, scope).for_page(seed, 1, urls.normalize(other, seed))


@target(b"User-agent: *\nDisallow: /*p$\nDisallow: /d\nAllow: /%7e\xe9\nCrawl-delay: 1.5\nSitemap: http://h/s.xml")
def robots(data: bytes) -> None:
    Robots(robots_text(data), data[:30].decode("latin-1")).reason(PAGE)


@target(
    b"<?xml version='1.0'?><s:urlset><s:url><s:loc><![CDATA[/a]]></s:loc><image><loc>/&#x41;&amp;</loc></image>",
    b"<feed><entry><link rel='alternate' href='/a'/></entry>",
    gzip.compress(b"http://port.example/a\n"),
)
def sitemap(data: bytes) -> None:
    is_sitemap(data, PAGE)
    parse_sitemap(data, PAGE)


def read_answer(data: bytes, step: int) -> tuple[bytes, bytes] | None:
    reader = ResponseReader("GET", 100_000)
    try:
        if not any(reader.feed(data[at : at + step]) for at in range(0, len(data), step)):
            reader.finish(clean=True)
        assert reader.head is not None
        return reader.head.stored, reader.bodies()[1]
    except PageError:
        return None


@target(
    b"HTTP/1.1 103 Hints\n\nHTTP/1.1 200 OK\r\nA: b\r\n c\r\nContent-Length: 2, 2\r\nConnection: close\r\n\r\nab",
    b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n2;x\r\nab\r\n0\r\nA: b\r\n\r\n",
    b"HTTP/1.0 200\nContent-Encoding: deflate, gzip\n\n" + gzip.compress(b"KL\x02\x00"),
    b"HTTP/1.0 200\nContent-Encoding: br\n\n\x8b\x00\x80ab\x03",
    b"HTTP/1.0 200\nContent-Encoding: zstd\n\n(\xb5/\xfd \x02\x11\x00\x00ab",
)
def answer(data: bytes) -> None:
    assert read_answer(data, len(data) + 1) == read_answer(data, 1 + len(data) % 7), "the packets' sizes matter"


@target(
    b"a=1; Path=/d; Domain=.port.example; Max-Age=-1; Expires=Thu, 01-Jan-70 00:00:01 GMT; Secure; HttpOnly",
    b"#HttpOnly_.port.example\tTRUE\t/\tFALSE\t4102444800.5\tid\tvalue\r\n# note",
)
def cookies(data: bytes) -> None:
    jar, place = CookieJar(), split_url(PAGE)
    for cookie in (parse_set_cookie(data, *place, 0), *parse_cookie_lines(data.decode(errors="replace"), 0)[0]):
        if cookie is not None:
            jar.put(cookie)
    for cookie in jar.matching(*place, imported=True):
        assert not {*b"\r\n"} & {*cookie.pair.encode("latin-1")}


@target(
    b"<meta charset=gbk><table><form id=f action=a><tr><td><input name=user><input type=password name=p form=f>",
    b"<form><select name=user><option selected>a</select><textarea name=t></textarea><button name=b>",
)
def form(data: bytes) -> None:
    if found := login_form(Document(PAGE, data, {"content-type": "text/html"}), ["user"]):
        found.body({"user": "é"})


def fuzz(name: str, seconds: int) -> None:
    """Never returns: libFuzzer ends the process."""
    function, samples = TARGETS[name]

    def one_input(data: bytes) -> None:
        try:
            function(data)
        except PageError as error:
            if error.kind == PARSER_FAULT:
                raise

    corpus = Path(tempfile.gettempdir(), "spongescrapy-fuzz", name)
    corpus.mkdir(parents=True, exist_ok=True)
    for number, sample in enumerate(samples):
        (corpus / f"sample{number}").write_bytes(sample)
    atheris.Setup(
        [name, str(corpus), f"-max_total_time={seconds}", "-timeout=5", "-verbosity=0", "-print_final_stats=1"],
        one_input,
    )
    atheris.Fuzz()


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("target", nargs="?", choices=TARGETS)
    parser.add_argument("--seconds", type=int, default=10)
    parser.add_argument("--replay", type=Path, help="run one saved input through the target")
    args = parser.parse_args()
    if args.replay and not args.target:
        parser.error("--replay needs the target that saved the input")
    if args.replay:
        TARGETS[args.target][0](args.replay.read_bytes())
        return 0
    if args.target:
        fuzz(args.target, args.seconds)
    failed = [
        name for name in TARGETS if subprocess.call([sys.executable, __file__, name, f"--seconds={args.seconds}"])
    ]
    print(f"Failed: {', '.join(failed)}" if failed else f"{len(TARGETS)} targets, nothing found")
    return bool(failed)


if __name__ == "__main__":
    sys.exit(main())
