import logging
import os
import queue
import re
import ssl
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any
from urllib.parse import unquote, urlsplit

import orjson
from pydantic import Field, field_validator

from spongescrapy.errors import WriterError
from spongescrapy.frontier.history import Record
from spongescrapy.writers.base import ServerOptions, Writer, WriterContext, WriterUnavailableError
from spongescrapy.writers.servers import check_installed, check_url

_PORTS = {"stomp": 61613, "stomp+ssl": 61614}
# STOMP has no error codes, and a broker that is shutting down sends ERROR too.
_REFUSAL = re.compile("security|password|authori[sz]|access.refused|bad connect|destination|maximum", re.IGNORECASE)


class StompOptions(ServerOptions):
    url: str = Field(
        description="The broker, such as `stomp://user:password@host:61613`. `stomp+ssl://` is TLS, and a path "
        "names a virtual host."
    )
    destination: str = Field(min_length=1, description="Such as `/queue/pages` or `/topic/pages`.")

    @field_validator("url")
    @classmethod
    def _check_url(cls, url: str) -> str:
        check_installed("stomp", "stomp")
        return check_url(url, tuple(_PORTS), "stomp://host:61613")


class _BrokerListener:
    """Hears the broker on stomp.py's thread. Each answer is None for success, or an error."""

    def __init__(self) -> None:
        self.queue: queue.SimpleQueue[WriterError | None] = queue.SimpleQueue()

    def on_connected(self, frame: Any) -> None:
        self.queue.put(None)

    on_receipt = on_connected

    def on_error(self, frame: Any) -> None:
        words = f"{frame.headers.get('message', '')} {(frame.body or '').partition(chr(10))[0]}"
        self.queue.put((WriterError if _REFUSAL.search(words) else WriterUnavailableError)(f"the broker says: {words}"))

    def on_disconnected(self) -> None:
        self.queue.put(WriterUnavailableError("the broker closed the connection"))


class StompWriter(Writer):
    """Sends each record to a STOMP broker, such as ActiveMQ, as a persistent JSON message."""

    Options = StompOptions

    def __init__(self, options: StompOptions, context: WriterContext) -> None:
        super().__init__(options, context)
        # Otherwise the import asks DNS for this host's name, which can take many seconds.
        os.environ.setdefault("STOMP_SKIP_HOSTNAME_SCAN", "1")
        import stomp

        # It logs tracebacks for faults that it raises too, and whole frames when debugging.
        logging.getLogger("stomp.py").setLevel(logging.CRITICAL)
        self._stomp = stomp
        self._url = urlsplit(options.url)
        self._address = (self._url.hostname, self._url.port or _PORTS[self._url.scheme])
        self._connection: Any = None
        self._answers = _BrokerListener()

    def open(self) -> None:
        self._answers = _BrokerListener()
        self._connection = self._stomp.Connection12(
            [self._address],
            vhost=unquote(self._url.path[1:]) or "/",
            timeout=self.options.timeout,
            try_loopback_connect=False,
            reconnect_attempts_max=1,
            reconnect_sleep_max=0,
            # With no length, a JMS consumer gets a TextMessage. JSON holds no NUL, which would end the frame.
            auto_content_length=False,
        )
        if self._url.scheme == "stomp+ssl":
            self._connection.set_ssl([self._address], ssl_version=ssl.PROTOCOL_TLS_CLIENT)
        self._connection.set_listener("answers", self._answers)
        login = [part and unquote(part) for part in (self._url.username, self._url.password)]
        with self._awaiting_answer():
            self._connection.connect(*login)

    def write(self, records: list[Record]) -> None:
        headers = {
            "persistent": "true",
            "content-type": "application/json;charset=utf-8",
            "jobId": self.context.job_name,
        }
        # One transaction with one receipt: the broker syncs its disk for each receipt.
        with self._awaiting_answer():
            headers["transaction"] = self._connection.begin()
            for record in records:
                self._connection.send(self.options.destination, orjson.dumps(record), headers=headers)
            self._connection.commit(headers["transaction"], receipt="commit")

    def close(self) -> None:
        if self._connection is not None:
            self._connection.transport.disconnect_socket()

    @contextmanager
    def _awaiting_answer(self) -> Iterator[None]:
        try:
            yield
            if error := self._answers.queue.get(timeout=self.options.timeout):
                raise error
        except queue.Empty:
            raise WriterUnavailableError(f"the broker did not answer in {self.options.timeout:g} s") from None
        except (OSError, self._stomp.exception.StompException) as error:
            # A broker that refuses a message says why, and hangs up while more are being sent.
            if not self._answers.queue.empty() and (said := self._answers.queue.get()):
                raise said from error
            host, port = self._address
            hint = ", or its certificate is not trusted" if self._url.scheme == "stomp+ssl" else ""
            raise WriterUnavailableError(f"no connection to {host}:{port}{hint}") from error
