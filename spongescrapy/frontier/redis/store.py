"""One job's keys in Redis, and the proof that they are still the ones that the crawl directory knows."""

import copy
import time
import uuid
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, Self
from urllib.parse import quote

import orjson

from spongescrapy.errors import EvictedError, StoreError
from spongescrapy.files import replacing
from spongescrapy.frontier.redis.connection import LoadingError, RedisConnection, ScriptRefusalError
from spongescrapy.frontier.redis.options import RedisOptions
from spongescrapy.frontier.redis.scripts import script_for

IDENTITY_FILE = "redis-store-id"

_KEYS_AT_ONCE = 1000
_RECENT_KEYS = 50_000
_LOADING_SECONDS = 60


def key_prefix(name: str) -> str:
    """The quoted name holds no brace, so no job's prefix starts another's."""
    return f"sponge:{{{quote(name, safe='')}}}:"


class RedisStore:
    """Calls the Lua scripts on one job's keys, and checks that they are this crawl's."""

    def __init__(self, options: RedisOptions, name: str, state: Path) -> None:
        self._options, self._name, self._identity_file = options, name, state / IDENTITY_FILE
        self._header = key_prefix(name) + "header"
        # While a cluster moves the slot, it refuses a call that names a missing key. So no script stops halfway.
        self._keys = (self._header, key_prefix(name) + "absent")
        self.link = RedisConnection(options, self._header)
        self._id = self._read_identity()
        try:
            self._attach()
        except StoreError as error:
            self.link.close()
            raise StoreError(str(error)) from error

    def clone(self) -> Self:
        twin = copy.copy(self)
        twin.link = self.link_to(self._header)
        return twin

    def link_to(self, key: str) -> RedisConnection:
        """Another connection, which in a cluster leads to the node that holds `key`."""
        return RedisConnection(self._options, key, self.link.nodes)

    def call(self, name: str, args: dict[str, Any], blobs: Sequence[bytes] = ()) -> Any:
        """Runs one of the calls in `lua/`. Arguments that are `None` are left out."""
        text = orjson.dumps({key: value for key, value in args.items() if value is not None})
        # A worker from before a restart may remember commits that Redis has lost, so it must join again.
        if (token := args.get("token")) and name != "leave" and not token.endswith(self._server_mark()):
            raise self._explain("evicted")
        while True:
            try:
                return self.link.run(script_for(name), self._keys, self._id, name, text, *blobs)
            except ScriptRefusalError as refusal:
                if str(refusal) != "turnover":
                    raise self._explain(*str(refusal).split()) from None
            self.turn_over()

    def new_token(self) -> str:
        """Random, since a counter would repeat itself after Redis has lost its last writes."""
        return uuid.uuid4().hex[:16] + self._server_mark()

    def _server_mark(self) -> str:
        return self.link.server_id()[:8]

    def turn_over(self) -> None:
        while self.call("turn_over", {}):
            pass

    def get(self, keys: Sequence[str], **where: str) -> Iterator[tuple[str, bytes]]:
        for start in range(0, len(keys), _KEYS_AT_ONCE):
            some = list(keys[start : start + _KEYS_AT_ONCE])
            values = self.call("get", {"keys": some, **where})
            yield from ((key, value) for key, value in zip(some, values, strict=True) if value is not None)

    def scan(self, **args: Any) -> Iterator[tuple[str, bytes]]:
        # When a hash shrinks under a scan, Redis repeats some of the keys that it gave last.
        recent: set[bytes] = set()
        older: set[bytes] = set()
        cursor = None
        while cursor != b"0":
            cursor, *items = self.call("scan", {"cursor": (cursor or b"0").decode(), **args})
            for key, value in zip(items[::2], items[1::2], strict=True):
                if key not in recent and key not in older:
                    recent.add(key)
                    yield key.decode(), value
            if len(recent) > _RECENT_KEYS:
                recent, older = set(), recent

    def _attach(self) -> None:
        give_up = time.monotonic() + _LOADING_SECONDS
        while True:
            try:
                found = self._identify()
                break
            except LoadingError:
                if time.monotonic() > give_up:
                    raise
                time.sleep(0.1)
        if not self._id:
            self._id = found
            self._write_identity()

    def _identify(self) -> str:
        try:
            return str(self.call("identify", {}).decode())
        except _EmptyError:
            if self._id:
                raise
        return str(self.call("create", {"id": uuid.uuid4().hex}).decode())

    def _read_identity(self) -> str:
        return self._identities().get(self._name, "")

    def _identities(self) -> dict[str, str]:
        try:
            return dict(orjson.loads(self._identity_file.read_bytes()))
        except FileNotFoundError:
            return {}
        except (OSError, ValueError, TypeError) as error:
            raise StoreError(f"Cannot read {self._identity_file}: {error}. Delete it to go on.") from error

    def _write_identity(self) -> None:
        try:
            self._identity_file.parent.mkdir(parents=True, exist_ok=True)
            with replacing(self._identity_file) as file:
                file.write(orjson.dumps(self._identities() | {self._name: self._id}))
        except OSError as error:
            raise StoreError(f"Cannot write {self._identity_file}: {error.strerror}.") from error

    def _explain(self, reason: str, *details: str) -> StoreError:
        title, job = self.link.title, f"the job {self._name!r}"
        afresh = f"delete {self._identity_file} and add --new-run, or use a new --dir"
        match reason:
            case "evicted":
                return EvictedError(f"{title} has taken this worker for dead, or it is not the coordinator.")
            case "no-run":
                return StoreError(f"{title} has no run of {job}.")
            case "format":
                return StoreError(
                    f"{title} holds {job} in format {details[0]}, and this release reads up to {details[1]}. "
                    "Upgrade it."
                )
            case "empty":
                return _EmptyError(
                    f"{title} has lost the queue and the history of {job}: it came back empty, was flushed, or is "
                    f"another server. Restore its data (appendonly yes keeps it). To start afresh, {afresh}."
                )
            case "replaced":
                return StoreError(
                    f"{title} has lost the data of {job} that this directory knows, and holds another crawl of that "
                    f"name. To join that one, use a new --dir, or delete {self._identity_file}."
                )
        return StoreError(
            f"{title} is missing keys of {job}: they were evicted or deleted. Restore its data. To start afresh, "
            f"delete the keys that match {key_prefix(self._name)}*, and {afresh}."
        )


class _EmptyError(StoreError):
    pass
