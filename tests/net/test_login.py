import asyncio
import itertools
from urllib.parse import parse_qsl

import pytest

from spongescrapy.net.forms import login_form
from spongescrapy.net.login import LoginError
from spongescrapy.web.document import Document
from spongescrapy.web.exchange import FetchError
from tests.net.rig import Rig
from tests.support.site import Answer, html, moved

FIELDS = "<input name=user><input type=password name=password>"


class Club:
    """Pages behind a form with a one-time token. A session lasts for `visits` pages."""

    def __init__(self, site, visits=1000, turn_away=None, refuse=None):
        self.tokens, self.sessions, self.numbers, self.visits = set(), {}, itertools.count(), visits
        self.turn_away = turn_away or (lambda club: moved("/login?next=/page"))
        self.refuse, self.password, self.extra = refuse or Club.form, "right", ""
        self.site = site({"/login": self.login, "/admin": lambda asked: self.turn_away(self), "*": self.guarded})

    def form(self):
        self.tokens.add(token := f"t{next(self.numbers)}")
        search = "<form action=/search><input name=q></form>"
        return html(
            title="Sign in", text=f"{search}<form action=/login><input type=hidden name=token value={token}>{FIELDS}"
        )

    def login(self, asked):
        posted = dict(parse_qsl(asked.body.decode()))
        if asked.method == "GET":
            return self.form()
        if posted["token"] not in self.tokens or posted["password"] != self.password:
            return self.refuse(self)
        self.tokens.remove(posted["token"])
        self.sessions[cookie := f"id={next(self.numbers)}"] = self.visits + 1
        return moved("/", 303, {"Set-Cookie": cookie})

    def guarded(self, asked):
        if asked.path.startswith("/login?"):
            return self.form()
        if asked.path == "/expired":
            return moved("/login")
        if self.sessions.get(asked.headers["Cookie"], 0) <= 0:
            return self.turn_away(self)
        self.sessions[asked.headers["Cookie"]] -= 1
        return html(title=asked.path, text=self.extra)

    def rig(self, password="right"):
        login = {"url": self.site.url("/login"), "fields": {"user": "ann", "password": password}}
        return Rig(start_urls=[self.site.url()], http={"login": login})

    @property
    def posts(self):
        return sum(asked.method == "POST" for asked in self.site.log)


def together(rig, urls):
    async def gather():
        return await asyncio.gather(*map(rig.get, urls), return_exceptions=True)

    return rig.run(gather())


WAYS_TO_TURN_AWAY = {
    "redirect": None,
    "form": Club.form,
    "form with 403": lambda club: Answer(club.form().body, 403),
    "redirect by way of another page": lambda club: moved("/expired"),
    "bare 401": lambda club: Answer(status=401),
    "refresh": lambda club: html(head='<meta http-equiv=refresh content="0; url=/login">'),
    "script": lambda club: html(text="<script>window.location.href = '/login/'</script>"),
}


@pytest.mark.parametrize("way", WAYS_TO_TURN_AWAY)
def test_one_login_serves_all_waiting_requests_each_time_the_session_ends(site, way):
    club = Club(site, visits=10, turn_away=WAYS_TO_TURN_AWAY[way])
    responses = together(club.rig(), [club.site.url(f"/{number}") for number in range(25)])
    assert all(b"<title>/%d<" % number in response.body for number, response in enumerate(responses))
    assert all(response.meta["exchange"].payload == response.body for response in responses)
    assert [asked.path for asked in club.site.log[:2]] == ["/login", "/login"]
    assert club.posts == 3


def test_a_session_that_lasts_one_page_still_gives_every_page(site):
    club = Club(site, visits=1)
    responses = together(club.rig(), [club.site.url(f"/{number}") for number in range(8)])
    assert [response.status for response in responses] == [200] * 8


@pytest.mark.parametrize(
    "refuse",
    [None, lambda club: Answer(status=401), lambda club: moved("/login?error"), lambda club: html(text="Wrong")],
    ids=["form", "status", "redirect", "only words"],
)
def test_three_refusals_fail_every_request(site, refuse):
    club = Club(site, refuse=refuse)
    errors = together(club.rig("hush"), [club.site.url(f"/{number}") for number in range(5)])
    assert {type(error) for error in errors} == {LoginError}
    assert "refused 3 times" in str(errors[0])
    assert "hush" not in str(errors[0])
    assert club.posts == 3


def test_a_refusal_that_sets_a_cookie_is_found_out_too(site):
    club = Club(site, refuse=lambda club: html(text="Wrong", headers={"Set-Cookie": f"try={next(club.numbers)}"}))
    errors = together(club.rig("wrong"), [club.site.url(f"/{number}") for number in range(20)])
    assert sum(isinstance(error, LoginError) for error in errors) == 18
    assert club.posts == 4


def test_a_password_that_changes_during_the_crawl_fails_it(site):
    club = Club(site, visits=1)
    club.site.pages["/change"] = lambda asked: setattr(club, "password", "new") or html()
    with pytest.raises(LoginError):
        club.rig().fetch_all(*map(club.site.url, ["/1", "/change", "/2"]))


@pytest.mark.parametrize("way", ["redirect", "form"])
def test_a_page_that_this_user_may_not_see_costs_only_itself(site, way):
    club = Club(site, turn_away=WAYS_TO_TURN_AWAY[way])
    *refused, fine = together(club.rig(), [club.site.url("/admin")] * 4 + [club.site.url("/1")])
    assert [error.kind for error in refused] == ["login required"] * 4
    assert fine.status == 200


@pytest.mark.parametrize(("headers", "posts"), [({}, 5), ({"WWW-Authenticate": "Basic realm=x"}, 1)])
def test_a_401_that_no_login_mends_is_the_answer(site, headers, posts):
    club = Club(site, turn_away=lambda club: Answer(status=401, headers=headers))
    responses = club.rig().fetch_all(*[club.site.url("/admin")] * 4, club.site.url("/1"))
    assert ([response.status for response in responses], club.posts) == ([401] * 4 + [200], posts)


@pytest.mark.parametrize("target", ["/1", "/admin"], ids=["another page", "itself"])
def test_a_redirect_that_does_not_end_at_the_login_is_the_answer(site, target):
    club = Club(site, turn_away=lambda club: moved(target))
    assert (club.rig().fetch(club.site.url("/admin")).status, club.posts) == (302, 1)


def test_probes_cause_no_login_loop(site):
    club = Club(site)
    rig = club.rig()

    async def probe():
        paths = ["/robots.txt", "/login?next=/page", "/admin", "/admin", "/admin"]
        return [((await rig.get(club.site.url(path), is_page=False)).status, club.posts) for path in paths]

    assert rig.run(probe()) == [(302, 0), (200, 0), (302, 1), (302, 1), (302, 1)]


def test_other_forms_with_a_password_are_content(site):
    club = Club(site)
    club.extra = f"<form action=/sign-up>{FIELDS}</form><form><input type=password name=old></form>"
    club.rig().fetch_all(club.site.url("/1"), club.site.url("/2"))
    assert club.posts == 1


def test_a_login_box_on_every_page_is_learned_once(site):
    club = Club(site)
    club.extra = f"<form action=/login>{FIELDS}</form>"
    responses = club.rig().fetch_all(*(club.site.url(f"/{number}") for number in range(5)))
    assert [response.status for response in responses] == [200] * 5
    assert club.posts == 2


def test_a_login_page_in_trouble_is_no_refusal(site):
    club = Club(site)
    club.site.pages["/login"] = Answer(status=503)
    errors = together(club.rig(), [club.site.url()] * 4)
    assert [(type(error), error.kind, error.retry) for error in errors] == [(FetchError, "login unavailable", True)] * 4


def test_the_password_goes_to_no_other_host(site):
    club, other = Club(site), site({"*": html(text=f"<form>{FIELDS}</form>")})
    for page in (html(text=f"<form action={other.url()}>{FIELDS}</form>"), moved(other.url())):
        club.site.pages["/login"] = page
        with pytest.raises(LoginError, match=other.origin):
            club.rig().fetch(club.site.url())
    club.site.pages["/login"] = lambda asked: moved(other.url(), 307) if asked.body else club.form()
    with pytest.raises(LoginError):
        club.rig().fetch(club.site.url())
    assert other.log == []


def test_a_form_is_posted_as_a_browser_would():
    page = """<form action=/new><input name=user><input name=mail><input type=password name=password></form>
        <form action="in?x=1" id=f><input name=user><input type=password name=password>
        <input type=hidden name=token value="a&amp;b"><input type=hidden name=off value=1 disabled>
        <input type=checkbox name=stay checked form=f><button name=go value=yes>Go</button><button name=no></button>
        </form><input type=hidden name=outside value=1 form=f>"""
    document = Document("http://site.test/a/b", page.encode(), {"content-type": "text/html; charset=latin1"})
    form = login_form(document, ["user", "password"])
    assert form.action == "http://site.test/a/in?x=1"
    assert form.body({"user": "é", "password": "p w"}) == b"token=a%26b&go=yes&stay=on&outside=1&user=%E9&password=p+w"


def test_a_form_that_opens_inside_a_table():
    page = f"<table><form action=/in><tr><td><input type=hidden name=token value=1>{FIELDS}</td></tr></form></table>"
    form = login_form(Document("http://site.test/", page.encode(), {"content-type": "text/html"}), ["user"])
    assert form.body({"user": "ann"}) == b"token=1&password=&user=ann"


@pytest.mark.parametrize("charset", ["windows-874", "x-user-defined", "utf-16", "x-mac-cyrillic"])
def test_a_form_in_an_encoding_that_python_knows_by_another_name_or_not_at_all(charset):
    page = f"<form>{FIELDS}".encode("utf-16" if charset == "utf-16" else "ascii")
    document = Document("http://site.test/", page, {"content-type": f"text/html; charset={charset}"})
    form = login_form(document, ["user"])
    assert form.body({"user": "ann"}) == b"password=&user=ann"
