import pytest

from tests.support.scrapy_project import ScrapyProject


@pytest.fixture
def own(tmp_path):
    """`own(code, web, settings)` makes a Scrapy project."""
    made = []

    def make(code, web, settings=""):
        made.append(ScrapyProject(tmp_path / f"own{len(made)}", code, web.origin, settings))
        return made[-1]

    yield make
    for each in made:
        each.kill()
