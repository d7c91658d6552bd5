import time
from typing import Any

import orjson
from pydantic import Field

from spongescrapy.errors import WriterError
from spongescrapy.frontier.history import Record
from spongescrapy.writers.searchbase import FORBIDDEN, NOT_FOUND, SearchServerOptions, SearchServerWriter, document_id

FIRST_POLL = 0.01
MAX_POLL = 0.5

_RANKED_FIRST = ("title", "headings", "text")
"""Meilisearch ranks a match by its field, in the order in which it first met the fields."""


class MeilisearchOptions(SearchServerOptions):
    url: str = Field(description="The server, such as `http://localhost:7700`.")
    index: str | None = Field(
        default=None,
        pattern=r"^[A-Za-z0-9_-]{1,400}$",
        description="The index's uid. By default, the job's name. Made if missing.",
    )


class MeilisearchWriter(SearchServerWriter):
    """Keeps an index in Meilisearch equal to the site."""

    Options = MeilisearchOptions

    def authorization(self) -> str | None:
        return f"Bearer {self.options.api_key}" if self.options.api_key else None

    def open(self) -> None:
        found = self.endpoint.send("GET", f"/indexes/{self.index}")
        if found.status == NOT_FOUND:
            task = self._enqueue("/indexes", {"uid": self.index, "primaryKey": "id"})
            self._wait_for(task, harmless="index_already_exists")
            self.warn_of_an_empty_store(f"The index {self.index}")
        elif found.status == FORBIDDEN:  # Either a wrong key, or one that may only write.
            self.parse(self.endpoint.send("GET", "/tasks?limit=1"))
        elif (key := self.parse(found).get("primaryKey")) not in (None, "id"):
            raise WriterError(f"the primary key of the index {self.index} is `{key}`, not `id`. Choose another index")
        else:
            self.warn_if_empty(f"/indexes/{self.index}/documents?limit=1&fields=id", "total")

    def holds(self, id: str) -> bool:
        path = f"/indexes/{self.index}/documents/{document_id(id)}?fields=id"
        return self.endpoint.send("GET", path).status != NOT_FOUND

    def send(self, documents: dict[str, Record], deleted: list[str]) -> None:
        path = f"/indexes/{self.index}/documents"
        if documents:
            ordered = [
                {name: document[name] for name in _RANKED_FIRST if name in document} | document | {"id": id}
                for id, document in documents.items()
            ]
            self._wait_for(self._enqueue(f"{path}?primaryKey=id", ordered))
        if deleted:
            self._wait_for(self._enqueue(f"{path}/delete-batch", deleted), harmless="index_not_found")

    def explain(self, error: Any) -> str:
        return str(error.get("message"))

    def _enqueue(self, path: str, body: object) -> int:
        task = self.parse(self.endpoint.send("POST", path, orjson.dumps(body))).get("taskUid")
        if not isinstance(task, int):
            raise WriterError(f"{self.endpoint.server} did not answer as Meilisearch does. Check `url`")
        return task

    def _wait_for(self, uid: int, *, harmless: str | None = None) -> None:
        """An accepted request is only a task in a queue, which may yet fail."""
        patience = self.options.retry_for + self.options.timeout
        give_up, pause = time.monotonic() + patience, FIRST_POLL
        while (task := self.parse(self.endpoint.send("GET", f"/tasks/{uid}")))["status"] in ("enqueued", "processing"):
            # Sending the records again would only make the queue longer.
            if time.monotonic() > give_up:
                raise WriterError(f"its task {uid} is still {task['status']} after {patience:g} s. Raise `retry_for`")
            time.sleep(pause)
            pause = min(1.5 * pause, MAX_POLL)
        error = task.get("error") or {"code": task["status"], "message": f"it was {task['status']}"}
        if task["status"] != "succeeded" and error["code"] != harmless:
            raise WriterError(f"its task {uid} did not succeed: {self.explain(error)}")
