"""What every writer to a server is held to."""

from tests.support.programs import wait_for
from tests.writers.bench import record, settle


def outlast_a_restart(run, server, caplog):
    """Delivers the records 0 and 1."""
    with run.delivering() as delivery:
        delivery.notify(run.log(record(0)))
        settle(delivery)
        server.stop()
        try:
            delivery.notify(run.log(record(1)))
            wait_for(lambda: "is unavailable" in caplog.text)
            wait_for(lambda: "site.test/1" in run.output("crawl.log").read_text())
            assert (delivery.lag, delivery.error) == (1, None)
        finally:
            server.start()
        settle(delivery)
