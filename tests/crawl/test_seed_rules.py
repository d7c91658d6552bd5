"""Seeds with rules of their own, and seeds.jsonl."""

import json

import pytest

from spongescrapy.errors import JobError
from spongescrapy.job.loading import load_job
from spongescrapy.job.secrets import from_stored, stored_form
from spongescrapy.service.trust import TrustPolicy
from spongescrapy.service.vetting import vet
from tests.crawl.rig import Crawl
from tests.support.site import document, html, moved

A, B, C = (f"http://{name}.test" for name in "abc")


def chain(start, length=5):
    return {f"{start}{n or ''}": html(f"{start}{n + 1}" if n + 1 < length else start, title=n) for n in range(length)}


def report(crawl, *fields):
    lines = (crawl.directory.run_folder(crawl.summary["run"]) / "seeds.jsonl").read_text().splitlines()
    return [tuple(seed[field] for field in fields) for seed in map(json.loads, lines)]


def test_each_seed_has_its_own_depth_and_line(tmp_path):
    pages = chain(f"{A}/") | chain(f"{B}/")
    pages[f"{A}/sitemap.xml"] = document(f"<urlset><url><loc>{A}/4</loc></url></urlset>", "text/xml")
    pages[f"{B}/4"] = html("/lost")
    crawl = Crawl(tmp_path, pages, start_urls=[{"url": A, "max_depth": 1}, B, C])
    assert len(crawl.run()) == 7
    expected = [(f"{A}/", 200, 2, 0), (f"{B}/", 200, 5, 1), (f"{C}/", 404, 0, 1)]
    assert report(crawl, "url", "status", "pages", "errors") == expected


def test_scope_and_patterns_hold_for_one_seed_alone(tmp_path):
    links = html("/docs/a", "/docs/b", "/docs/c.pdf", "/docs/private", "/blog")
    seeds = [{"url": f"{A}/docs/", "scope": "prefix", "exclude": "pdf"}, {"url": B, "include": r"test/(docs/)?b"}]
    crawl = Crawl(tmp_path, {"*": links}, start_urls=seeds, exclude=["private"], traps=False, sitemaps=False)
    assert crawl.run().keys() == {f"{A}/docs/", f"{A}/docs/a", f"{A}/docs/b", f"{B}/", f"{B}/docs/b", f"{B}/blog"}


def test_seeds_in_two_folders_of_a_host_keep_apart(tmp_path):
    crawl = Crawl(
        tmp_path, chain(f"{A}/x/") | chain(f"{A}/y/"), start_urls=[{"url": f"{A}/x/", "max_depth": 1}, f"{A}/y/"]
    )
    assert len(crawl.run()) == 7


def test_a_url_of_two_seeds_is_fetched_once_if_either_wants_it(tmp_path):
    pages = chain(f"{A}/x/") | {f"{A}/": html("/x/1")}
    crawl = Crawl(tmp_path, pages, start_urls=[{"url": f"{A}/x/", "max_depth": 1, "max_pages": 1}, A])
    assert crawl.run().keys() == pages.keys()
    assert set(crawl.asked.values()) == {1}
    assert sum(count for (count,) in report(crawl, "pages")) == 6


def test_a_seed_that_may_lead_anywhere_does_not_widen_the_others(tmp_path):
    pages = {f"{A}/": html(f"{C}/a"), f"{B}/": html(f"{C}/b", f"{C}/a"), "*": html()}
    crawl = Crawl(tmp_path, pages, start_urls=[B, {"url": A, "scope": "any", "max_depth": 1}], sitemaps=False)
    assert crawl.run().keys() == {f"{A}/", f"{B}/", f"{C}/a"}


def test_the_rules_go_along_when_a_seed_has_moved(tmp_path):
    pages = {f"{A}/": moved(f"{B}/", 301), f"{B}/": moved(f"{C}/", 301)} | chain(f"{C}/")
    crawl = Crawl(tmp_path, pages, start_urls=[{"url": A, "max_depth": 2}])
    for _ in range(2):
        assert crawl.run().keys() == {f"{C}/", f"{C}/1", f"{C}/2"}
        assert report(crawl, "status", "redirects_to", "pages") == [(200, f"{C}/", 3)]


def test_a_seeds_page_limit_counts_pages_and_can_be_continued(tmp_path):
    pages = {f"{A}/{n}": html(title=n) for n in range(2, 9)} | {f"{A}/": html(*(f"/{n}" for n in range(9)))}
    crawl = Crawl(tmp_path, pages | chain(f"{B}/"), start_urls=[{"url": A, "max_pages": 4}, B])
    crawl.run(kill_after=(5,))
    assert (crawl.summary["outcome"], report(crawl, "pages")) == ("limit", [(4,), (5,)])
    assert report(crawl, "over_limit")[0] >= (4,)
    crawl.run(carry_on=True)
    assert report(crawl, "pages") == [(8,), (5,)]
    assert "gone" not in crawl.run(orphans="gone").values()


def test_one_seed_is_reported_too(tmp_path):
    crawl = Crawl(tmp_path, chain(f"{A}/"), start_urls=[A])
    crawl.run()
    assert report(crawl, "url", "status", "verdict", "pages") == [(f"{A}/", 200, "fetched", 5)]


def test_start_urls_stay_strings_and_their_rules_are_stored_without_secrets():
    job = load_job(json.dumps({"start_urls": [{"url": "ann:secret@a.test/", "max_depth": 1}, B]}))
    assert job.start_urls == ["http://ann:secret@a.test/", B]
    stored = stored_form(job)
    assert "secret@" not in json.dumps(stored)
    assert [seed.max_depth for seed in from_stored(stored).seed_rules] == [1]
    assert load_job(B, ["start_urls.0.max_pages=3"]).seed_rules[0].max_pages == 3


@pytest.mark.parametrize(
    ("seed", "key", "words"),
    [
        ({"url": A, "max_deph": 1}, "start_urls.0.max_deph", 'Did you mean "max_depth"'),
        ({"max_depth": 1}, "start_urls.0.url", "is missing"),
        ({"url": "htp://a.test", "max_depth": 1}, "start_urls.0.url", "scheme"),
        ({"url": A, "include": ["("]}, "start_urls.0.include.0", "regular expression"),
    ],
)
def test_a_mistake_in_a_seed_names_its_key(seed, key, words):
    with pytest.raises(JobError) as caught:
        load_job(json.dumps({"start_urls": [seed]}))
    assert words in dict(caught.value.mistakes)[key]


@pytest.mark.parametrize("url", ["file:///srv/", "http://127.0.0.1/"])
def test_the_service_vets_the_url_of_such_a_seed(url):
    refusals = vet({"start_urls": [{"url": url, "max_depth": 1}]}, TrustPolicy()).refusals
    assert [key for key, _ in refusals] == ["start_urls.0.url"]


def test_pages_of_sitemaps_count_for_their_seed(tmp_path):
    def sitemap(url):
        return document(f"<urlset><url><loc>{url}</loc></url></urlset>", "text/xml")

    pages = {f"{A}/sitemap.xml": sitemap(f"{A}/listed"), f"{B}/map.xml": sitemap(f"{B}/listed")}
    pages |= {url: html(title=url) for url in (f"{A}/", f"{A}/listed", f"{B}/listed")}
    crawl = Crawl(tmp_path, pages, start_urls=[A, f"{B}/map.xml"])
    crawl.run()
    assert report(crawl, "pages", "errors") == [(2, 0), (1, 0)]


def test_a_seed_that_moves_into_anothers_scope_keeps_its_own_rules(tmp_path):
    pages = {f"{A}/": html(), f"{B}/": moved("http://d.test/", 301), "http://d.test/": moved(f"{C}/", 301)}
    crawl = Crawl(tmp_path, pages | chain(f"{C}/"), start_urls=[{"url": A, "scope": "any", "max_depth": 1}, B])
    assert len(crawl.run()) == 6


def test_one_url_cannot_have_two_sets_of_rules():
    with pytest.raises(JobError, match="two sets of rules"):
        load_job(json.dumps({"start_urls": [{"url": A, "max_depth": 1}, {"url": A, "max_depth": 2}]}))
