from datetime import date

import pytest

from spongescrapy.job.schema import Job, Traps
from spongescrapy.web.rules import Rules
from spongescrapy.web.scope import Scope, same_domain
from spongescrapy.web.traps import MAX_SHAPES, UrlPatternBudget
from spongescrapy.web.urls import seed_url

SITE = "http://port.example"
FAR = date.today().year + 11


def rules(**keys):
    job = Job(**{"start_urls": [f"{SITE}/"], **keys})
    return Rules(job, Scope(job))


def assert_covers(scope, inside, outside):
    assert [url for url in f"{inside} {outside}".split() if scope.covers(seed_url(url))] == inside.split()


@pytest.mark.parametrize(
    ("keys", "inside", "outside"),
    [
        ({}, "https://port.example:81/x www.port.example", "a.port.example xport.example file:///docs/"),
        ({"scope": "domain"}, "port.example a.b.port.example", "xport.example port.example.org"),
        (
            {"scope": "prefix"},
            "https://port.example/docs/a port.example/%64ocs/",
            "port.example/docs-old/ port.example",
        ),
        ({"scope": "any"}, "other.example", "file:///docs/"),
        ({"allowed_domains": ["*.München.de", "[::1]"]}, "a.münchen.de münchen.de [::1]:81", "port.example"),
        (
            {"start_urls": ["file:///a/b"]},
            "file:///a/b file:///a/%62/c",
            "file:///a/bc file:///a/b/..%2Fc file://h/a/b",
        ),
    ],
)
def test_scopes(keys, inside, outside):
    assert_covers(Scope(Job(**{"start_urls": ["http://www.port.example/docs/index.html"], **keys})), inside, outside)


@pytest.mark.parametrize(
    ("directives", "inside", "outside"),
    [
        ("+port.example", "https://a.port.example:81/x", "xport.example"),
        ("+example", "a.example", "example.org"),
        ("+port.example/", "https://port.example/a", "a.port.example port.example:81"),
        ("+http://port.example/a/b", "port.example/A/c", "port.example/b"),
        ("+https://(example,port,)/ti", "port.example/tides", "port.example/t"),
        ("+127.0.0.2", "127.0.0.2 127.0.0.2:81", "127.0.0.20"),
        ("-port.example/staff/ +port.example", "port.example/a", "port.example/staff/a"),
        ("+file:/// +file://( + - +http://[", "", "file:///a port.example"),
    ],
)
def test_directives(directives, inside, outside):
    scope = Scope(Job())
    for directive in directives.split():
        scope.add(directive)
    assert_covers(scope, inside, outside)


@pytest.mark.parametrize("kind", ["host", "domain", "prefix"])
def test_rules_carry_a_scope_to_another_worker(kind):
    first, second = Scope(Job(scope=kind)), Scope(Job(scope=kind))
    shared = [first.rule_for(f"http://h{n}.example/") for n in range(0, 6000, 2)]
    assert all(map(second.add, shared))
    assert not any(map(second.add, shared))
    assert [n for n in range(6000) if second.covers(f"http://h{n}.example/a")] == list(range(0, 6000, 2))


def test_registrable_domains():
    assert same_domain("http://a.port.co.uk/", "https://b.port.co.uk/")
    assert same_domain("http://a.port.example/", "http://port.example/")
    assert not same_domain("http://port.co.uk/", "http://dock.co.uk/")
    assert not same_domain("http://ann.github.io/", "http://bob.github.io/")
    assert not same_domain("http://127.0.0.1/", "http://127.1.0.1/")


def test_verdicts_for_pages():
    judge = rules(include=["/keep/"], exclude=["private$"], max_depth=2)
    assert judge.for_page(f"{SITE}/keep/a", 2, None) is None
    assert judge.for_page(f"{SITE}/keep/a", 3, None).verdict == "too_deep"
    assert judge.for_page(f"{SITE}/keep/private", 1, None) == ("excluded", "it matches private$ in exclude")
    assert judge.for_page(f"{SITE}/other", 1, None).verdict == "excluded"
    assert judge.for_page("http://other.example/keep/", 1, None).verdict == "out_of_scope"


def test_assets_fed_urls_and_checks_may_leave_the_scope():
    judge = rules(include=["/keep/"], exclude=["private"], check_links={"ignore": ["slow"]})
    away = "http://other.example/"
    assert judge.for_asset(away, SITE) is judge.for_fed(f"{away}a/a/a/") is judge.for_check(away) is None
    assert judge.for_asset(f"{away}private", SITE).verdict == judge.for_fed(f"{away}private").verdict == "excluded"
    assert judge.for_check(f"{away}slow").verdict == "excluded"
    assert rules(check_links={"external": False}).for_check(away).verdict == "out_of_scope"


def test_schemes():
    judge = rules(start_urls=["file:///docs/"], scope="any", handlers={"s3": "some.Handler"})
    assert judge.for_page("file:///docs/a/a/a/b", 1, "file:///docs/") is judge.for_page("s3://b/k", 1, SITE) is None
    assert judge.for_page("file:///docs/a", 1, SITE).verdict == "out_of_scope"
    assert judge.for_asset("file:///docs/a", SITE).verdict == "out_of_scope"
    assert judge.for_fed("file:///other").verdict == judge.for_page("ftp://h/", 1, SITE).verdict == "out_of_scope"


def test_logout_links_are_refused_only_with_a_login():
    judge = rules(http={"login": {"url": f"{SITE}/login", "fields": {}}})
    logouts = ["logout", "users/sign_out", "?action=LogOff", "Special:UserLogout", "log-out.php", "logoutUser"]
    others = ["blog-outline", "catalogoffers", "design-outlet", "blog-out", "login"]
    assert [path for path in logouts + others if judge.for_page(f"{SITE}/{path}", 1, None)] == logouts
    assert judge.for_check(f"{SITE}/logout") == judge.for_asset(f"{SITE}/logout", SITE) is not None
    assert rules().for_page(f"{SITE}/logout", 1, None) is None


SIX = "/s?a=1&b=1&c=1&d=1&e=1&f=1"


@pytest.mark.parametrize(
    ("via", "path", "rule"),
    [
        ("/", "/a/a/a/", "max_repeats"),
        ("/", "/x/a/b/a/b/a/b/y", "max_repeats"),
        ("/", "".join(f"/{n}" for n in range(21)), "max_segments"),
        pytest.param("/", "/" + "x" * 8000, "max_url_length", id="long"),
        (f"/calendar/{FAR}/4", f"/calendar/{FAR}/5", "calendar_years"),
        (f"/c?year={FAR - 1}&month=12", f"/c?year={FAR}&month=1", "calendar_years"),
        (f"/c?m=12&y={FAR - 1}", f"/c?m=1&y={FAR}", "calendar_years"),
        (f"/rooms?date={FAR - 1}1231", f"/rooms?date={FAR}0101", "calendar_years"),
        (f"/rooms/{FAR}-01-01", f"/rooms/{FAR}-01-02", "calendar_years"),
        (f"/{FAR - 1}/12/", f"/{FAR}/01/", "calendar_years"),
        (f"/events/{FAR - 1}/12", f"/events/{FAR}/1", "calendar_years"),
        ("/calendar/1900/02", "/calendar/1900/01", "calendar_years"),
        ("/1400/01/", "/1399/12/", "calendar_years"),
        (SIX, f"{SIX}&g=1", "max_filters"),
        ("/s?" + "&".join(["page=2"] * 6), "/s?" + "&".join(["page=2"] * 7), "max_filters"),
        ("/in?next=/in" + "%3Fnext%3D/in" * 5, "/in?next=/in" + "%253Fnext%253D/in" * 6, "max_filters"),
    ],
)
def test_traps(via, path, rule):
    refusal = rules().for_page(SITE + path, 1, SITE + via)
    assert (refusal.verdict, refusal.detail.partition(":")[0]) == ("trap", f"traps.{rule}")
    assert rules(traps={rule: 0}).for_page(SITE + path, 1, SITE + via) is None


@pytest.mark.parametrize(
    ("via", "path"),
    [
        ("/", "/a/a/"),
        ("/", "/a/a/a"),
        ("/", "/a/x/a/y/a/?q=/b/b/b/b/"),
        ("/", "".join(f"/{n}" for n in range(20))),
        ("/", f"/calendar/{FAR}/05"),
        (f"/calendar/{FAR - 1}/11", f"/calendar/{FAR - 1}/12"),
        ("/list?page=2099", "/list?page=2100"),
        ("/calendar?page=2099", "/calendar?page=2100"),
        ("/calendar/event/209901", "/calendar/event/209902"),
        ("/product/209912", "/product/210001"),
        ("/product/2099-01", "/product/2100-01"),
        ("/item?id=20990101", "/item?id=20990102"),
        ("/thread/2099/10", "/thread/2099/11"),
        ("/events/2099", "/events/2100"),
        ("/map?x=5&y=2099", "/map?x=5&y=2100"),
        ("/diary/1660/01/", "/diary/1659/12/"),
        ("/history?year=1067", "/history?year=1066"),
        ("/plans?year=2099&page=1", "/plans?year=2099&page=2"),
        (SIX, f"{SIX}&page=2"),
        (SIX, f"{SIX}0"),
        ("/s", f"{SIX}&g=1&h=1"),
        ("/s?q=1", "/compare?" + "&".join(f"id={n}" for n in range(12))),
    ],
)
def test_ordinary_links_are_no_traps(via, path):
    assert rules().for_page(SITE + path, 1, SITE + via) is None


def test_crowds_go_later_and_leave_the_rest_alone():
    crowds = UrlPatternBudget(Traps(crowd=10))
    ranks = [crowds.rank(f"{SITE}/day/{n}") for n in range(41)]
    assert ranks == [0] * 10 + [1] * 10 + [2] * 20 + [3]
    assert crowds.rank(f"{SITE}/about") == crowds.rank("http://other.example/day/1") == 0
    assert UrlPatternBudget(Traps(crowd=0)).rank(f"{SITE}/day/1") == 0


def test_a_crowd_is_remembered_among_many_shapes():
    crowds = UrlPatternBudget(Traps(crowd=2))
    for n in range(4):
        crowds.rank(f"{SITE}/s?colour=red&f{n}=1")
    for n in range(MAX_SHAPES + 1):
        crowds.rank(f"http://h{n}.example/")
    assert crowds.rank(f"{SITE}/s?colour=blue") == 2
