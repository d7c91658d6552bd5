import orjson
from pydantic import Field, field_validator

from spongescrapy.errors import WriterError
from spongescrapy.frontier.history import Record
from spongescrapy.writers.base import ServerOptions, Writer, WriterContext
from spongescrapy.writers.http import TOO_LARGE, HttpEndpoint, RequestHeaders
from spongescrapy.writers.servers import check_url


class WebhookOptions(ServerOptions):
    url: str = Field(description="Where to post. A redirect is not followed.")
    headers: RequestHeaders = Field(default={}, description="Sent with each request, such as `Authorization`.")
    batch_size: int = Field(default=100, ge=1, description="The most records in one request.")

    @field_validator("url")
    @classmethod
    def _check_url(cls, url: str) -> str:
        return check_url(url, ("http", "https"), "https://host/path")


class WebhookWriter(Writer):
    """Posts records in batches, each a JSON array."""

    Options = WebhookOptions

    def __init__(self, options: WebhookOptions, context: WriterContext) -> None:
        super().__init__(options, context)
        self._endpoint = HttpEndpoint(options.url, options.headers, options.timeout)

    def write(self, records: list[Record]) -> None:
        response = self._endpoint.send("POST", body=orjson.dumps(records), read=False)
        if response.status == TOO_LARGE and len(records) > 1:
            self.write(records[: len(records) // 2])
            self.write(records[len(records) // 2 :])
        elif not response.is_success:
            raise WriterError(response.summary)

    def close(self) -> None:
        self._endpoint.close()
