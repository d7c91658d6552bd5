import json

import redis

from tests.support.programs import Redis, Server, need, unused_port
from tests.writers.bench import record
from tests.writers.guarantees import outlast_a_restart


def streamed(server, key="test:records"):
    with redis.Redis.from_url(server.url) as client:
        return [json.loads(fields[b"record"]) for _, fields in client.xrange(key)]


def test_a_restart_loses_nothing(bench, tmp_path, caplog):
    with Redis(tmp_path, "--appendonly", "yes") as server:
        outlast_a_restart(bench({"type": "redis", "url": server.url}), server, caplog)
        assert streamed(server) == [record(0), record(1)]


def test_a_wrong_password_fails_at_once(bench, tmp_path):
    with Redis(tmp_path, "--requirepass", "right") as server:
        error = str(bench({"type": "redis", "url": server.url.replace("//", "//:hunter2@")}).attempt(record(0)))
    assert [word in error for word in ("redis writer", "password", "hunter2", "after")] == [True, True, False, False]


def test_a_key_of_another_kind_and_a_full_server_fail_at_once(bench, redis_server):
    run = bench({"type": "redis", "url": redis_server.url, "stream": "taken"})
    with redis.Redis.from_url(redis_server.url) as client:
        client.set("taken", 1)
        assert "failed: WRONGTYPE" in str(run.attempt(record(0)))
        client.delete("taken")
        client.config_set("maxmemory", 1)
        assert "maxmemory" in str(run.attempt())
        client.config_set("maxmemory", 0)
    run.deliver()
    assert streamed(redis_server, "taken") == [record(0)]


def test_the_master_is_found_through_sentinel(bench, redis_server, tmp_path):
    port = unused_port()
    (settings := tmp_path / "sentinel.conf").write_text(f"sentinel monitor main 127.0.0.1 {redis_server.port} 1\n")
    with Server([need("redis-server"), settings, "--sentinel", "--bind", "127.0.0.1", "--port", port], port):
        url = f"redis+sentinel://127.0.0.1:{unused_port()},127.0.0.1:{port}/main"
        bench({"type": "redis", "url": url}).deliver(record(0))
    assert streamed(redis_server) == [record(0)]
