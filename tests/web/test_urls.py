import random

import pytest
from ada_url import URL

from spongescrapy.job.schema import Identity
from spongescrapy.web.identity import UrlKeys
from spongescrapy.web.links import resolve_all
from spongescrapy.web.urls import host_of, normalize, origin_of, seed_url

HOSTS = [
    *[
        "port.example",
        "PORT.example",
        "a..b",
        "xn--a.example",
        "xn--mnchen-3ya.de",
        "a.1",
        "0x7f.1",
        "a.0x1",
        "-",
        "a.",
    ],
    *["127.0.0.1", "127.0.0.01", "256.0.0.1", "1.2.3", "[::1]", "[0::1]", "münchen.de", "ann:pw@h.example"],
]
PORTS = ["", "", "", ":80", ":443", ":8080", ":080", ":0", ":65535", ":65536", ":"]
PIECES = [*"//..ab?&=#@:;'\" \\^|`{[~é\t", "%2e", "%2E", "%7e", "%", "%00", "http:", "../"]


def junk(dice):
    return "".join(dice.choices(PIECES, k=dice.randrange(7)))


def test_the_fast_path_agrees_with_the_parser():
    dice = random.Random(1)
    for _ in range(20_000):
        url = f"{dice.choice(['http', 'https'])}://{dice.choice(HOSTS)}{dice.choice(PORTS)}/{junk(dice)}"
        try:
            parsed = URL(url)
        except ValueError:
            assert normalize(url) is None, url
            continue
        parsed.username = parsed.password = ""
        assert normalize(url) == parsed.href.partition("#")[0], url
        assert host_of(normalize(url)) == parsed.hostname
        assert origin_of(normalize(url)) == parsed.origin


def test_the_link_cache_agrees_with_the_parser():
    dice = random.Random(2)
    bases = ["http://h.example/d/a", "http://h.example/d/b?x=/1", "http://h.example/d/", "https://h.example/d/%00"]
    for _ in range(5000):
        href = junk(dice)
        for base in bases:
            url = normalize(href, base)
            assert resolve_all([href], base, "UTF-8") == ([url] if url and url.startswith("http") else []), href


@pytest.mark.parametrize("url", ["", "#top", "/relative", "http://[bad", "http://", "http://a b/", "http://h/\ud800"])
def test_what_does_not_parse_is_none(url):
    assert normalize(url) is None


@pytest.mark.parametrize(
    ("typed", "url"),
    [
        (" Port.example ", "http://port.example/"),
        ("port.example:81/a", "http://port.example:81/a"),
        ("localhost:81", "http://localhost:81/"),
        ("intranet:8080/", "http://intranet:8080/"),
        ("//port.example/a#b", "http://port.example/a"),
        ("[::1]:81", "http://[::1]:81/"),
        ("münchen.de/ü", "http://xn--mnchen-3ya.de/%C3%BC"),
        ("ann:secret@port.example", "http://port.example/"),
        ("file:///tmp/a b", "file:///tmp/a%20b"),
        *((word, None) for word in ["url", "12.5", "2026", "n/a", "ann@port.example", "mailto:a@b.example", "12:30"]),
        *((word, None) for word in ["dns:port.example", "", "two words.", "a,b.c", "http://", "/a/b.html"]),
    ],
)
def test_seeds_as_people_type_them(typed, url):
    assert seed_url(typed) == url


def test_a_file_has_no_host():
    assert (host_of("file:///a/b"), origin_of("file:///a/b")) == ("", "file://")


def key(url, **identity):
    return UrlKeys(Identity(**identity)).key(normalize(url))


@pytest.mark.parametrize(
    "spelling",
    [
        "https://www.PORT.example:443/x/../~a?id=1#top",
        "http://port.example/%7ea?%69d=1",
        "http://port.example/~a;JSESSIONID=0F?id=1",
        "http://port.example/~a?utm_source=x&id=1&utm_medium=&fbclid",
        "http://port.example/~a?CFID=1&CFTOKEN=2&ASPSESSIONIDQQGG=3&id=1&PHPSESSID=4&",
    ],
)
def test_spellings_of_one_page(spelling):
    assert key(spelling) == "port.example/~a?id=1"


def test_different_pages_have_different_keys():
    paths = ["/a", "/A", "/a/", "/a/index.html", "/a?x=1&y=2", "/a?y=2&x=1", "/a%2Fb", "/a/b", ":81/a", "/a?sid=7"]
    paths += ["/a?xgclid=1", "/a?gclids=1", "/a?q=gclid=1", "/a;v=1", "/%2561"]
    assert len({key(f"http://port.example{path}") for path in paths}) == len(paths)


def test_identity_options():
    assert key("http://www.port.example/", www=False) != key("http://port.example/", www=False)
    assert key("https://port.example/", scheme=False) != key("http://port.example/", scheme=False)
    assert key("http://h.example/?ref_a=1&f%5Bx%5D=2&b=3", strip_params=["ref_*", "f[x]"]) == "h.example/?b=3"
