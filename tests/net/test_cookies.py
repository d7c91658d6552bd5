import asyncio
import random
from unittest.mock import Mock

import pytest

from spongescrapy.errors import StoreUnavailableError, UsageError
from spongescrapy.frontier.backends import open_backend
from spongescrapy.frontier.model import Run
from spongescrapy.net import cookies
from spongescrapy.net.cookie_file import parse_cookie_lines
from spongescrapy.net.cookies import CookieJar, parse_set_cookie
from spongescrapy.net.messages import split_url
from tests.net.rig import Rig
from tests.support.site import html

LINES = """# Netscape HTTP Cookie File

#HttpOnly_127.0.0.1\tFALSE\t/\tFALSE\t0\tid\ta b
127.0.0.1\tFALSE\t/\tFALSE\t\tempty\t
"""


def put(jar, header, url="https://www.shop.co.uk/a/b"):
    if cookie := parse_set_cookie(header.encode("latin-1"), *split_url(url), cookies.time.time()):
        jar.put(cookie)


def sent(jar, url):
    return "; ".join(cookie.pair for cookie in jar.matching(*split_url(url), imported=False))


@pytest.mark.parametrize(
    ("header", "url", "expected"),
    [
        ("a=1", "http://www.shop.co.uk/a/c?x", "a=1"),
        ("a=1", "http://www.shop.co.uk/ab", ""),
        ("a=1", "http://x.www.shop.co.uk/a/", ""),
        (" a = 1=2 ; PATH=/; domain=.SHOP.co.uk", "http://x.shop.co.uk/", "a=1=2"),
        ("a=1; Path=/; Domain=co.uk", "http://www.shop.co.uk/", ""),
        ("a=1; Path=/; Domain=other.co.uk", "http://other.co.uk/", ""),
        ("a=1; Secure", "http://www.shop.co.uk/a", ""),
        ("a=1; Secure", "https://www.shop.co.uk:8443/a", "a=1"),
        ("a=1; Expires=Thu, 01-Jan-70 00:00:01 GMT", "https://www.shop.co.uk/a", ""),
        ("a=1; Expires=Thu, 01 Jan 1970 00:00:01 GMT; Max-Age=60", "https://www.shop.co.uk/a", "a=1"),
        ("a=1; Expires=Fri Dec 31 23:59:59 9999", "https://www.shop.co.uk/a", "a=1"),
        ("a=1; Expires=31 Feb 1999 00:00:00; Max-Age=soon", "https://www.shop.co.uk/a", "a=1"),
        ("bare", "https://www.shop.co.uk/a", "bare"),
        ("a=\x00", "https://www.shop.co.uk/a", ""),
        ("a=" + "x" * 5000, "https://www.shop.co.uk/a", ""),
    ],
    ids=lambda value: value[:40],
)
def test_rfc_6265(header, url, expected):
    put(jar := CookieJar(), header)
    assert sent(jar, url) == expected


def test_longer_paths_go_first_and_a_cookie_can_be_replaced_and_deleted():
    jar = CookieJar()
    for header in ("a=1; Path=/", "b=2; Path=/", "c=3; Path=/a", "a=4; Path=/", "b=; Path=/; Max-Age=0"):
        put(jar, header)
    assert sent(jar, "https://www.shop.co.uk/a") == "c=3; a=4"


def test_a_flood_is_bounded_and_spares_the_session(monkeypatch):
    monkeypatch.setattr(cookies, "MAX_DOMAINS", 20)
    jar = CookieJar(pinned={"www.shop.co.uk"})
    put(jar, "session=1; HttpOnly")
    for number in range(300):
        put(jar, f"n{number}={'x' * number * 3}")
    for number in range(50):
        put(jar, "a=1", f"http://host{number}.test/")
    header = sent(jar, "https://www.shop.co.uk/a")
    assert header.startswith("session=1; ")
    assert len(header) < 34_000
    assert len(jar.domains) == 20


@pytest.mark.parametrize("seed", range(3))
def test_no_header_and_no_file_gives_a_cookie_that_breaks_a_request(seed):
    chance = random.Random(seed)
    words = [*"=;\t\t\t\r\n ./-é²", "Domain", "Path", "Max-Age", "Expires", "TRUE", "0", "99", "jan", "1:2:3", "uk"]
    for _ in range(1000):
        jar, text = CookieJar(), "".join(chance.choices(words, k=chance.randint(0, 25)))
        put(jar, text)
        for cookie in parse_cookie_lines(f"www.shop.co.uk\tTRUE\t/\tTRUE\t0\t{text}", 0)[0]:
            jar.put(cookie._replace(imported=False))
        assert not {*"\r\n"} & {*sent(jar, "https://www.shop.co.uk/a/b")}


@pytest.mark.parametrize(
    "save",
    [
        str.encode,
        lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
        lambda text: text.replace("\n", "\r").encode("utf-16"),
        lambda text: text.replace("\t\t", "\t0\t").replace("\t", "   ").replace("FALSE", "false").strip().encode(),
    ],
    ids=["clean", "mark and CRLF", "UTF-16", "spaces"],
)
def test_a_cookies_file_as_people_save_it(site, tmp_path, save):
    own, other = site({"/": html()}), site({"/": html()})
    (tmp_path / "c.txt").write_bytes(save(LINES + "127.0.0.2\tFALSE\t/\tFALSE\t0\tbank\t1\n"))
    Rig(folder=tmp_path, start_urls=[own.url()], http={"cookies_file": "c.txt"}).fetch_all(own.url(), other.url())
    assert [each.log[0].headers["Cookie"] for each in (own, other)] == ["id=a b; empty=", None]


def test_bad_lines_and_files_are_named_and_their_text_is_not(tmp_path, caplog):
    def load(text):
        (tmp_path / "c.txt").write_text(text)
        Rig(folder=tmp_path, start_urls=["http://127.0.0.1/"], http={"cookies_file": "c.txt"})

    load(LINES + "hush=1\n127.0.0.1\tFALSE\t/\tFALSE\ttomorrow\tid\thush\n")
    assert "c.txt, line 5: a cookie has 7 columns" in caplog.text
    assert "c.txt, line 6: column 5" in caplog.text
    load("127.0.0.1\tFALSE\t/\tFALSE\t1000\tid\thush\n")
    assert "only expired cookies" in caplog.text
    assert "hush" not in caplog.text
    with pytest.raises(UsageError, match="is JSON"):
        load('[{"name": "id"}]')
    with pytest.raises(UsageError, match="holds no cookie"):
        load("id=hush")


def test_cookies_can_be_turned_off(site):
    web = site({"/": html(headers={"Set-Cookie": "a=1"})})
    Rig(http={"cookies": False}).fetch_all(web.url(), web.url())
    assert web.log[1].headers["Cookie"] is None


def test_secrets_go_to_their_own_host_alone_and_into_no_exchange(site):
    seed, named, tuned, stranger = sites = [
        site({"/": html(headers={"Set-Cookie": "id=hush; Path=/"})}) for _ in range(4)
    ]
    rig = Rig(
        start_urls=[seed.url()],
        http={"auth": {"user": "ann", "password": "hush"}, "headers": {"Accept-Language": "hush"}},
        hosts={"127.0.0.2": {"http": {"headers": {"X-Key": "hush"}}}, "127.0.0.3": {"http": {"timeout": 5}}},
    )
    exchanges = [response.meta["exchange"] for response in rig.fetch_all(*[each.url() for each in sites] * 2)]

    def secrets(web):
        return [name for name in ("Authorization", "Accept-Language", "X-Key") if web.log[1].headers[name]]

    assert [secrets(web) for web in sites] == [["Authorization", "Accept-Language"], ["X-Key"], [], []]
    assert {web.log[1].headers["Cookie"] for web in (seed, named, tuned, stranger)} == {"id=hush"}
    assert not any(b"hush" in each.request_head or b"Basic" in each.request_head for each in exchanges)
    assert [b"Set-Cookie: id=redacted; Path=/" in each.response_head for each in exchanges[:4]] == [
        True,
        True,
        False,
        False,
    ]


def test_workers_and_a_resume_share_cookies_that_the_store_cannot_read(site, tmp_path):
    web = site({"/": html(), "*": lambda asked: html(headers={"Set-Cookie": f"{asked.path[1:]}=hush-hush"})})
    frontier = open_backend(None, tmp_path)
    frontier.open_run(Run(1, False, {}), keep_queue=False)

    def worker(password="one"):
        return Rig(frontier=frontier, start_urls=[web.url()], http={"auth": {"user": "ann", "password": password}})

    first, second = worker(), worker()

    async def both():
        await second.get(web.url())
        await first.get(web.url("/a"))
        await asyncio.sleep(0.3)
        await second.get(web.url("/b"))
        second.session.close()

    first.run(both())
    worker().fetch(web.url())
    worker("another").fetch(web.url())
    frontier.close()
    assert [asked.headers["Cookie"] for asked in web.log[2:]] == ["a=hush-hush", "a=hush-hush; b=hush-hush", None]
    assert not any(b"hush" in path.read_bytes() for path in tmp_path.iterdir() if path.is_file())


def test_a_store_that_is_away_fails_no_page(site):
    web = site({"/": html(headers={"Set-Cookie": "a=1"})})
    frontier = Mock(**{"notes.side_effect": StoreUnavailableError("away")})
    Rig(frontier=frontier).fetch_all(web.url(), web.url())
    assert web.log[1].headers["Cookie"] == "a=1"
    assert frontier.notes.called
