"""The files writer gets no wall, and does get what only looked like one."""

import pytest

from tests.crawl.test_walls import PAGES, WALLS, site_of


def saved(folder):
    return sorted(path.read_text() for path in folder.rglob("*.html"))


@pytest.mark.parametrize("kill_after", [(), (4,), (9,), (11,)])
def test_a_wall_replaces_no_file_and_a_rewritten_page_does(crawl, tmp_path, kill_after):
    pages, folder = site_of("articles", 6), tmp_path / "saved"
    job = crawl(dict(pages), writers=[{"type": "files", "path": str(folder)}], recrawl={"emit": "changes"})
    job.run()
    pages["/p/0"] = PAGES["articles"](99)
    job.pages = {"*": WALLS["request id"], "/": pages["/"], "/p/0": pages["/p/0"]}
    assert job.run(kill_after=kill_after) == {"/p/0": "changed"}
    assert saved(folder) == sorted(page.body for page in pages.values())
    assert list((job.directory.state / "held").iterdir()) == []
