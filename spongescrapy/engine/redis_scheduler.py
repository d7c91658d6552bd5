"""scrapy-redis's scheduler, queue and dupefilter, over a frontier that loses no URL and pickles nothing."""

import json
from itertools import islice
from typing import Any, cast

from scrapy import Request, Spider
from scrapy.crawler import Crawler
from scrapy.settings import BaseSettings
from scrapy_redis.connection import SETTINGS_PARAMS_MAP
from scrapy_redis.dupefilter import RFPDupeFilter
from scrapy_redis.queue import Base
from scrapy_redis.scheduler import Scheduler

from spongescrapy.engine.extension import RunExtension
from spongescrapy.engine.scheduler import FrontierScheduler
from spongescrapy.errors import StoreError
from spongescrapy.frontier.model import REFUSALS, Verdict
from spongescrapy.frontier.redis import RedisFrontier
from spongescrapy.frontier.redis.start_urls import StartUrlFeed
from spongescrapy.web.identity import UrlKeys
from spongescrapy.web.urls import normalize

_ADDRESS_PARAMS = {"url", "host", "port", "unix_socket_path", "sentinels"}


def backend_options(settings: BaseSettings, url: str | None = None) -> dict[str, Any] | None:
    """The frontier's options by scrapy-redis's settings, or None if they name no server. `url` wins over them."""
    params = settings.getdict("REDIS_PARAMS")
    params |= {name: settings[setting] for setting, name in SETTINGS_PARAMS_MAP.items() if settings.get(setting)}
    if url is None and not _ADDRESS_PARAMS & params.keys():
        return None
    if isinstance(client := params.get("redis_cls"), type):
        params["redis_cls"] = f"{client.__module__}.{client.__qualname__}"  # The crawl directory stores JSON.
    own_url = params.pop("url", None)
    options = {"url": url or own_url, "params": params, "start_urls_key": settings["REDIS_START_URLS_KEY"]}
    return {name: value for name, value in options.items() if value}


class FrontierQueue(Base):  # type: ignore[misc]
    """All workers' queue. A request that is popped stays in it, on lease, until its outcome is committed."""

    def __init__(self, extension: RunExtension[Any, Any], key: str) -> None:
        super().__init__(None, extension.crawler.spider, key, serializer=json)
        self._extension = extension

    def __len__(self) -> int:
        return self._extension.frontier.status().queued

    def push(self, request: Request) -> bool:
        return self._extension.enqueue(request)

    def pop(self, timeout: float = 0) -> Request | None:
        return self._extension.next_request()

    def clear(self) -> None:
        keys = (visit.task.key for visit in self._extension.frontier.visits([Verdict.QUEUED]))
        while some := list(islice(keys, 500)):
            self._extension.frontier.drop(some)


class FrontierDupeFilter(RFPDupeFilter):  # type: ignore[misc]
    """Asks the run's seen set, by the job's own notion of which URLs are one page."""

    def __init__(self, extension: RunExtension[Any, Any]) -> None:
        job = extension.invocation.job
        super().__init__(None, job.name)
        self._frontier, self._keys = extension.frontier, UrlKeys(job.identity)

    def request_fingerprint(self, request: Request) -> str:
        url = normalize(request.url)
        return self._keys.key(url) if url else request.url

    def request_seen(self, request: Request) -> bool:
        try:
            visits = self._frontier.lookup([self.request_fingerprint(request)])
        except StoreError:
            return False  # The commit that queues it checks again.
        return any(visit.verdict not in REFUSALS for visit in visits.values())

    def clear(self) -> None:
        """The seen set is the run's record, and goes only when the next run opens."""


class RedisScheduler(FrontierScheduler, Scheduler):  # type: ignore[misc]
    """The generic spider's scheduler on Redis. It also takes the URLs that are pushed to the start-URLs key."""

    def __init__(self, crawler: Crawler) -> None:
        FrontierScheduler.__init__(self, crawler)
        Scheduler.__init__(self, server=None, persist=True, dupefilter=FrontierDupeFilter(self.extension))
        self.queue = FrontierQueue(self.extension, self.queue_key)
        self._feed: StartUrlFeed | None = None

    def open(self, spider: Spider) -> None:
        if self.extension.invocation.worker_number == 0:
            frontier = cast(RedisFrontier, self.extension.frontier)
            self._feed = StartUrlFeed(frontier, UrlKeys(self.extension.invocation.job.identity), self._own_token)
            self._feed.start()

    def close(self, reason: str) -> None:
        if self._feed is not None:
            self._feed.close()

    def enqueue_request(self, request: Request) -> bool:
        if request.method == "GET" and not request.dont_filter and self.df.request_seen(request):
            self.df.log(request, self.queue.spider)
            return False
        return self.queue.push(request)

    def next_request(self) -> Request | None:
        return self.queue.pop()

    def _own_token(self) -> str | None:
        worker = self.extension.worker
        return worker.run.token if worker else None
