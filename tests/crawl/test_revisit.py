"""Runs that ask only for what is due, on a clock that the tests move."""

import random
import time
from collections import Counter
from types import SimpleNamespace

import pytest

from spongescrapy.crawl.processing.parser import timestamp
from spongescrapy.crawl.revisit.policy import DAY
from spongescrapy.errors import UsageError
from spongescrapy.frontier.model import DueGroup
from spongescrapy.frontier.sqlite import SqliteFrontier
from spongescrapy.job.schema import Job
from spongescrapy.queries.why import explain
from tests.crawl.rig import ORIGIN
from tests.support.site import Answer, document, html, moved

OLD = "2020-03-01T08:00:00Z"
RARELY = {"min_interval": 20 * DAY}
ALWAYS_ASKED = {"/", "/robots.txt", "/sitemap.xml"}


@pytest.fixture(autouse=True)
def wait(monkeypatch):
    """`wait(seconds)` moves the wall clock on. It starts at 06:00."""
    real = time.time
    ahead = [DAY - real() % DAY + DAY / 4]
    monkeypatch.setattr(time, "time", lambda: real() + sum(ahead))
    return ahead.append


def every_run(*patterns):
    return RARELY | {"rules": [{"urls": list(patterns), "interval": 0}]}


def page(name, *links, edition=0):
    return html(*links, title=name, text=f"The words of the page {name}, which are its own, in edition {edition}.")


def sitemap(dates, root="urlset", entry="url"):
    entries = (f"<{entry}><loc>{ORIGIN}{path}</loc><lastmod>{at}</lastmod></{entry}>" for path, at in dates.items())
    return document(f"<{root}>{''.join(entries)}</{root}>", "text/xml")


def feed(dates):
    entries = (f'<entry><link href="{path}"/><updated>{at}</updated></entry>' for path, at in dates.items())
    return document(f"<feed>{''.join(entries)}</feed>", "application/atom+xml")


def dated_site(size):
    dates = {f"/p{n}": OLD for n in range(size)}
    return {path: page(path) for path in dates} | {"/": page("home"), "/sitemap.xml": sitemap(dates)}, dates


def feed_job(crawl, pages, revisit=RARELY, job=None, **recrawl):
    made = crawl(pages, recrawl={"revisit": revisit, "emit": "changes", **recrawl}, **job or {})
    made.run()
    return made


def asked(job):
    return job.asked.keys() - ALWAYS_ASKED


def why(job, path):
    view = SimpleNamespace(
        frontier=job.frontier, job=lambda: Job.model_validate(job.job), latest_run=lambda: job.frontier.status().run
    )
    return explain(view, ORIGIN + path)


@pytest.mark.parametrize("orphans", ["visit", "gone"])
@pytest.mark.parametrize("kills", [(), (1, 2, 1, 3, 2, 4)])
def test_a_sitemap_says_what_is_due(crawl, monkeypatch, orphans, kills):
    pages, dates = dated_site(40)
    job = feed_job(crawl, pages, orphans=orphans, job={"keep_runs": 1})
    pages |= {"/p1": page("/p1", "/deep", edition=1), "/deep": page("deep"), "/new": page("new")}
    del pages["/p2"], dates["/p2"]
    pages["/sitemap.xml"] = sitemap(dates | {"/p1": "2020-03-02", "/new": OLD, "/p3": "2019-01-01"})
    monkeypatch.setattr(job.frontier, "history", None)  # Nothing may scan it.
    assert job.run(kill_after=kills) == {"/p1": "changed", "/deep": "new", "/new": "new", "/p2": "gone"}
    assert asked(job) - {"/p2"} == {"/p1", "/deep", "/new"}
    assert job.summary["not_due"] == 38
    assert (job.run(), asked(job), job.summary["not_due"]) == ({}, set(), 41)


def test_why_gives_the_last_check_the_due_time_and_the_reason(crawl):
    pages, _ = dated_site(2)
    pages |= {"/": page("home", "/hub"), "/hub": page("hub", "/leaf"), "/leaf": page("leaf")}
    job = feed_job(crawl, pages, {})
    job.run()
    dated, leaf = why(job, "/p1"), why(job, "/leaf")
    assert (dated["verdict"], dated["reason"], leaf["reason"]) == ("not_due", "max_interval", "estimate")
    assert dated["checked_at"] <= timestamp() < leaf["due_at"] < dated["due_at"]
    assert all(part in dated["detail"] for part in (dated["checked_at"], dated["due_at"], "sitemap"))
    assert leaf["path"] == [f"{ORIGIN}/", f"{ORIGIN}/hub", f"{ORIGIN}/leaf"]
    assert why(job, "/other")["verdict"] == "never_seen"


def test_an_index_spares_its_unchanged_sitemaps(crawl, wait):
    pages = {f"/{name}": page(name) for name in ("a", "b", "c", "d", "")}
    pages |= {"/1.xml": sitemap({"/a": OLD}), "/2.xml": sitemap({"/b": OLD, "/c": OLD}), "/3.xml": sitemap({"/d": OLD})}
    children = {"/1.xml": OLD, "/2.xml": OLD, "/3.xml": OLD}
    pages["/sitemap.xml"] = sitemap(children, "sitemapindex", "sitemap")
    job = feed_job(crawl, pages, {}, orphans="gone")
    assert (job.run(), asked(job)) == ({}, set())
    assert "index" in why(job, "/1.xml")["detail"]

    # /c moves to another sitemap, and the one with /d is dropped.
    pages |= {"/2.xml": sitemap({"/b": "2021"}), "/4.xml": sitemap({"/c": OLD}), "/b": page("b", edition=1)}
    pages["/sitemap.xml"] = sitemap({"/1.xml": OLD, "/2.xml": "2021", "/4.xml": OLD}, "sitemapindex", "sitemap")
    assert (job.run(), asked(job)) == ({"/b": "changed", "/d": "gone"}, {"/2.xml", "/4.xml", "/b"})
    wait(7 * DAY + 60)
    assert job.run() == {}
    assert "/1.xml" in asked(job)


@pytest.mark.parametrize("broken", [Answer(status=503), document(f"<urlset><url><loc>{ORIGIN}/p0</loc>", "text/xml")])
def test_a_broken_sitemap_unlists_nothing(crawl, broken):
    pages, _ = dated_site(5)
    job = feed_job(crawl, pages, every_run("p4"), orphans="gone")
    pages["/sitemap.xml"] = broken
    assert (job.run(), asked(job)) == ({}, {"/p4"})


def test_a_date_with_no_time_gets_a_second_look_when_its_day_is_over(crawl, wait):
    pages = {"/": page("home"), "/a": page("a"), "/sitemap.xml": sitemap({"/a": timestamp()[:10]})}
    job = feed_job(crawl, pages, {})
    pages["/a"] = page("a", edition=1)
    wait(DAY)
    assert job.run() == {"/a": "changed"}
    pages["/a"] = page("a", edition=2)  # At 06:00 UTC, it is still that day in California.
    wait(DAY)
    assert job.run() == {"/a": "changed"}
    wait(DAY)
    assert (job.run(), asked(job)) == ({}, set())


def test_a_date_for_a_url_that_redirects_makes_its_target_due(crawl):
    pages = {"/": page("home"), "/a": moved("/b", 301), "/b": page("b"), "/sitemap.xml": sitemap({"/a": OLD})}
    job = feed_job(crawl, pages)
    pages |= {"/b": page("b", edition=1), "/sitemap.xml": sitemap({"/a": "2021"})}
    assert job.run() == {"/b": "changed"}


def test_a_newer_feed_entry_makes_its_page_due(crawl):
    pages = {"/": page("home", "/feed", "/a", "/b"), "/a": page("a"), "/b": page("b")}
    pages["/feed"] = feed({"/a": OLD, "/b": OLD})
    job = feed_job(crawl, pages, every_run("/feed"))
    pages |= {"/a": page("a", edition=1), "/feed": feed({"/a": "2021-01-01"})}
    assert (job.run()["/a"], asked(job)) == ("changed", {"/feed", "/a"})


def test_a_host_that_stamps_every_page_loses_trust(crawl, wait):
    pages, dates = dated_site(30)
    job, requests = feed_job(crawl, pages), []
    for _ in range(3):
        wait(DAY)
        pages["/sitemap.xml"] = sitemap(dict.fromkeys(dates, timestamp()))
        job.run()
        requests.append(len(asked(job)))
    assert requests == [30, 0, 0]
    assert "untrue" in why(job, "/p1")["detail"]


def test_a_day_that_has_begun_only_in_the_east_gets_a_second_look(crawl, wait):
    wait(DAY / 2)
    pages = {"/": page("home"), "/a": page("a"), "/sitemap.xml": sitemap({"/a": timestamp(time.time() + DAY)[:10]})}
    job = feed_job(crawl, pages, {})
    pages["/a"] = page("a", edition=1)
    wait(2 * DAY)
    assert job.run() == {"/a": "changed"}


def test_a_deploy_that_touches_every_file_does_not_hide_the_next_edit(crawl):
    pages, dates = dated_site(30)
    job, dates = feed_job(crawl, pages), dict.fromkeys(dates, "2021")
    pages["/sitemap.xml"] = sitemap(dates)
    assert (job.run(), job.run()) == ({}, {})
    assert "untrue" in why(job, "/p1")["detail"]
    pages |= {"/p1": page("/p1", edition=1), "/sitemap.xml": sitemap(dates | {"/p1": "2022"})}
    assert (job.run(), asked(job)) == ({"/p1": "changed"}, {"/p1"})


@pytest.mark.parametrize("is_true", [True, False])
def test_a_feed_is_judged_apart_from_a_sitemap_that_stamps_every_page(crawl, wait, is_true):
    pages, dates = dated_site(30)
    entries = {f"/p{n}": OLD for n in range(6)}
    pages["/feed"] = feed(entries)
    job = feed_job(crawl, pages, job={"start_urls": [f"{ORIGIN}/", f"{ORIGIN}/feed"]})
    for edition in (1, 2):
        wait(DAY)
        entries |= dict.fromkeys(["/p1"] if is_true else entries, timestamp())
        pages |= {"/p1": page("/p1", edition=edition), "/feed": feed(entries)}
        pages["/sitemap.xml"] = sitemap(dict.fromkeys(dates, timestamp()))
        job.run()
    assert asked(job) == ({"/feed", "/p1"} if is_true else {"/feed"})


@pytest.mark.parametrize("full", [False, True])
def test_a_feed_entry_that_is_published_after_its_date_is_news(crawl, full):
    pages = {"/": page("home", "/a"), "/a": page("a"), "/b": page("b"), "/feed": feed({"/b": OLD})}
    job = feed_job(crawl, pages, job={"start_urls": [f"{ORIGIN}/", f"{ORIGIN}/feed"]})
    job.run(full=full)
    pages |= {"/a": page("a", edition=1), "/feed": feed({"/a": "2021", "/b": OLD, "/c": "2021"}), "/c": page("c")}
    pages["/"] = page("home", "/a", "/c")
    assert job.run()["/a"] == "changed"
    assert (job.run(), asked(job)) == ({}, {"/feed"})


@pytest.mark.parametrize("orphans", ["visit", "gone"])
def test_a_listed_page_that_is_missing_is_asked_for_in_three_more_runs(crawl, orphans):
    pages, dates = dated_site(3)
    job = feed_job(crawl, pages, orphans=orphans)
    pages["/sitemap.xml"] = sitemap(dates | dict.fromkeys(["/p1", "/p2", "/late", "/never"], "2021"))
    del pages["/p1"], pages["/p2"]
    assert (job.run(), job.run()) == ({"/p1": "gone", "/p2": "gone"}, {})
    pages |= {"/p1": page("/p1"), "/late": page("late")}
    assert job.run() == {"/p1": "new", "/late": "new"}
    assert (job.run(), asked(job)) == ({}, {"/p2", "/never"})
    assert (job.run(), asked(job)) == ({}, set())


def test_why_does_not_deny_a_link_or_a_listing_that_the_run_did_not_read(crawl):
    pages = {"/": page("home", "/hub"), "/hub": page("hub", "/dead"), "/sitemap.xml": sitemap({"/never": OLD})}
    job = feed_job(crawl, pages)
    for _ in range(4):
        job.run()
    assert "not due may" in why(job, "/dead")["detail"]
    assert f"{ORIGIN}/sitemap.xml lists it" in why(job, "/never")["detail"]


def test_a_sample_shows_up_dates_that_never_move(crawl, wait):
    pages, dates = dated_site(400)
    job = feed_job(crawl, pages, {"max_interval": 300 * DAY})
    wait(10 * DAY)
    job.run()
    assert job.summary["revisits"] == {"sample": 2}
    pages |= {path: page(path, edition=1) for path in dates}
    wait(10 * DAY)
    assert Counter(job.run().values()) == {"changed": 400}


@pytest.mark.parametrize(("size", "budget", "runs"), [(50, None, 4), (200, 5, 2)])
def test_a_sample_of_less_than_a_page_adds_up(crawl, wait, size, budget, runs):
    pages, dates = dated_site(size)
    job, found = feed_job(crawl, pages, {"max_interval": 300 * DAY, "budget": budget}), []
    pages |= {path: page(path, edition=1) for path in dates}
    for _ in range(2 * runs):
        wait(DAY)
        found.append(len(job.run()))
    assert found[:-1] == [0] * (runs - 1) + [1] + [0] * (runs - 1)
    assert found[-1] > 1  # The second miss has cost the host its trust.


@pytest.mark.parametrize("is_named", [False, True])
def test_the_sitemap_of_a_host_with_no_seed_and_nothing_due_is_read(crawl, is_named):
    def listing(date):
        return document(f"<urlset><url><loc>{docs}/a</loc><lastmod>{date}</lastmod></url></urlset>", "text/xml")

    docs = "http://docs.site.test"
    pages = {"/": page("home", f"{docs}/a"), f"{docs}/a": page("a"), f"{docs}/sitemap.xml": listing(OLD)}
    pages[f"{docs}/robots.txt"] = document(f"Sitemap: {docs}/sitemap.xml" * is_named)
    job = feed_job(crawl, pages, job={"scope": "domain"})
    pages[f"{docs}/sitemap.xml"] = Answer(status=500)
    job.run()
    pages |= {f"{docs}/a": page("a", edition=1), f"{docs}/sitemap.xml": listing("2021")}
    assert job.run() == {f"{docs}/a": "changed"}
    job.job["scope"] = "host"
    assert (job.run(), asked(job)) == ({f"{docs}/a": "gone"}, set())


@pytest.mark.parametrize("is_named", [False, True])
def test_a_sitemap_that_has_gone_stops_sparing_its_pages(crawl, wait, is_named):
    pages, dates = dated_site(3)
    pages["/robots.txt"] = document(f"Sitemap: {ORIGIN}/sitemap.xml" * is_named)
    job = feed_job(crawl, pages, {"max_interval": 300 * DAY}, orphans="gone")
    pages |= {"/sitemap.xml": Answer(status=404), "/p1": page("/p1", edition=1)}
    wait(14 * DAY)
    assert job.run() == {"/p1": "changed"}
    pages["/sitemap.xml"] = sitemap(dates)
    wait(20 * DAY)
    assert (job.run(), asked(job)) == ({}, set())


@pytest.mark.parametrize("revisit", [{"rules": [{"urls": "/p", "interval": DAY}]}, {"max_interval": DAY}])
def test_a_daily_interval_misses_no_daily_run(crawl, wait, revisit):
    job = feed_job(crawl, dated_site(20)[0], revisit)
    for _ in range(2):
        wait(DAY - 3600)
        assert (job.run(), len(asked(job))) == ({}, 20)
    wait(DAY / 2)
    assert (job.run(), asked(job)) == ({}, set())


@pytest.mark.parametrize(("budget", "hubs", "change"), [(None, {"/2", "/3"}, "gone"), (1, set(), None)])
def test_a_link_that_moves_to_a_page_that_is_not_due_makes_no_orphan(crawl, wait, budget, hubs, change):
    pages = {"/": page("home", "/story", "/2"), "/2": page(2, "/3"), "/3": page(3, "/old"), "*": page}
    job = feed_job(crawl, pages, {"rules": [{"urls": "/story", "interval": 0}], "budget": budget}, orphans="gone")
    pages |= {"/": page("home", "/2"), "/2": page(2, "/story", "/3")}
    wait(2 * 3600)
    assert (job.run().get("/story"), asked(job)) == (None, {"/story"} | hubs)
    pages["/2"] = page(2, "/3")
    wait(30 * DAY)
    assert job.run().get("/story") == change


def test_a_limit_makes_no_orphan_of_a_page_behind_the_queue(crawl):
    pages = {"/": page("home", "/due"), "/due": page("due"), "/new": page("new", "/due")}
    job = feed_job(crawl, pages, every_run("/due"), orphans="gone")
    pages["/"] = page("home", "/new")
    job.job["max_pages"] = 1
    job.run()
    job.job["max_pages"] = 5
    assert job.run(carry_on=True) == {"/new": "new"}


def test_a_page_that_was_not_due_at_a_limit_can_go_once_the_run_continues(crawl, wait):
    pages = {"/": page("home", "/a"), "/a": page("a"), "/new": page("new")}
    job = feed_job(crawl, pages, emit="all")
    pages["/"] = page("home", "/a", "/new")
    del pages["/a"]
    job.job["max_pages"] = 1
    assert job.run()["/a"] == "unchanged"
    job.job["max_pages"] = 5
    wait(30 * DAY)
    assert job.run(carry_on=True) == {"/new": "new", "/a": "gone"}


def test_a_release_that_reads_differently_makes_pages_due(crawl, monkeypatch):
    job = feed_job(crawl, dated_site(3)[0])
    monkeypatch.setattr("spongescrapy.crawl.processing.parser._READING_VERSION", -1)
    job.run()
    assert job.summary["revisits"] == {"job": 3}


def test_the_budget_does_not_make_an_audit_pass_a_failing_page(crawl):
    pages = {"/": page("home", "/a"), "/a": page("a")}
    job = feed_job(crawl, pages, every_run("/a"), job={"check_links": True})
    pages["/a"] = Answer(status=500)
    for budget in (1, 0):
        job.run(revisit=every_run("/a") | {"budget": budget}, code=None)
        assert "broken_link" in [record["type"] for record in job.records]


def test_rates_are_learnt_for_pages_and_passed_on_in_their_sections(crawl, wait):
    paths = [f"/{section}/{n}" for section in ("news", "docs") for n in range(8)]
    pages = {path: page(path) for path in paths} | {"/": page("home", *paths)}
    job, checks = feed_job(crawl, pages, {}), Counter()
    for day in range(1, 31):
        wait(DAY)
        pages |= {path: page(path, edition=day) for path in paths[:8]}
        job.run()
        checks.update(path.split("/")[1] for path in asked(job))
    assert checks["news"] > 2.5 * checks["docs"] > 0
    pages |= {"/news/x": page("x"), "/docs/y": page("y"), "/": page("home", *paths, "/news/x", "/docs/y")}
    job.run()
    wait(DAY)
    job.run()
    assert asked(job) & {"/news/x", "/docs/y"} == {"/news/x"}


def test_a_hub_that_leads_to_new_pages_goes_before_a_page_that_only_changes(crawl, wait):
    pages = {"/": page("home", "/clock", "/hub"), "/hub": page("hub"), "/clock": page("clock"), "*": page}
    job, checks = feed_job(crawl, pages, {"budget": 1, "rules": [{"urls": "story", "interval": 1e9}]}), Counter()
    for day in range(1, 21):
        wait(DAY)
        pages |= {"/hub": page("hub", *(f"/story{n}" for n in range(day))), "/clock": page("clock", edition=day)}
        job.run()
        checks.update(asked(job))
    assert checks["/hub"] > 2 * checks["/clock"]


def test_links_among_listed_pages_make_no_hubs(crawl, wait):
    pages, dates = dated_site(20)
    pages |= {path: page(path, *(f"https://site.test{other}" for other in dates)) for path in dates}
    job = feed_job(crawl, pages, {})
    wait(4 * DAY)
    assert (job.run(), asked(job)) == ({}, set())


def test_the_budget_holds_over_kills_and_spares_seeds_and_new_urls(crawl, wait):
    pages, dates = dated_site(12)
    job = feed_job(crawl, pages, {"budget": 5})
    wait(31 * DAY)
    pages |= {"/new": page("new"), "/p7": page("/p7", edition=1)}
    pages["/sitemap.xml"] = sitemap(dates | {"/new": OLD, "/p7": timestamp()})
    assert job.run(kill_after=(4, 2, 2)) == {"/new": "new", "/p7": "changed"}
    seen = asked(job) - {"/new"}
    assert (len(seen), job.summary["over_budget"], job.summary["not_due"]) == (5, 7, 7)
    assert "budget" in why(job, min(dates.keys() - seen))["detail"]
    for count in (5, 2, 0):
        job.run()
        assert len(asked(job) - seen) == len(asked(job)) == count
        seen |= asked(job)


def test_a_page_that_keeps_failing_does_not_use_up_the_budget(crawl, wait):
    pages = {"/": page("home", "/a", "/b"), "/a": page("a"), "/b": page("b")}
    job, checks = feed_job(crawl, pages, {"budget": 1}), Counter()
    pages["/a"] = Answer(status=403)
    for _ in range(8):
        wait(31 * DAY)
        job.run()
        checks.update(asked(job))
    assert checks["/b"] >= 4


def test_a_full_run_ignores_it_all(crawl):
    job = feed_job(crawl, dated_site(5)[0], RARELY | {"budget": 0})
    assert (len(job.run(full=True)), len(asked(job)), job.summary["not_due"]) == (6, 5, 0)
    assert (job.run(), asked(job)) == ({}, set())


def test_with_emit_all_the_records_keep_the_time_of_their_check(crawl, wait):
    job = feed_job(crawl, dated_site(9)[0], emit="all")
    before = job.indexed("fetched_at")
    wait(DAY)
    assert job.run(kill_after=(5, 5, 5)) == dict.fromkeys(before, "unchanged")
    assert len(job.records) == 10
    assert [path for path, at in job.indexed("fetched_at").items() if at != before[path]] == ["/"]


@pytest.mark.parametrize(("orphans", "change"), [("visit", "changed"), ("skip", None), ("gone", "gone")])
def test_a_page_is_an_orphan_only_once_it_is_due(crawl, orphans, change):
    pages = {"/": page("home", "/hub", "/quiet"), "/hub": page("hub", "/", "/due", "/due2", "/rest")}
    pages |= {"/quiet": page("quiet", "/due2"), "/due": page("due"), "/due2": page("due2"), "/rest": page("rest")}
    job = feed_job(crawl, pages, every_run("/hub", "/due"), orphans=orphans)
    pages |= {"/hub": page("hub", "/"), "/due": page("due", edition=1), "/due2": page("due2", edition=1)}
    changes = job.run()
    assert (changes.get("/due"), changes["/due2"], changes.get("/rest")) == (change, "changed", None)


def test_a_long_chain_of_due_pages_takes_few_rounds(crawl, monkeypatch):
    pages = {"/": page("home", "/0")} | {f"/{n}": page(n, f"/{min(n + 1, 39)}") for n in range(40)}
    job, reads = feed_job(crawl, pages, every_run("."), orphans="gone"), []
    due_keys = job.frontier.due_keys
    monkeypatch.setattr(job.frontier, "due_keys", lambda *args: reads.append(args[0]) or due_keys(*args))
    assert (job.run(), len(asked(job))) == ({}, 40)
    assert reads.count(DueGroup.PAGES) <= 10


def test_a_url_that_failed_is_not_hidden_behind_its_hub(crawl):
    pages = {"/": page("home", "/hub"), "/hub": page("hub", "/late", "/dead"), "/late": Answer(status=500)}
    job = feed_job(crawl, pages)
    assert (job.run(), asked(job)) == ({}, {"/late"})
    pages["/late"] = page("late")
    assert job.run() == {"/late": "new"}


def test_a_rule_for_every_run_sees_a_gone_page_come_back(crawl):
    pages = {"/": page("home", "/hub"), "/hub": page("hub", "/prices"), "/prices": page("prices")}
    job = feed_job(crawl, pages, every_run("/prices"))
    del pages["/prices"]
    assert (job.run(), job.run()) == ({"/prices": "gone"}, {})
    pages["/prices"] = page("prices")
    assert job.run() == {"/prices": "new"}


def test_a_wall_in_place_of_due_pages_changes_nothing(crawl):
    subjects = ("apples pears plums cherries", "hammers nails saws chisels", "violins cellos flutes horns")
    pages = {f"/due{n}": html(title=words[:6], text=f"All about {words}.") for n, words in enumerate(subjects)}
    pages["/"] = page("home", *pages)
    job = feed_job(crawl, pages, every_run("/due"))
    job.pages = {"/": pages["/"], "*": html(title="Just a moment", text="Checking your browser before you go on.")}
    assert (job.run(), job.summary["doubted"]) == ({}, 3)


def test_a_hub_outside_accept_is_revisited(crawl, wait):
    pages = {"/": page("home", "/hub"), "/hub": page("hub", "/a"), "/a": document("A"), "/b": document("B")}
    job = feed_job(crawl, pages, job={"accept": ["text/plain"]})
    pages["/hub"] = page("hub", "/a", "/b")
    assert (job.run(), asked(job)) == ({}, set())
    wait(30 * DAY)
    assert job.run() == {"/b": "new"}


def test_limited_runs_get_through_the_site(crawl):
    pages = {"/": page("home", "/0")} | {f"/{n}": page(n, f"/{n + 1}") for n in range(6)}
    job = feed_job(crawl, pages, job={"max_pages": 3})
    assert [sorted(job.run()) for _ in range(2)] == [["/2", "/3"], ["/4", "/5"]]


def test_an_edit_of_the_job_takes_effect_behind_pages_that_are_not_due(crawl):
    pages = {"/": page("home", "/hub"), "/hub": page("hub", "/a", "/b"), "/a": page("a"), "/b": page("b")}
    job = feed_job(crawl, pages, job={"exclude": ["/a$"]})
    job.job["exclude"] = ["/b$"]
    assert (job.run(), asked(job)) == ({"/a": "new", "/b": "gone"}, {"/a"})
    assert (job.run(revisit=every_run("/a")), asked(job)) == ({}, {"/a"})
    job.job["extractors"] = ["text"]
    assert job.run().keys() == {"/", "/hub", "/a"}


def test_a_shorter_path_brings_pages_within_max_depth(crawl):
    pages = {"/": page("home", "/a"), "/a": page("a", "/b"), "/b": page("b", "/c"), "/c": page("c")}
    job = feed_job(crawl, pages, job={"max_depth": 2})
    pages["/"] = page("home", "/a", "/b")
    assert job.run()["/c"] == "new"


def test_the_key_can_be_turned_on_and_off(crawl, wait):
    pages, dates = dated_site(4)
    job = feed_job(crawl, pages, "always")
    wait(DAY)
    pages |= {"/p1": page("/p1", edition=1), "/sitemap.xml": sitemap(dates | {"/p1": timestamp()})}
    assert (job.run(revisit=RARELY), asked(job)) == ({"/p1": "changed"}, {"/p1"})
    del pages["/p2"], pages["/p3"]
    assert job.run() == {"/p2": "gone", "/p3": "gone"}
    pages["/p2"] = page("/p2")
    assert (job.run(revisit=RARELY), job.summary["not_due"]) == ({"/p2": "new"}, 2)


def test_an_audit_covers_the_links_of_pages_that_are_not_due(crawl):
    other = "http://other.test/"
    pages = {"/": page("home", "/hub"), "/hub": page("hub", "/dead", other), other: page("other")}
    job = feed_job(crawl, pages, job={"check_links": True})
    del pages[other]
    assert (job.run(), "/hub" in job.asked) == ({"/dead": "unchanged", other: "new"}, False)
    assert [record["found_on"] for record in job.records] == [[f"{ORIGIN}/hub"]] * 2


def test_an_audit_reads_every_sitemap(crawl):
    pages = {"/": page("home"), "/1.xml": sitemap({"/dead": OLD})}
    pages["/sitemap.xml"] = sitemap({"/1.xml": OLD}, "sitemapindex", "sitemap")
    assert feed_job(crawl, pages, job={"check_links": True}).run() == {"/dead": "unchanged"}


def test_an_outage_does_not_take_the_site_a_part_at_a_time(crawl):
    pages, dates = dated_site(100)
    job = feed_job(crawl, pages, every_run(r"/p[1-3]\d"))
    job.pages = {path: pages[path] for path in ("/", "/sitemap.xml")}
    assert job.run(code=3) == {}
    job.pages["/sitemap.xml"] = sitemap({path: OLD for path in dates if not "/p10" <= path <= "/p39" or len(path) == 3})
    assert Counter(job.run().values()) == {"gone": 30}


def test_a_frontier_with_no_index_is_refused(crawl, monkeypatch):
    monkeypatch.setattr(SqliteFrontier, "keeps_due_times", False)
    with pytest.raises(UsageError, match="index of due times"):
        feed_job(crawl, {})


@pytest.mark.parametrize("seed", range(6))
def test_a_changing_site_loses_no_page_and_is_caught_up_with(crawl, wait, seed):
    rng, paths = random.Random(seed), ["/", *(f"/{n}" for n in range(14))]
    links = {path: rng.sample(paths, 3) for path in paths}
    pages = {path: page(path, *links[path]) for path in paths}
    job = feed_job(crawl, pages, {"min_interval": DAY, "max_interval": 5 * DAY}, orphans="gone", max_gone=1)
    for day in range(1, 9):
        path = rng.choice(paths)
        links[path] = rng.sample(paths, 3)
        pages[path] = page(path, *links[path], edition=day)
        wait(DAY)
        job.run(kill_after=[rng.randrange(8)])
    wait(5 * DAY)
    job.run()
    fresh = feed_job(crawl, pages, "always")
    assert job.indexed("digest") == fresh.indexed("digest")


def test_workers_share_a_budget_and_an_archive_holds_what_was_asked_for(site, project, redis_server):
    paths = [f"/{n}" for n in range(30)]
    served = site({path: page(path) for path in paths} | {"/": page("home", *paths)})
    revisit = {"budget": 7, "rules": [{"urls": [r"/1\d$"], "interval": 0}]}
    job = project(start_urls=[served.url()], recrawl={"revisit": revisit}, writers=["jsonl", "warc"])
    job.crawl("--redis", redis_server.url)
    served.log.clear()
    job.crawl("--redis", redis_server.url, "--workers", "2")
    assert sum(served.counts().values()) == 1 + 7
    assert Counter(record["change"] for record in job.records(2)) == {"unchanged": 31}
    assert (job.summary(2)["not_due"], job.why(served.url("/5"))["verdict"]) == (23, "not_due")
    job.sponge("verify", job.dir)
