import re
from collections.abc import Iterator
from contextlib import contextmanager

import orjson
import redis
from pydantic import Field, field_validator

from spongescrapy.errors import WriterError
from spongescrapy.frontier.history import Record
from spongescrapy.redis_client import SCHEMES, make_client
from spongescrapy.writers.base import ServerOptions, Writer, WriterContext, WriterUnavailableError
from spongescrapy.writers.servers import check_url


class RedisWriterOptions(ServerOptions):
    url: str = Field(description="The server, such as `redis://:password@host:6379/0`. `rediss://` is TLS.")
    stream: str | None = Field(
        default=None, min_length=1, description="The stream's key. By default, the job's name and `:records`."
    )

    @field_validator("url")
    @classmethod
    def _check_url(cls, url: str) -> str:
        # Of several Sentinels, the last stands for all.
        check_url(re.sub(r"(\+sentinel://(?:[^/]*@)?)[^/@]*,", r"\1", url), SCHEMES, "redis://host:6379/0")
        return url


class RedisWriter(Writer):
    """Adds each record to a Redis stream, as JSON in the field `record`."""

    Options = RedisWriterOptions

    def __init__(self, options: RedisWriterOptions, context: WriterContext) -> None:
        super().__init__(options, context)
        self._stream = options.stream or f"{context.job_name}:records"
        timeouts = dict.fromkeys(("socket_timeout", "socket_connect_timeout"), options.timeout)
        self._client = make_client(options.url, timeouts)

    def open(self) -> None:
        with _sorting_faults():
            self._client.ping()

    def write(self, records: list[Record]) -> None:
        pipeline = self._client.pipeline(transaction=False)
        for record in records:
            pipeline.xadd(self._stream, {"record": orjson.dumps(record)})
        with _sorting_faults():
            # Left to itself, the library would put the whole record into the message.
            for answer in pipeline.execute(raise_on_error=False):
                if isinstance(answer, Exception):
                    raise answer

    def close(self) -> None:
        self._client.close()


@contextmanager
def _sorting_faults() -> Iterator[None]:
    try:
        yield
    except redis.exceptions.AskError as error:  # MOVED too.
        raise WriterError(
            "the server is part of a Redis Cluster, and the writer needs one server or Sentinel"
        ) from error
    except redis.RedisError as error:
        is_outage = isinstance(error, redis.ConnectionError | redis.TimeoutError | redis.ReadOnlyError)
        is_refusal = isinstance(error, redis.AuthenticationError) or "CERTIFICATE_VERIFY_FAILED" in str(error)
        raise (WriterUnavailableError if is_outage and not is_refusal else WriterError)(str(error)) from error
