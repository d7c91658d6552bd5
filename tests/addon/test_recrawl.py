"""What a second run of a user's spider tells."""

from tests.addon.shop import SPIDER, listing, rope, shop
from tests.support.site import Answer, html, moved

LISTING = """
import scrapy

class Listing(scrapy.Spider):
    name = "own"

    async def start(self):
        yield scrapy.Request(self.origin + "/0")

    def parse(self, response):
        yield from response.follow_all(css="a")
        for text in response.css("li::text").getall():
            sku, price = text.split()
            yield {"sku": sku, "price": int(price)}
"""
FRAGILE = (
    LISTING.replace("Listing(", "Base(").replace('    name = "own"', "")
    + """
from scrapy.downloadermiddlewares.retry import get_retry_request

class Fragile(Base):
    name = "own"
    first = "/0"

    async def start(self):
        yield scrapy.Request(self.origin + self.first, dont_filter=True)

    def parse(self, response):
        if "captcha" in response.text:
            yield get_retry_request(response.request, spider=self)
            return
        for value in super().parse(response):
            yield value.replace(errback=self.failed) if isinstance(value, scrapy.Request) else value

    def failed(self, failure):
        yield {"sku": "failed"}

class Swallow:
    def process_spider_exception(self, response, exception):
        return []
"""
)


def changes(project, run):
    return sorted(
        (record["change"], record.get("name") or record.get("sku") or record["type"]) for record in project.records(run)
    )


def products(rows, *links):
    return html(*links, text="".join(f"<li>{row}</li>" for row in rows))


def test_a_304_replays_the_callback_unless_the_code_or_its_arguments_changed(site, own):
    project = own(SPIDER, web := site(shop(10)))
    job = {"recrawl": {"conditional": True, "emit": "changes"}}
    project.run(job=job)

    def run():
        web.log.clear()
        project.run(job=job)
        return sorted(asked.path for asked in web.log if asked.path.startswith("/rope") and asked.status == 200)

    web.pages["/rope/5"] = rope("9.99")
    listed = web.pages["/list/0"]
    web.pages["/list/0"] = lambda asked: Answer(listed(asked).body.replace("Rope 6", "Cord 6"))
    assert run() == ["/rope/5", "/rope/6"]
    assert web.counts()["/stock"] == 9
    assert changes(project, 2) == [("changed", "Rope 5"), ("gone", "gone"), ("new", "Cord 6")]
    (project.folder / "own.py").write_text(SPIDER + "\n# An edit.\n")
    assert len(run()) == 9
    assert changes(project, 3) == []
    web.log.clear()
    project.run("-sCURRENCY=USD", job=job)
    assert 304 not in {asked.status for asked in web.log}


def test_items_go_only_when_what_led_to_them_was_read(site, own):
    project = own(SPIDER, web := site(shop(30)), "RETRY_ENABLED = False")
    project.run()
    first = {record["name"]: record["id"] for record in project.records()}
    web.pages["/list/0"] = listing(range(1, 10), "/list/10")
    web.pages["/list/10"] = Answer(status=503)
    project.run()
    assert [record["ids"] for record in project.records(2, "gone")] == [[first["Rope 0"]]]
    unknown = {record["name"] for record in project.records(2) if record["change"] == "unknown"}
    assert unknown == {f"Rope {number}" for number in range(10, 30)}
    web.pages["/list/0"] = html(text="Sold out")
    assert "max_gone" in project.run(code=3).stderr
    assert project.records(3, "gone") == []


def test_no_kind_of_failure_costs_or_overwrites_an_item(site, own):
    kinds = ["denied", "swallowed", "retried", "wall", "emptied", "accepted", "moved"]
    web = site(
        {f"/{kind}": products([f"{kind} 1"]) for kind in kinds}
        | {"/map": html("/below"), "/below": products(["below 1"])}
    )
    web.pages["/0"] = products(["home 1"], "/map", *(f"/{kind}" for kind in kinds))
    project = own(FRAGILE, web, 'SPIDER_MIDDLEWARES = {"own.Swallow": 500}\nRETRY_GIVE_UP_LOG_LEVEL = "DEBUG"')
    project.run()
    ids = {record["sku"]: record["id"] for record in project.records()}
    wall = html(title="Just a moment")
    web.pages |= {"/accepted": Answer(status=202), "/moved": moved("/denied", 301)}
    web.pages |= {
        "/denied": Answer(status=403),
        "/swallowed": products(["unreadable"]),
        "/retried": html(text="captcha"),
    }
    web.pages |= {"/wall": wall, "/map": wall, "/emptied": products([])}
    project.run()
    unknown = [("unknown", name) for name in ("accepted", "below", "denied", "moved", "retried", "swallowed", "wall")]
    assert changes(project, 2) == [("gone", "gone"), ("new", "failed"), ("unchanged", "home"), *unknown]
    assert project.records(2, "gone")[0]["ids"] == [ids["emptied"]]
    assert len({record["id"] for record in project.records(2)}) == 10
    assert "other arguments" in project.run("-a", "first=/below").stderr
    assert project.records(3, "gone") == []


def test_an_item_with_a_key_may_move_and_a_failing_callback_loses_nothing(site, own):
    web = site({"/0": products(["a 1", "b 2"], "/1"), "/1": products(["c 3", "d 4", "e 5"])})
    project, job = own(LISTING, web), {"item_key": "sku", "recrawl": {"emit": "changes"}}
    project.run(job=job)
    ids = {record["sku"]: record["id"] for record in project.records()}
    web.pages |= {"/0": products(["new 9", "a 1"], "/1"), "/1": products(["b 2", "c 30", "d 4"])}
    project.run(job=job)
    assert changes(project, 2) == [("changed", "c"), ("changed", "removed"), ("new", "new")]
    assert project.records(2, "removed")[0]["ids"] == [ids["e"]]
    web.pages["/1"] = products(["b 20", "unreadable", "d 4"])
    project.run(job=job)
    assert changes(project, 3) == [("changed", "b")]
    assert [error["kind"] for error in project.summary(3)["errors"]] == ["callback"]
