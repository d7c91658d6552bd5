"""From a site to a search, with the example job."""

import json
from typing import get_args

import pytest

from spongescrapy.job.schema import Recrawl
from spongescrapy.writers.fulltext import FullTextIndex
from tests.support.programs import wait_for
from tests.support.project import ROOT
from tests.support.site import html


def guide(delay=0, **sections):
    body = "".join(f"<h2 id={name}>{name}</h2><p>All about {words}.</p>" for name, words in sections.items())
    return html(text=f"<main>{body}</main>", delay=delay)


@pytest.mark.parametrize("emit", get_args(Recrawl.model_fields["emit"].annotation))
def test_the_search_finds_an_edited_page_and_forgets_a_deleted_one(site, project, emit):
    pages = {"/docs/a": guide(one="tides", two="buoys", three="charts"), "/docs/b": guide(one="ferries")}
    pages["/docs/last"] = guide(one="anchors")
    web = site(pages | {"/docs/": html(*pages)})
    example = json.loads((ROOT / "jobs/docs-search.json").read_text())
    politeness = {"delay": 0, "per_host": 1}
    job = project(**example | {"start_urls": [web.url("/docs/")], "recrawl": {"emit": emit}, "politeness": politeness})

    def found(*words):
        return [[hit.url.rpartition("/")[2] for hit in FullTextIndex(job.dir).search(word, 9)] for word in words]

    job.crawl()
    assert found("tides", "charts", "ferries", "storms") == [["a"], ["a"], ["b"], []]

    web.pages["/docs/a"], web.pages["/docs/last"] = guide(one="storms", two="buoys"), guide(5, one="anchors")
    del web.pages["/docs/b"]
    job.start()
    wait_for(lambda: found("storms") == [["a"]])
    job.kill()
    web.pages["/docs/last"] = guide(one="anchors")
    job.crawl()
    assert found("tides", "charts", "ferries", "buoys", "anchors") == [[], [], [], ["a"], ["last"]]
    hit = json.loads(job.sponge("search", job.dir, "storm", "--json").stdout)
    assert (hit["url"], hit["anchor"]) == (web.url("/docs/a"), "one")
    files = {path.name.partition("~")[0]: path.read_text() for path in (job.dir / "markdown").rglob("*.md")}
    assert sorted(files) == ["a", "index", "last"]
    assert "## one\n\nAll about storms." in files["a"]
