import pytest

from tests.cluster.fleet import Fleet
from tests.support.programs import Redis


@pytest.fixture
def durable_redis(tmp_path):
    with Redis(tmp_path, "--appendonly", "yes") as server:
        yield server


@pytest.fixture
def fleet(project, durable_redis):
    """`fleet(size, **job)` gives that many hosts one job, on a Redis that keeps its data."""
    return lambda size, **job: Fleet([project(**job) for _ in range(size)], durable_redis.url)
