"""scrapy-redis's start-URL key: a list, set or sorted set that other programs push URLs to."""

from collections.abc import Iterator
from contextlib import contextmanager

from spongescrapy.errors import StoreError
from spongescrapy.frontier.redis.link import Link
from spongescrapy.frontier.redis.scripts import load_script


class StartUrls:
    def __init__(self, link: Link, key: str) -> None:
        self._link, self.key = link, key

    @contextmanager
    def take(self, count: int) -> Iterator[list[bytes]]:
        """Gives the first items, and removes them only once the block has succeeded: a `kill -9` loses none."""
        kind, *items = self._link.run(load_script("start_urls"), self.key, "peek", str(count))
        if kind not in (b"none", b"list", b"set", b"zset"):
            raise StoreError(
                f"{self._link.title} has a {kind.decode()} under the start-URL key {self.key}. "
                "Delete it, and push URLs with RPUSH, SADD or ZADD."
            )
        yield items
        if items:
            self._link.run(load_script("start_urls"), self.key, "remove", *items)
