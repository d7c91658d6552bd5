"""scrapy-redis's start-URL key: a list, set or sorted set that other programs push URLs to."""

import logging
import threading
from collections.abc import Callable
from typing import TYPE_CHECKING

import orjson

from spongescrapy.errors import StoreError
from spongescrapy.formats.seeds import without_password
from spongescrapy.frontier.model import Batch, Flag, Task
from spongescrapy.frontier.redis.scripts import load_script
from spongescrapy.terminal import one_line
from spongescrapy.web.identity import UrlKeys
from spongescrapy.web.urls import host_of, seed_url

if TYPE_CHECKING:
    from spongescrapy.frontier.redis import RedisFrontier

logger = logging.getLogger(__name__)

_BATCH = 500
_POLL_SECONDS = 0.2
_MAX_WARNINGS = 20


class StartUrlFeed:
    """Moves pushed URLs into the run, off the event loop's thread, while this process is the coordinator."""

    def __init__(self, frontier: "RedisFrontier", keys: UrlKeys, own_token: Callable[[], str | None]) -> None:
        self._frontier = frontier.clone()
        self._keys = keys
        self._own_token = own_token
        self._warned: set[str] = set()
        self._closing = threading.Event()
        self._thread = threading.Thread(target=self._follow, name="start URLs", daemon=True)

    def start(self) -> None:
        self._thread.start()

    def close(self) -> None:
        self._closing.set()
        self._thread.join(1)

    def move_some(self) -> bool:
        """An item leaves the key only after its URL is in the queue, so a `kill -9` loses none."""
        token = self._own_token()
        if token is None:
            return False
        kind, *items = self._run("peek", str(_BATCH))
        if kind not in (b"none", b"list", b"set", b"zset"):
            self._warn(f"It is a {kind.decode()}, so it is passed over. Use RPUSH, SADD or ZADD.")
        if not items or not any(each.coordinator and each.token == token for each in self._frontier.status().workers):
            return False
        urls = filter(None, map(self._url_in, items))
        tasks = [Task(self._keys.key(url), url, host_of(url), flags=Flag.FED) for url in urls]
        self._frontier.commit(token, Batch(found=tasks))
        self._run("remove", *items)
        return True

    def _follow(self) -> None:
        while not self._closing.is_set():
            try:
                moved = self.move_some()
            except StoreError as error:
                logger.debug("%s", error)  # The worker meets the same fault, and deals with it.
                moved = False
            if not moved:
                self._closing.wait(_POLL_SECONDS)
        self._frontier.close()

    def _run(self, *args: str | bytes) -> list[bytes]:
        link, key = self._frontier.start_urls_link, self._frontier.start_urls_key
        reply: list[bytes] = link.run(load_script("start_urls"), [key], *args)
        return reply

    def _url_in(self, item: bytes) -> str | None:
        try:
            text = item.decode("utf-8-sig").strip()
            fields = orjson.loads(text) if text.startswith("{") else {"url": text}
        except ValueError:
            fields = {}
        url = seed_url(fields["url"]) if isinstance(fields.get("url"), str) else None
        if url is None:
            shown = one_line(without_password(item.decode(errors="replace"))[:200])
            self._warn(f'Skipped {shown!r}: it is neither a URL nor JSON with a "url".')
        elif str(fields.get("method", "GET")).upper() != "GET":
            self._warn(f"Skipped {url}: a crawl sends only GET.")
            return None
        elif len(fields) > 1 + ("method" in fields):
            self._warn('Only the "url" of a JSON item is used.')
        return url

    def _warn(self, message: str) -> None:
        if message not in self._warned and len(self._warned) < _MAX_WARNINGS:
            self._warned.add(message)
            logger.warning("The Redis key %s: %s", self._frontier.start_urls_key, message)
