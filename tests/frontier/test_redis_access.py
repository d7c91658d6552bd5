"""Ways to reach Redis: a password, TLS, a socket file and Sentinel."""

import subprocess

import pytest
import redis

from spongescrapy.errors import StoreUnavailableError
from spongescrapy.frontier.model import Batch
from spongescrapy.frontier.redis import RedisFrontier
from tests.frontier.test_redis_faults import begin, connect, fails_for_good, tasks, when_available
from tests.support.programs import Redis, Server, need, unused_port, wait_for


@pytest.fixture
def locked(tmp_path, monkeypatch):
    for variable in ("SPONGE_REDIS_URL", "SPONGE_REDIS_PASSWORD"):
        monkeypatch.delenv(variable, raising=False)
    with Redis(tmp_path, "--requirepass", "open/sesame") as server:
        server.secret_url = server.url.replace("//", "//:open%2Fsesame@")
        yield server


def test_a_wrong_or_missing_password_says_where_to_put_it(locked, tmp_path):
    fails_for_good(lambda: connect(locked.url, tmp_path), "password.*SPONGE_REDIS_URL or SPONGE_REDIS_PASSWORD")
    assert "hunter2" not in fails_for_good(lambda: connect(locked.url.replace("//", "//:hunter2@"), tmp_path), "wrong")


@pytest.mark.parametrize("password", ["open/sesame", "open#sesame", "open?sesame", "open[sesame"])
def test_a_password_that_breaks_the_url_is_not_shown(locked, tmp_path, password):
    message = fails_for_good(lambda: connect(locked.url.replace("//", f"//:{password}@"), tmp_path), "percent-encode")
    assert "open" not in message
    assert "sesame" not in message


@pytest.mark.parametrize("stored", ["//", "//:***@"])
@pytest.mark.parametrize("variable", ["SPONGE_REDIS_URL", "SPONGE_REDIS_PASSWORD"])
def test_a_stored_url_takes_its_password_from_the_environment(locked, tmp_path, monkeypatch, variable, stored):
    begin(locked.secret_url, tmp_path)
    monkeypatch.setenv(variable, locked.secret_url if variable.endswith("URL") else "open/sesame")
    assert connect(locked.url.replace("//", stored), tmp_path).clone().status().queued == 3


def test_the_password_of_another_server_is_not_sent(locked, tmp_path, monkeypatch):
    monkeypatch.setenv("SPONGE_REDIS_URL", locked.secret_url.replace(str(locked.port), str(unused_port())))
    fails_for_good(lambda: connect(locked.url, tmp_path), "password")


def test_host_port_and_socket_file_as_parameters(tmp_path_factory):
    folder = tmp_path_factory.mktemp("r")
    with Redis(folder, "--unixsocket", folder / "s") as server:
        begin(None, folder, host="127.0.0.1", port=server.port, db=2, decode_responses=True)
        assert connect(f"unix://{folder}/s?db=2", folder).status().queued == 3


def test_tls_verifies_the_certificate(tmp_path):
    key, certificate, port = tmp_path / "key.pem", tmp_path / "certificate.pem", unused_port()
    request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -subj /CN=test"
    names = ["-addext", "subjectAltName=IP:127.0.0.1", "-keyout", key, "-out", certificate]
    subprocess.run([need("openssl"), *request.split(), *names], check=True, capture_output=True)
    tls = ["--tls-port", port, "--tls-key-file", key, "--tls-cert-file", certificate, "--tls-auth-clients", "no"]
    with Redis(tmp_path, *tls):
        url = f"rediss://127.0.0.1:{port}/0"
        fails_for_good(lambda: connect(url, tmp_path), "certificate")
        frontier, _ = begin(f"{url}?ssl_ca_certs={certificate}", tmp_path)
        assert frontier.status().queued == 3
        assert connect(url, tmp_path, ssl_ca_certs=str(certificate)).status().queued == 3
        config, watcher, plain = tmp_path / "sentinel.conf", unused_port(), unused_port()
        config.write_text(f"bind 127.0.0.1\nport {plain}\nsentinel monitor crawls 127.0.0.1 {port} 1\n")
        secure = [*tls[2:], "--tls-port", watcher, "--tls-replication", "yes", "--tls-ca-cert-file", certificate]
        with Server([need("redis-server"), config, "--sentinel", *secure], watcher):
            url = f"rediss+sentinel://127.0.0.1:{watcher}/crawls?ssl_ca_certs={certificate}"
            assert connect(url, tmp_path).status().queued == 3


def test_sentinel_finds_the_master_again_after_a_failover(tmp_path):
    (tmp_path / "replica").mkdir()
    secrets = ["--requirepass", "sesame", "--masterauth", "sesame", "--repl-diskless-sync-delay", "0"]
    master, port = Redis(tmp_path, *secrets), unused_port()
    replica = Redis(tmp_path / "replica", *secrets, "--replicaof", "127.0.0.1", master.port)
    rules = [f"monitor crawls 127.0.0.1 {master.port} 1", "auth-pass crawls sesame"]
    rules += ["down-after-milliseconds crawls 1000", "failover-timeout crawls 2000"]
    config = tmp_path / "sentinel.conf"
    config.write_text(f"bind 127.0.0.1\nport {port}\n" + "".join(f"sentinel {rule}\n" for rule in rules))
    with master, replica:
        copy = redis.Redis("127.0.0.1", replica.port, password="sesame")
        wait_for(lambda: copy.info()["master_link_status"] == "up")
        with Server([need("redis-server"), config, "--sentinel"], port):
            url = f"redis+sentinel://:sesame@127.0.0.1:{unused_port()},127.0.0.1:{port}/crawls/1"
            frontier, token = begin(url, tmp_path)
            fails_for_good(lambda: connect(url.replace("crawls", "other"), tmp_path), "No master found")
            params = {"sentinels": [["127.0.0.1", port]], "service_name": "crawls", "password": "sesame", "db": 1}
            assert connect(None, tmp_path, **params).status().queued == 3
            written = redis.Redis("127.0.0.1", master.port, password="sesame").info()["master_repl_offset"]
            wait_for(lambda: copy.info()["slave_repl_offset"] >= written)
            wait_for(lambda: redis.Redis("127.0.0.1", port).sentinel_slaves("crawls"))
            master.kill()
            with pytest.raises(StoreUnavailableError):
                frontier.commit(token, Batch())
            token = when_available(lambda: frontier.join("one"))
            assert frontier.commit(token, Batch(found=tasks(4))) == (1, 3)


def test_an_address_that_is_no_redis_url_is_a_mistake_in_the_options():
    with pytest.raises(ValueError, match="redis://host:6379/0"):
        RedisFrontier.Options(url="localhost:6379")
