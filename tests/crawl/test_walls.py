"""Walls and outages overwrite and delete nothing, while real changes get through."""

import gzip
import json
import random
from dataclasses import replace

import pytest

from spongescrapy.crawl.emitter import DOUBTED_RUNS
from spongescrapy.crawl.processing.listings import KEPT_RUNS
from spongescrapy.crawl.summary import describe
from spongescrapy.frontier.history import PageHistory
from spongescrapy.frontier.model import Batch
from tests.crawl.rig import ORIGIN
from tests.support.site import Answer, document, html, moved

TEXT = [{"type": "text", "main": False}]
LETTERS = "abcdefghijklmnopqrstuvwxyz"
HAN = [chr(code) for code in range(0x4E00, 0x5200)]
chance = random.Random()


@pytest.fixture(autouse=True)
def _seeded():
    chance.seed(0)


def prose(words, seed=None):
    source = chance if seed is None else random.Random(seed)
    return " ".join("".join(source.choices(LETTERS, k=source.randint(3, 8))) for _ in range(words))


MENU, FOOTER = prose(120, "menu"), prose(60, "footer")


def framed(text, *links, title="Port"):
    return html(*links, title=title, text=f"<nav>{MENU}</nav><p>{text}</p><footer>{FOOTER}</footer>")


PAGES = {
    "articles": lambda n: html("/", title=prose(3, n), text=prose(200, -n - 1)),
    "numbered": lambda n: html("/", title=f"News {n}", text=f"Words of news {n}. " * 40),
    "framed": lambda n: framed(prose(80, n), "/"),
    "chinese": lambda n: html("/", title="新闻", text="".join(random.Random(n).choices(HAN, k=300))),
    "json": lambda n: document(json.dumps({"id": n, "name": prose(12, n)}), "application/json"),
}
WALLS = {
    "request id": lambda _: html(title="One moment", text=f"We check your browser. Ray {chance.randbytes(8).hex()}"),
    "echo": lambda path: html(f"//help.test{path}", title=f"Denied: {path}", text=f"No access to {ORIGIN}{path}"),
    "letters": lambda _: html(title="Port", text=f"Zugriff verweigert, bitte später wieder. Kennung {prose(1)}"),
    "japanese": lambda _: html(title="確認中", text=f"ブラウザを確認しています{chance.random()}しばらくお待ちください"),
    "thai": lambda _: html(title="รอ", text=f"กำลังตรวจสอบเบราว์เซอร์ของคุณ{chance.random()}โปรดรอสักครู่"),
    "framed": lambda _: framed(f"Back soon. You are number {chance.randrange(40)} in the queue.", "/"),
    "noindex": lambda _: html(title="Wait", head="<meta name=robots content='noindex,nofollow'>", text=chance.random()),
    "no bytes": lambda _: Answer(""),
}


def site_of(kind, count):
    pages = {f"/p/{n}": PAGES[kind](n) for n in range(count)}
    return pages | {"/": html(*pages, title="Home")}


@pytest.mark.parametrize("wall", WALLS)
@pytest.mark.parametrize("kind", PAGES)
def test_a_wall_replaces_no_page(crawl, kind, wall):
    pages = site_of(kind, 21)
    job = crawl(pages)
    job.run()
    job.pages = {"*": WALLS[wall], "/": pages["/"]}
    assert job.run(code=3) == dict.fromkeys(pages, "unknown") | {"/": "unchanged"}


@pytest.mark.parametrize("frame", [framed, lambda text, title: html(title=title, text=text)], ids=["framed", "bare"])
def test_a_paywall_that_keeps_each_title_is_a_wall(crawl, frame):
    # Titles and addresses are made of words that the frame has too.
    titles = [f"{' '.join(chance.sample(MENU.split(), 6))} {prose(9)}" for _ in range(21)]

    def site(text):
        pages = {f"/{title.replace(' ', '-')}": frame(f"<h1>{title}</h1>{text()}", title=title) for title in titles}
        return pages | {"/": html(*pages)}

    job = crawl(site(lambda: prose(60)))
    job.run()
    job.pages = site(lambda: "Subscribe today to read the rest of this story.")
    assert job.run(code=3, emit="changes") == {}


CHANGES = {
    "prices": (
        lambda n: framed(f"Item {n} costs {n}.50", title="Shop"),
        lambda n: framed(f"Item {n} costs {n + 100}.99", title="Shop"),
    ),
    "sale": (
        lambda n: html(title=f"Item {n}", text=f"The price is {n}.50"),
        lambda n: html(title=f"Item {n}", text=f"Sale! Now only {n}.25, while stocks last"),
    ),
    "sold out": (
        lambda n: framed(f"{prose(2, n)} is in stock", title=prose(2, n)),
        lambda n: framed(f"{prose(2, n)} has sold out", title=prose(2, n)),
    ),
    "new frame": (
        lambda n: framed(prose(4, n), title=prose(2, -n - 1)),
        lambda n: html(title=f"{prose(2, -n - 1)} | Port", text=f"{prose(150, 'new')} {prose(4, n)}"),
    ),
    "no frame": (lambda n: framed(f"Words of news {n}. " * 9), lambda n: html(text=f"Words of news {n}. " * 9)),
    "rewritten": (lambda n: framed(prose(50)), lambda n: framed(prose(50))),
    "rewritten in a large frame": (lambda n: framed(prose(20), title=prose(9)),) * 2,
    "translated": (PAGES["articles"], PAGES["chinese"]),
}


@pytest.mark.parametrize("change", CHANGES)
def test_a_real_change_of_every_page_is_no_wall(crawl, change):
    before, after = ({f"/p/{n}": make(n) for n in range(25)} for make in CHANGES[change])
    job = crawl(before | {"/": html(*before)})
    job.run()
    job.pages |= after
    assert job.run(emit="changes") == dict.fromkeys(after, "changed")


@pytest.mark.parametrize(("wall", "count"), [("echo", 3), ("no bytes", 1)])
def test_a_few_walled_pages_are_believed_after_some_runs(crawl, wall, count):
    job = crawl(site_of("articles", 8), recrawl={"emit": "changes"})
    job.run()
    walled = dict.fromkeys(list(job.pages)[:count], WALLS[wall])
    job.pages |= walled
    for _ in range(DOUBTED_RUNS):
        assert (job.run(), job.summary["doubted"]) == ({}, count)
    assert job.run() == dict.fromkeys(walled, "changed")
    assert job.summary["believed"] == count
    assert "replaced what the writers had" in "\n".join(describe(job.summary))


def test_a_challenge_with_a_new_id_each_time_is_believed_only_on_request(crawl):
    job = crawl(site_of("articles", 8), recrawl={"emit": "changes"})
    job.run()
    walled = dict.fromkeys(list(job.pages)[:3], WALLS["request id"])
    job.pages |= walled
    for _ in range(DOUBTED_RUNS + 2):
        assert (job.run(), job.summary["doubted"]) == ({}, 3)
    assert job.summary["wall"]["url"].removeprefix(ORIGIN) in walled
    assert 'shows "One moment' in "\n".join(describe(job.summary))
    assert job.run(max_gone=1) == dict.fromkeys(walled, "changed")


def test_a_wall_that_was_seen_before_is_known_on_one_page(crawl):
    pages = site_of("articles", 5)
    job = crawl({} | pages, recrawl={"emit": "changes"})
    job.run()
    job.pages = {"*": WALLS["request id"]}
    assert job.run() == {}
    job.pages = pages | {"/p/1": WALLS["request id"], "/p/2": PAGES["articles"](99)}
    assert job.run() == {"/p/2": "changed"}


@pytest.mark.parametrize("disaster", [Answer(status=404), WALLS["request id"]], ids=["bad deploy", "bot wall"])
def test_max_gone_holds_until_it_is_lifted(crawl, disaster):
    job = crawl(site_of("articles", 21), recrawl={"emit": "changes"})
    job.run()
    job.pages = {"*": disaster, "/": job.pages["/"]}
    for _ in range(DOUBTED_RUNS + 1):
        assert job.run(code=3) == {}
    assert len(job.run(max_gone=1)) == 21


def as_released(job, text=None):
    """Leaves the history as an older release wrote it."""
    pages = [PageHistory.from_row(row) for row in job.frontier.history()]
    for page in pages:
        page.version = replace(page.version, sample=None, title=None, release="", fingerprint="older-2/0")
        if text and page.live:
            page.version.records = [record | {"text": text(record["text"])} for record in page.version.records]
    job.frontier.commit(None, Batch(history=[page.to_row() for page in pages]))


@pytest.mark.parametrize("extractors", [TEXT, ["page"], [{"type": "fields", "fields": {"n": "a::attr(href)"}}]])
@pytest.mark.parametrize("kind", ["articles", "numbered", "framed"])
def test_a_history_with_no_samples_is_protected_too(crawl, kind, extractors):
    job = crawl(site_of(kind, 21), extractors=extractors)
    job.run()
    as_released(job)
    job.pages = {"*": WALLS["request id"]}
    assert set(job.run(code=3).values()) == {"unknown"}


@pytest.mark.parametrize("emit", ["all", "changes", "changed_records"])
def test_an_upgrade_delivers_cleaner_text_and_nothing_else(crawl, emit):
    job = crawl(site_of("articles", 21), extractors=TEXT, recrawl={"emit": emit})
    job.run()
    as_released(job)
    assert set(job.run().values()) <= {"unchanged"}
    as_released(job, text=lambda text: f"{MENU * 9} {text}")
    assert job.run() == dict.fromkeys(job.pages, "changed")


def sitemap(*paths, end="</urlset>"):
    return document("<urlset>" + "".join(f"<url><loc>{ORIGIN}{path}</loc></url>" for path in paths) + end, "text/xml")


def index_of(*paths):
    entries = "".join(f"<sitemap><loc>{ORIGIN}{path}</loc></sitemap>" for path in paths)
    return document(f"<sitemapindex>{entries}</sitemapindex>", "text/xml")


LEAVES = {"/a": html("/deep", title="A"), "/b": html(title="B"), "/deep": html(title="Deep")}


def listed_site():
    return LEAVES | {"/": html("/list"), "/list": html("/a", "/b", title="Our stories", text="All that we wrote")}


def mapped_site():
    maps = {"/index.xml": index_of("/map.xml"), "/map.xml": sitemap("/a", "/b")}
    return LEAVES | maps | {"/": html(), "/robots.txt": document(f"Sitemap: {ORIGIN}/index.xml")}


BREAKS = {
    **{f"list: {name}": (listed_site, "/list", wall) for name, wall in WALLS.items()},
    "list: its own title": (listed_site, "/list", html(title="Our stories", text="Prove you are human")),
    "map: no bytes": (mapped_site, "/map.xml", document("", "text/xml")),
    "map: no entries": (mapped_site, "/map.xml", sitemap()),
    "map: cut short": (mapped_site, "/map.xml", sitemap("/b", end="<url><lo")),
    "map: cut gzip": (mapped_site, "/map.xml", document(gzip.compress(sitemap("/b", "/a").body.encode())[:-30])),
    "map: 404": (mapped_site, "/map.xml", None),
    "map: wall": (mapped_site, "/map.xml", WALLS["request id"]),
    "map: sent home": (mapped_site, "/map.xml", moved("/", 301)),
    "index: no entries": (mapped_site, "/index.xml", index_of()),
    "index: 404": (mapped_site, "/index.xml", None),
    "robots: 404": (mapped_site, "/robots.txt", None),
    "robots: wall": (mapped_site, "/robots.txt", WALLS["request id"]),
}


@pytest.mark.parametrize("name", BREAKS)
def test_a_broken_listing_makes_no_orphans(crawl, name):
    make, path, broken = BREAKS[name]
    job = crawl(make(), recrawl={"orphans": "gone"})
    job.run()
    job.pages |= {path: broken, "/deep": html(title="Edited")}
    assert job.run()["/deep"] == "changed"
    assert job.run().items() >= dict.fromkeys(LEAVES, "unchanged").items()
    job.pages = make() | {"/list": html("/b", title="Our stories"), "/map.xml": sitemap("/b")}
    assert {path for path, change in job.run().items() if change == "gone"} == {"/a", "/deep"}


@pytest.mark.parametrize("name", ["list: request id", "map: no entries", "map: 404", "robots: 404"])
def test_a_listing_that_never_comes_back_lets_its_pages_go(crawl, name):
    make, path, broken = BREAKS[name]
    job = crawl(make(), recrawl={"orphans": "gone"})
    job.run()
    job.pages[path] = broken
    assert [job.run()["/a"] for _ in range(KEPT_RUNS + 1)] == ["unchanged"] * KEPT_RUNS + ["gone"]


@pytest.mark.parametrize(
    ("make", "edit"),
    [
        (listed_site, {"/list": html(title="Our stories", text="All that we wrote")}),
        (listed_site, {"/list": html(title="Our stories (0)")}),
        (mapped_site, {"/index.xml": index_of("/other.xml"), "/other.xml": sitemap("/")}),
        (mapped_site, {"/map.xml": moved("/other.xml", 301), "/other.xml": sitemap("/")}),
    ],
)
def test_a_sound_listing_that_drops_its_links_makes_orphans(crawl, make, edit):
    job = crawl(make(), recrawl={"orphans": "gone"})
    job.run()
    job.pages |= edit
    assert {path for path, change in job.run().items() if change == "gone"} == {*LEAVES}


def test_a_listing_that_gives_no_records_keeps_its_links_too(crawl):
    pages = {"/": html("/list"), "/list": html("/a.txt", title="Files"), "/a.txt": document("Words")}
    job = crawl(pages, accept=["text/plain"], recrawl={"orphans": "gone"})
    job.run()
    job.pages["/list"] = WALLS["request id"]
    assert job.run() == job.run() == {"/a.txt": "unchanged"}


def test_walls_in_the_frame_of_the_site_hide_nothing(crawl):
    lists = {f"/list{n}": framed(prose(80), "/", f"/leaf{n}") for n in range(3)}
    job = crawl(lists | {f"/leaf{n}": html() for n in range(3)} | {"/": html(*lists)}, recrawl={"orphans": "gone"})
    job.run()
    job.pages |= dict.fromkeys(lists, WALLS["framed"])
    assert job.run() == dict.fromkeys(job.pages, "unchanged") | dict.fromkeys(lists, "unknown")


class World:
    """Sections that link to their articles, and a sitemap for articles that nothing links to."""

    def __init__(self):
        self.lists = {name: [] for name in ("/s0", "/s1", "/s2", "/sitemap.xml")}
        self.texts, self.unlinked, self.frame = {}, {}, chance.choice([framed, self.plain])
        for _ in range(24):
            self.add()

    @staticmethod
    def plain(text, *links, title):
        return html(*links, title=title, text=text)

    def add(self):
        path = f"/{prose(1)}{len(self.texts)}"
        self.texts[path] = (prose(2), prose(60))
        min(chance.sample(list(self.lists.values()), 2), key=len).append(path)

    def edit(self):
        for _ in range(5):
            paths, roll = max(chance.sample(list(self.lists.values()), 2), key=len), chance.random()
            path = chance.choice(paths)
            title, text = self.texts[path]
            if roll < 0.25 or len(paths) < 3:
                self.add()
            elif roll < 0.45:
                paths.remove(path)
                if roll < 0.35:
                    self.unlinked[path] = self.texts[path]
            else:
                self.texts[path] = (prose(2), prose(60)) if roll < 0.6 else (title, f"{text} {prose(2)}")

    def pages(self):
        sections = {name: paths for name, paths in self.lists.items() if name != "/sitemap.xml"}
        pages = {name: self.frame(prose(60, name), *paths, title=prose(2, name)) for name, paths in sections.items()}
        for path in [*self.unlinked, *(path for paths in self.lists.values() for path in paths)]:
            pages[path] = self.frame(self.texts[path][1], "/", title=self.texts[path][0])
        pages["/"] = self.frame(prose(60, "home"), *sections, title="Home")
        for answer in list(pages.values())[::2]:
            answer.headers["ETag"] = f'"{hash(answer.body)}"'
        return pages | {"/sitemap.xml": sitemap(*self.lists["/sitemap.xml"])}


def trouble(pages, live):
    """Some of the site, or all of it, behind a wall or down."""
    kind = chance.choice(["wall", "wall", "errors", "sitemap", "robots"])
    if kind == "sitemap":
        return {"/sitemap.xml": chance.choice([None, sitemap(), document(pages["/sitemap.xml"].body[:90], "text/xml")])}
    if kind == "robots":
        return {"/robots.txt": Answer(status=500)}
    struck = chance.sample(live, chance.choice([4, 10, len(live)]))
    faults = list(WALLS.values()) if kind == "wall" else [Answer(status=500), Answer(status=403), moved("/")]
    return dict.fromkeys(struck, chance.choice(faults))


@pytest.mark.parametrize("seed", range(8))
def test_random_walls_and_outages_cost_no_page_and_no_change(crawl, seed):
    chance.seed(seed)
    world = World()
    recrawl = {"orphans": "gone", "emit": chance.choice(["all", "changes", "changed_records"])}
    job = crawl(world.pages(), extractors=TEXT, recrawl=recrawl)
    job.run()
    for _ in range(4):
        for _ in range(chance.randint(1, DOUBTED_RUNS)):
            world.edit()
            before, truth = job.indexed(), crawl(world.pages(), extractors=TEXT)
            truth.run()
            true = truth.indexed()
            job.pages = truth.pages | trouble(truth.pages, sorted(true.keys() & before.keys()))
            job.run(code=None, kill_after=chance.sample(range(60), chance.randint(0, 2)))
            after = job.indexed()
            assert not {path for path in true if after.get(path) not in (true[path], before.get(path))}
        job.pages = truth.pages
        job.run()
        assert job.indexed() == true
