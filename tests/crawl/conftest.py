import pytest

from tests.crawl.rig import Crawl


@pytest.fixture
def crawl(tmp_path):
    """Takes a site's pages and a job's keys, and gives a `Crawl` that runs in this process."""
    made = []

    def make(pages, **job):
        made.append(Crawl(tmp_path / f"crawl{len(made)}", pages, **job))
        return made[-1]

    yield make
    for each in made:
        each.frontier.close()
