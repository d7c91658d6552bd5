import pytest

from tests.writers.bench import Bench


@pytest.fixture
def bench(tmp_path, monkeypatch):
    """`bench(*writers)` opens a run for a job with these writers."""
    monkeypatch.setenv("no_proxy", "*")
    made = []

    def make(*writers):
        made.append(Bench(tmp_path / f"bench{len(made)}", *writers))
        return made[-1]

    yield make
    for each in made:
        each.frontier.close()
