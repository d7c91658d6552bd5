"""The Redis frontier on a Redis that is away, full, emptied or damaged."""

import signal

import pytest
import redis

from spongescrapy.errors import EvictedError, StoreError, StoreUnavailableError
from spongescrapy.frontier.model import Batch, Flag, HistoryRow, LeaseRequest, Limits, Run, Task
from spongescrapy.frontier.redis import RedisFrontier
from spongescrapy.frontier.redis.store import IDENTITY_FILE, RedisStore, key_prefix
from tests.support.programs import Redis, unused_port, wait_for


def connect(url, state, name="job", **params):
    return RedisFrontier(RedisFrontier.Options(url=url, params=params), name=name, state=state)


def tasks(count, host="a.test", **fields):
    return [Task(f"{host}/{n}", f"http://{host}/{n}", host, **fields) for n in range(count)]


def begin(url, state, **params):
    frontier = connect(url, state, **params)
    frontier.open_run(Run(1, False, {"key": None}), keep_queue=False)
    token = frontier.join("one")
    history = [HistoryRow("a.test/0", 1, True, b"")]
    frontier.commit(token, Batch(found=tasks(3), log=[b"entry"], history=history, notes={"job": {"job": {}}}))
    return frontier, token


def fails_for_good(call, words):
    with pytest.raises(StoreError, match=words) as caught:
        call()
    assert not isinstance(caught.value, StoreUnavailableError | EvictedError)
    return str(caught.value)


def when_available(call):
    def attempt():
        try:
            return [call()]
        except StoreUnavailableError:
            return None

    return wait_for(attempt)[0]


def test_unreachable_at_the_start_names_the_address_and_not_the_password(tmp_path):
    port = unused_port()
    message = fails_for_good(lambda: connect(f"redis://:hunter2@127.0.0.1:{port}/0", tmp_path), "Cannot reach")
    assert f"127.0.0.1:{port}" in message
    assert "hunter2" not in message


def test_a_restart_is_reported_even_between_calls_and_loses_nothing(tmp_path):
    with Redis(tmp_path, "--appendonly", "yes") as server:
        frontier, token = begin(server.url, tmp_path)
        server.kill()
        server.start()
        with pytest.raises(StoreUnavailableError):
            frontier.lease(token, LeaseRequest())
        with pytest.raises(EvictedError):
            when_available(lambda: frontier.lease(token, LeaseRequest()))
        token = when_available(lambda: frontier.join("one"))
        assert len(frontier.lease(token, LeaseRequest(new_hosts=1, urls_each=9)).grants[0].leases) == 3
        assert frontier.read(0, 9) == [(1, b"entry")]


def test_a_connection_closed_while_idle_and_flushed_scripts_go_unnoticed(redis_server, tmp_path):
    frontier, token = begin(redis_server.url, tmp_path)
    admin = redis.Redis.from_url(redis_server.url)
    admin.script_flush()
    admin.client_kill_filter(_type="normal", skipme=True)
    assert frontier.commit(token, Batch(found=tasks(4))).new == 1


def test_a_write_that_times_out_is_not_sent_again(redis_server, tmp_path):
    frontier, token = begin(redis_server.url, tmp_path, socket_timeout=0.5, retry_on_timeout=True)
    redis_server.process.send_signal(signal.SIGSTOP)
    try:
        with pytest.raises(StoreUnavailableError, match="Timeout"):
            frontier.commit(token, Batch(counters={"sent": 1}))
    finally:
        redis_server.process.send_signal(signal.SIGCONT)
    assert when_available(frontier.status).counters.get("sent", 0) <= 1


def test_a_replica_is_unavailable_until_it_is_promoted(redis_server, tmp_path):
    frontier, token = begin(redis_server.url, tmp_path)
    admin = redis.Redis.from_url(redis_server.url)
    admin.replicaof("127.0.0.1", unused_port())
    with pytest.raises(StoreUnavailableError):
        frontier.commit(token, Batch(found=tasks(4)))
    admin.replicaof("NO", "ONE")
    assert frontier.commit(token, Batch(found=tasks(4))).new == 1


def test_a_full_redis_refuses_whole_batches_and_can_still_be_read(tmp_path):
    with Redis(tmp_path, "--maxmemory", "3mb") as server:
        frontier, token = begin(server.url, tmp_path)
        hosts = []

        def fill():
            for number in range(1000):
                frontier.commit(token, Batch(found=tasks(300, f"h{number}.test"), log=[b"entry"]))
                hosts.append(number)

        fails_for_good(fill, "is full.*maxmemory")
        status = connect(server.url, tmp_path).status()
        assert (status.queued, status.written) == (3 + 300 * len(hosts), 1 + len(hosts))
        frontier.leave(token)
        redis.Redis.from_url(server.url).config_set("maxmemory", 0)
        assert frontier.commit(None, Batch(found=tasks(4))).new == 1


def test_a_policy_that_evicts_our_keys_is_refused(redis_server, tmp_path):
    admin = redis.Redis.from_url(redis_server.url)
    admin.config_set("maxmemory-policy", "allkeys-lru")
    fails_for_good(lambda: connect(redis_server.url, tmp_path), "allkeys-lru.*noeviction")
    admin.config_set("maxmemory-policy", "volatile-lru")
    assert connect(redis_server.url, tmp_path).status().run is None


def test_a_redis_that_comes_back_empty_fails_this_crawl_and_the_next(redis_server, tmp_path):
    frontier, _ = begin(redis_server.url, tmp_path)
    redis_server.kill()
    redis_server.start()
    fails_for_good(lambda: when_available(lambda: frontier.join("one")), "came back empty")
    fails_for_good(lambda: connect(redis_server.url, tmp_path), f"start afresh.*{IDENTITY_FILE}")
    connect(redis_server.url, tmp_path / "new host")
    fails_for_good(lambda: connect(redis_server.url, tmp_path), "another crawl of that name")
    (tmp_path / IDENTITY_FILE).unlink()
    assert connect(redis_server.url, tmp_path).status().run is None


@pytest.mark.parametrize(
    "key", ["header", "urls", "hosts", "sizes", "idle", "queue:a.test", "log", "history", "workers", "notes:job"]
)
def test_a_missing_key_is_an_error_and_never_a_drained_run(redis_server, tmp_path, key):
    frontier, token = begin(redis_server.url, tmp_path)
    assert redis.Redis.from_url(redis_server.url).delete(key_prefix("job") + key)
    fails_for_good(lambda: (frontier.lease(token, LeaseRequest(new_hosts=1)), frontier.notes("job")), "missing keys")


def test_a_newer_format_is_refused(redis_server, tmp_path):
    redis.Redis.from_url(redis_server.url).set(key_prefix("job") + "header", '{"format": 99}')
    fails_for_good(lambda: connect(redis_server.url, tmp_path), "format 99.*Upgrade")


def test_jobs_never_collide_whatever_their_names(redis_server, tmp_path):
    names = ["a", "A", "a}:queue:{a", "a%7D", "a}", "a:b", "*", "ä ö", ""]
    frontiers = [connect(redis_server.url, tmp_path, name) for name in names]
    for count, frontier in enumerate(frontiers):
        assert frontier.open_run(Run(1, False, {}), keep_queue=False)
        frontier.commit(None, Batch(found=tasks(count)))
    assert [frontier.status().queued for frontier in frontiers] == list(range(len(names)))


def test_a_long_queue_is_turned_over_in_steps_that_any_client_finishes(redis_server, tmp_path, monkeypatch):
    frontier, _ = begin(redis_server.url, tmp_path)
    frontier.commit(None, Batch(found=tasks(3000) + tasks(700, "fed.test", flags=Flag.FED)))
    with monkeypatch.context() as opener_dies:
        opener_dies.setattr("spongescrapy.frontier.redis.store.RedisStore.turn_over", lambda store: None)
        assert frontier.open_run(Run(2, False, {}), keep_queue=False)
    other = connect(redis_server.url, tmp_path / "other")
    assert other.status(5).hosts == [("fed.test", 700)]
    assert len(list(other.visits())) == 700


def test_a_new_limit_reaches_more_hosts_than_one_call_takes(redis_server, tmp_path):
    frontier, token = begin(redis_server.url, tmp_path)
    frontier.commit(None, Batch(found=[task for n in range(1500) for task in tasks(1, f"h{n}.test")]))
    offers = [frontier.lease(token, LeaseRequest(new_hosts=5, limits=Limits(per_host=0))) for _ in range(6)]
    assert [offer.grants for offer in offers] == [[]] * 6
    assert (offers[0].drained, offers[-1].drained) == (False, True)
    assert not frontier.lease(token, LeaseRequest(limits=Limits(per_host=1))).drained


def restart(server):
    """Redis seeds its hash function anew, so a scan's cursor from before means another place."""
    server.stop()
    server.start()
    admin = redis.Redis.from_url(server.url)
    wait_for(lambda: not admin.info()["loading"])


@pytest.mark.parametrize("keep_queue", [False, True])
def test_a_restart_in_the_middle_of_a_turnover_loses_no_url(tmp_path, monkeypatch, keep_queue):
    with Redis(tmp_path, "--appendonly", "yes") as server:
        frontier, _ = begin(server.url, tmp_path)
        frontier.commit(None, Batch(found=tasks(2000) + tasks(700, "fed.test", flags=Flag.FED)))
        with monkeypatch.context() as opener_dies:
            opener_dies.setattr(RedisStore, "turn_over", lambda store: [store.call("turn_over", {}) for _ in range(2)])
            assert frontier.open_run(Run(2, False, {}), keep_queue=keep_queue)
        restart(server)
        other = connect(server.url, tmp_path)
        assert other.status().queued == len(list(other.visits())) == 700 + 2000 * keep_queue


def test_a_restart_while_a_new_limit_spreads_leaves_no_host_out(tmp_path):
    with Redis(tmp_path, "--appendonly", "yes") as server:
        frontier, token = begin(server.url, tmp_path)
        frontier.commit(None, Batch(found=[task for n in range(1500) for task in tasks(1, f"h{n}.test")]))
        demand = LeaseRequest(limits=Limits(per_host=0))
        frontier.lease(token, demand)
        restart(server)
        other = connect(server.url, tmp_path)
        token = other.join("one")
        assert [other.lease(token, demand).drained for _ in range(6)][-1]
