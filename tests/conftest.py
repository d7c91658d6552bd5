import os

import pytest

from tests.support.programs import Redis
from tests.support.project import Project
from tests.support.site import Site

# The tests start the program many hundred times, and compiling it each time would take a third of their time.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)


@pytest.fixture
def site():
    """`site(pages)` starts a site. Each has a loopback address of its own, so each is another host."""
    started = []

    def start(pages=None):
        started.append(Site(pages, f"127.0.0.{len(started) + 1}"))
        return started[-1]

    yield start
    for each in started:
        each.close()


@pytest.fixture
def project(tmp_path):
    """`project(**job)` makes a job, with no delay unless it sets one, in a folder of its own."""
    made = []

    def make(**job):
        made.append(Project(tmp_path / f"project{len(made)}", **job))
        return made[-1]

    yield make
    for each in made:
        each.kill()


@pytest.fixture
def redis_server(tmp_path):
    with Redis(tmp_path) as server:
        yield server
