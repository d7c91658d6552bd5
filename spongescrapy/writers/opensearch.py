import base64
from contextlib import suppress
from typing import Any, Self

import orjson
from pydantic import Field, model_validator

from spongescrapy.errors import WriterError
from spongescrapy.frontier.history import Record
from spongescrapy.writers.base import WriterUnavailableError
from spongescrapy.writers.http import is_passing
from spongescrapy.writers.searchbase import FORBIDDEN, NOT_FOUND, SearchServerOptions, SearchServerWriter, document_id

# A page's first value must not fix a field's type so that the next page's is refused.
_NEW_INDEX = {
    "settings": {"index.mapping.ignore_malformed": True},
    "mappings": {
        "date_detection": False,
        "dynamic_templates": [
            {"numbers": {"match_mapping_type": "long", "mapping": {"type": "double"}}},
            {"objects": {"match_mapping_type": "object", "mapping": {"type": "object", "enabled": False}}},
        ],
        "properties": {
            **{name: {"type": "keyword", "ignore_above": 8000} for name in ("id", "type", "url", "anchor")},
            **{name: {"type": "text"} for name in ("title", "headings", "text")},
            "fetched_at": {"type": "date"},
        },
    },
}


class OpensearchOptions(SearchServerOptions):
    index: str | None = Field(
        default=None,
        pattern=r"^[a-z0-9][a-z0-9_.-]{0,254}$",
        description="The index or alias, in lower case. By default, the job's name. Made if missing.",
    )
    user: str | None = Field(default=None, description="For basic authentication.")
    password: str | None = Field(default=None, description="That user's password.")

    @model_validator(mode="after")
    def _check_login(self) -> Self:
        if (self.user is None) != (self.password is None) or (self.user and self.api_key):
            raise ValueError("give `user` and `password` together, or `api_key` alone")
        return self


class OpensearchWriter(SearchServerWriter):
    """Keeps an index in OpenSearch or Elasticsearch equal to the site."""

    Options = OpensearchOptions
    _needs_refresh = False

    def authorization(self) -> str | None:
        if self.options.user is not None:
            return "Basic " + base64.b64encode(f"{self.options.user}:{self.options.password}".encode()).decode()
        return f"ApiKey {self.options.api_key}" if self.options.api_key else None

    def open(self) -> None:
        found = self.endpoint.send("HEAD", f"/{self.index}")
        if found.status == NOT_FOUND:
            made = self.endpoint.send("PUT", f"/{self.index}", orjson.dumps(_NEW_INDEX))
            if b"resource_already_exists_exception" not in made.body:
                self.parse(made)
            self.warn_of_an_empty_store(f"The index {self.index}")
        elif found.is_success:
            self.warn_if_empty(f"/{self.index}/_count", "count")
        elif found.status != FORBIDDEN:  # A user who may only write is refused this.
            raise WriterError(found.summary)

    def holds(self, id: str) -> bool:
        return self.endpoint.send("HEAD", f"/{self.index}/_doc/{document_id(id)}").status != NOT_FOUND

    def send(self, documents: dict[str, Record], deleted: list[str]) -> None:
        lines = [line for id, document in documents.items() for line in ({"index": {"_id": id}}, document)]
        lines += [{"delete": {"_id": id}} for id in deleted]
        body = b"".join(orjson.dumps(line, option=orjson.OPT_APPEND_NEWLINE) for line in lines)
        self._needs_refresh = False
        # The server's own wait for a shard must end before ours.
        path = f"/{self.index}/_bulk?timeout={max(int(self.options.timeout / 2), 1)}s"
        items = self.parse(self.endpoint.send("POST", path, body)).get("items", ())
        if len(items) != len(documents) + len(deleted):
            raise WriterError(f"{self.endpoint.server} did not answer as the bulk API does. Check `url`")
        # The request succeeds even if each of its items fails.
        results = [(action, result) for item in items for action, result in item.items() if "error" in result]
        failed = [result for action, result in results if (action, result["status"]) != ("delete", NOT_FOUND)]
        if lasting := next((result for result in failed if not is_passing(result["status"])), None):
            what = documents.get(lasting["_id"], {}).get("url", lasting["_id"])
            raise WriterError(f"{self.endpoint.server} refused the record of {what!s:.200}: {self.explain(lasting)}")
        if failed:
            raise WriterUnavailableError(f"{len(failed)} records were put off: {self.explain(failed[0])}")
        self._needs_refresh = True

    def explain(self, error: Any) -> str:
        cause = error.get("error", error)
        return f"{cause.get('type')}: {cause.get('reason')}" if isinstance(cause, dict) else str(cause)

    def close(self) -> None:
        if self._needs_refresh:
            self._needs_refresh = False
            with suppress(WriterError):  # The records are safe. This only shows them to searches a second sooner.
                self.endpoint.send("POST", f"/{self.index}/_refresh")
        super().close()
