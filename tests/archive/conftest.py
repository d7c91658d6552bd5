import pytest

from spongescrapy.cli.main import main
from tests.archive.support import Archive


@pytest.fixture
def archives(tmp_path):
    """`archives(name)` opens a crawl directory."""
    opened = []

    def make(name):
        opened.append(Archive(tmp_path / name))
        return opened[-1]

    yield make
    for each in opened:
        each.frontier.close()


@pytest.fixture
def archive(archives):
    return archives("crawl")


@pytest.fixture
def sponge(capsys):
    """Runs a command in this process, checks its exit code, and gives all that it printed."""

    def run(*args, code=0):
        result = main([str(arg) for arg in args])
        said = "".join(capsys.readouterr())
        assert result == code, said
        return said

    return run
