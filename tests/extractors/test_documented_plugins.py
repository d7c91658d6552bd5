"""Runs the examples of docs/plugins.md and docs/scraping.md as they are printed."""

import json
import re
import sqlite3
import tomllib
import zipfile
from contextlib import closing

from tests.support.project import ROOT
from tests.support.site import html


def examples(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", (ROOT / "docs" / page).read_text(), re.DOTALL | re.MULTILINE)


def install(packages, pyproject, module):
    """Leaves what pip would."""
    project = tomllib.loads(pyproject)["project"]
    details = packages / f"{project['name'].replace('-', '_')}-{project['version']}.dist-info"
    details.mkdir(parents=True)
    (details / "METADATA").write_text(f"Name: {project['name']}\nVersion: {project['version']}\n")
    [(group, entries)] = project["entry-points"].items()
    (details / "entry_points.txt").write_text("\n".join([f"[{group}]", *map(" = ".join, entries.items())]))
    module.rename(packages / module.name)


def test_every_kind_of_plugin_in_one_crawl(project, tmp_path):
    crawl = project(**json.loads(examples("plugins.md", "json")[-1]))
    for source in examples("plugins.md", "python"):
        (crawl.folder / source.split()[1]).write_text(source)
    install(tmp_path / "packages", examples("plugins.md", "toml")[0], crawl.folder / "sponge_titles.py")
    crawl.env["PYTHONPATH"] = str(tmp_path / "packages")
    with zipfile.ZipFile(crawl.folder / "manual.zip", "w") as manual:
        manual.writestr("index.html", "<title>Start</title>two words<a href=a/long.html></a><a href=lost.html></a>")
        manual.writestr("a/long.html", "<title>Long</title><a href=../untitled.html></a>" + "word " * 360)
        manual.writestr("untitled.html", "<p>dropped")

    crawl.crawl()

    assert {record["title"]: record["is_long"] for record in crawl.records(type="reading")} == {
        "Start": False,
        "Long": True,
    }
    assert sorted(crawl.output("titles.txt").read_text().split()) == ["Long", "Start"]
    with closing(sqlite3.connect(crawl.dir / "times.db")) as database:
        times = dict(database.execute("select page, seconds from times"))
    assert times == {"zip://manual/index.html": 1, "zip://manual/a/long.html": 180}
    assert (crawl.folder / "queue.sqlite").exists()
    assert not (crawl.dir / "state" / "frontier.sqlite").exists()
    assert crawl.why("zip://manual/lost.html")["verdict"] == "failed"


def test_the_fields_and_script_examples(project, site):
    product = """<div class=product data-sku=7><h2>Axe</h2><i class=tag>sharp</i><img src=axe.png>
        <b class=price>9</b><dl><dt>Weight<dd>2 kg</dl></div><div class=product><h2>Free</h2></div>"""
    shop = site({"/catalogue/": html(text=product)})
    fields = json.loads(examples("scraping.md", "json")[0])["extractors"][0]
    script = {"type": "script", "path": "mine.py"}
    by_fields = project(start_urls=[shop.url("/catalogue/")], extractors=[fields])
    by_script = project(start_urls=[shop.url("/catalogue/")], extractors=[script], enhancers=[script])
    (by_script.folder / "mine.py").write_text(examples("scraping.md", "python")[0])
    by_fields.crawl()
    by_script.crawl()
    values = [by_fields.records(type="product")[0][name] for name in fields["fields"]]
    assert values == ["7", "Axe", ["sharp"], shop.url("/catalogue/axe.png"), "2 kg"]
    assert [(record["name"], record["price"]) for record in by_script.records()] == [("Axe", "9")]
