import uuid

import pytest

from spongescrapy.frontier.model import Run
from spongescrapy.frontier.sqlite import SqliteFrontier
from tests.support.programs import Redis


@pytest.fixture(scope="session")
def shared_redis(tmp_path_factory):
    with Redis(tmp_path_factory.mktemp("redis")) as server:
        yield server


@pytest.fixture(params=["sqlite", "redis"])
def store(request, tmp_path):
    """An empty frontier of each back end."""
    if request.param == "sqlite":
        opened = SqliteFrontier(tmp_path / "frontier.sqlite")
    else:
        from spongescrapy.frontier.redis import RedisFrontier

        options = RedisFrontier.Options(url=request.getfixturevalue("shared_redis").url)
        opened = RedisFrontier(options, name=uuid.uuid4().hex, state=tmp_path)
    yield opened
    opened.close()


@pytest.fixture
def frontier(store):
    """A frontier whose first run is open."""
    store.open_run(Run(1, False, {}), keep_queue=False)
    return store
