import random

import pytest

from spongescrapy.web.robots import MAX_CRAWL_DELAY, MAX_ROBOTS_BYTES, Robots, robots_text
from spongescrapy.web.robots_patterns import PathPattern, comparable_path

SITE = "http://port.example"
PATHS = ["/a", "/a/open", "/b.pdf", "/b.pdf?x", "/~c", "/%C3%A9", "/%E9"]


def barred(body, user_agent=None):
    robots = Robots(robots_text(body if isinstance(body, bytes) else body.encode()), user_agent)
    return " ".join(path for path in PATHS if not robots.allows(SITE + path))


@pytest.mark.parametrize(
    ("body", "paths"),
    [
        ("User-agent: *\nDisallow: /a\nAllow: /a/open", "/a"),
        ("User-agent: *\nDisallow: /a\nAllow: /a", ""),
        ("User-agent: *\nDisallow: /*.pdf$", "/b.pdf"),
        ("User-agent: *\nDisallow: /b.pd\nAllow: /*?x", "/b.pdf /b.pdf?x"),
        ("User-agent: *\nDisallow: /*?\nAllow: /b.", ""),
        ("User-agent: *\nDisallow: /%7Ec\nAllow: /~c", ""),
        ("\ufeffuser-agent:*\rdisallow : /b # why\r", "/b.pdf /b.pdf?x"),
        ("User-agent: *\nDisallow: /%7ec\nDisallow: /é", "/~c /%C3%A9"),
        (b"User-agent: *\nDisallow: /\xe9", "/%E9"),
        ("User-agent: *\r\nDisallow: /~".encode("utf-16"), "/~c"),
        ("User-agent: *\nDisallow: /\n\nUser-agent: SpongeScrapy/1.0\nDisallow:", ""),
        ("User-agent: sponge\nUser-agent: scrapy\nUser-agent: spongescrapy-news\nDisallow: /", ""),
        (
            "User-agent: spongescrapy\nDisallow: /~\nUser-agent: x\nAllow: /\nUser-agent: spongescrapy\nDisallow: /a$",
            "/a /~c",
        ),
        ("User-agent: spongescrapy\nSitemap: /s\nOther: 1\n\nUser-agent: x\nDisallow: /~", "/~c"),
        ("User-agent: *\nCrawl-delay: 1\n\nUser-agent: x\nDisallow: /", ""),
        ("Disallow: /\n<html>Not found</html>", ""),
    ],
)
def test_rules(body, paths):
    assert barred(body) == paths


@pytest.mark.parametrize(
    ("user_agent", "paths"),
    [
        ("PortBot/2.1 (+http://port.example/bot)", "/a"),
        ("Mozilla/5.0 (compatible; portbot/2.1)", "/a"),
        ("Mozilla/5.0 (X11) AppleWebKit/537.36 (KHTML, like Gecko) Chrome/120 Safari/537.36 PortBot/2", "/a"),
        ("Mozilla/5.0 (X11; rv:120.0) Gecko/20100101 Firefox/120.0", "/~c"),
        ("OtherBot (like portbot)", "/b.pdf"),
    ],
)
def test_a_custom_user_agent_goes_by_its_own_name(user_agent, paths):
    body = (
        "User-agent: *\nDisallow: /b.pdf$\nUser-agent: PortBot\nDisallow: /a$\nUser-agent: spongescrapy\nDisallow: /~"
    )
    assert barred(body, user_agent) == paths


@pytest.mark.parametrize(
    ("value", "delay"),
    [("2", 2), ("0,5", 0.5), ("10s", 10), ("1e999", MAX_CRAWL_DELAY), ("-1", None), ("nan", None), ("", None)],
)
def test_crawl_delay(value, delay):
    assert Robots(f"User-agent: *\nCrawl-delay: {value}", None).crawl_delay == delay


def test_sitemaps_belong_to_no_group():
    assert Robots("Sitemap: /a\nUser-agent: x\nSITEMAP:http://h/b\nSitemap: /a", None).sitemaps == ["/a", "http://h/b"]


def test_the_reason_names_the_longest_rule_that_matches():
    robots = Robots("User-agent: *\nDisallow: /\n" + "".join(f"Disallow: /{n}/*.pdf\n" for n in range(50)), None)
    assert robots.reason(f"{SITE}/17/a.pdf") == 'robots.txt has "Disallow: /17/*.pdf" for "User-agent: *"'
    assert '"Disallow: /"' in robots.reason(f"{SITE}/a")


def test_the_size_limit_cuts_no_rule_in_half():
    start = "User-agent: *\nDisallow: /~\n".ljust(MAX_ROBOTS_BYTES - len("\nDisallow: /"), "#")
    assert barred(f"{start}\nDisallow: /nothing\nDisallow: /a\n") == "/~c"


def test_an_allowed_index_page_does_not_open_its_folder():
    robots = Robots("User-agent: *\nDisallow: /a/\nAllow: /a/index.html", None)
    assert [robots.allows(f"{SITE}/a/{name}") for name in ("", "index.html")] == [False, True]


def test_robots_txt_itself_is_always_allowed():
    assert Robots("User-agent: *\nDisallow: /", None).allows(f"{SITE}/robots.txt")


@pytest.mark.parametrize(
    ("rules", "path", "allowed"),
    [
        ("Disallow: /foo/bar?baz=https://foo.bar", "/foo/bar?baz=https%3A%2F%2Ffoo.bar", False),
        ("Disallow: /foo/bar?baz=https%3A%2f%2Ffoo.bar", "/foo/bar?baz=https://foo.bar", False),
        ("Disallow: /*to=%2F", "/a?to=%2Fb", False),
        ("Disallow: /a/b", "/a%2Fb?c=%2F", True),
        ("Disallow: /*%2F*\nAllow: /a/b/", "/a/b/%2F", False),
        ("Disallow: /%E9", "/%E8", True),
        ("Disallow: /%e9", "/%E9", False),
        ("Disallow: /%E9", "/%C3%A9", True),
        ("Disallow: /\nAllow: /%E9", "/%E8", False),
        ("Disallow: /%83%41", "/%83A", False),
        ("Disallow: /%C3", "/%C3%A9", False),
    ],
)
def test_escapes(rules, path, allowed):
    assert Robots(f"User-agent: *\n{rules}", None).allows(SITE + path) == allowed


@pytest.mark.parametrize("rule", ["/*/{n}/", "/*/{n}/*.pdf$", "/a-long-section/*/{n}/"])
def test_of_thousands_of_wildcard_rules_a_check_tries_few(monkeypatch, rule):
    tried, match = [], type(PathPattern("/").matches.__self__).match
    monkeypatch.setattr("protego._urlpattern._URLPattern.match", lambda *args: tried.append(1) or match(*args))
    robots = Robots("User-agent: *\n" + "".join(f"Disallow: {rule.format(n=n)}\n" for n in range(2000)), None)
    assert rule.format(n=150) in robots.reason(f"{SITE}/a-long-section/x/150/y.pdf")
    assert robots.allows(f"{SITE}/a-long-section/x/y.pdf")
    assert len(tried) == 1


def test_protego_s_private_names_work_as_they_did():
    pattern = PathPattern("/%7ea*b?c$")
    assert pattern.literals == ["/~a", "b%3Fc"]
    assert comparable_path(f"{SITE}/%7Ea/é/b?c") == "/~a/%C3%A9/b%3Fc"
    assert [pattern.matches(path) for path in ("/~a/b%3Fc", "/~a/b%3Fcd")] == [True, False]


def test_the_longest_of_many_rules_wins():
    chance = random.Random(1)

    def path():
        return "/" + "".join(chance.choices("ab", k=chance.randrange(6)))

    for _ in range(100):
        rules = [(path(), chance.random() < 0.5) for _ in range(chance.randrange(30))]
        lines = "".join(f"{'Allow' if allow else 'Disallow'}: {start}\n" for start, allow in rules)
        robots = Robots(f"User-agent: *\n{lines}", None)
        for asked in (path() for _ in range(20)):
            matches = [(len(start), allow) for start, allow in rules if asked.startswith(start)]
            assert robots.allows(SITE + asked) == max(matches, default=(0, True))[1]
