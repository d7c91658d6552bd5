import json
import socket
import ssl
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pytest

from tests.net.servers import write_certificates
from tests.support.broker import Broker
from tests.writers.bench import record
from tests.writers.guarantees import outlast_a_restart


@pytest.fixture(scope="module")
def broker(tmp_path_factory):
    with Broker(tmp_path_factory.mktemp("activemq")) as server:
        yield server


def stomp_job(bench, url, destination="/queue/unused", **options):
    return bench({"type": "stomp", "url": url, "destination": destination} | options)


def test_records_arrive_whole_and_in_order(bench, broker):
    records = [record(number, text="Zoë\0\n\n😀") for number in range(120)]
    stomp_job(bench, broker.url, "/queue/whole", batch_size=50).deliver(*records)
    frames = broker.drain("/queue/whole")
    assert [json.loads(frame.body) for frame in frames] == records
    assert (frames[0].headers["persistent"], frames[0].headers["jobId"]) == ("true", "test")


def test_a_restart_loses_nothing(bench, broker, caplog):
    outlast_a_restart(stomp_job(bench, broker.url, "/queue/restart", retry_for=120), broker, caplog)
    assert [json.loads(frame.body)["id"] for frame in broker.drain("/queue/restart")] == ["0", "1"]


def test_a_wrong_password_fails_at_once(bench, broker):
    error = str(stomp_job(bench, broker.url.replace(broker.password, "hunter2")).attempt(record(0)))
    assert [word in error for word in ("stomp writer", "password", "hunter2", "after")] == [True, True, False, False]


@pytest.mark.parametrize("count", [1, 400])
def test_a_refused_message_is_not_taken_for_delivered(bench, broker, count):
    run = stomp_job(bench, broker.url, "/queue/closed.pages")
    assert "not authorized" in str(run.attempt(list(map(record, range(count)))))
    assert run.frontier.notes("run:cursors")["writers.0"] == {"entry": 0}


def test_a_server_that_says_nothing_times_out(bench):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        url = f"stomp://127.0.0.1:{silent.getsockname()[1]}"
        assert "did not answer" in str(stomp_job(bench, url, timeout=0.3, retry_for=0.2).attempt())


def test_no_password_goes_to_a_broker_whose_certificate_is_not_trusted(bench, tmp_path):
    write_certificates(tmp_path)
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    context.load_cert_chain(tmp_path / "site.pem")

    def listen(server):
        with suppress(OSError), context.wrap_socket(server.accept()[0], server_side=True) as connection:
            return connection.recv(4096)
        return b""

    with socket.create_server(("127.0.0.1", 0)) as server, ThreadPoolExecutor() as pool:
        server.settimeout(30)
        heard = pool.submit(listen, server)
        url = f"stomp+ssl://me:hunter2@127.0.0.1:{server.getsockname()[1]}"
        error = stomp_job(bench, url, timeout=5, retry_for=0).attempt()
    assert heard.result() == b""
    assert "certificate is not trusted" in str(error)
