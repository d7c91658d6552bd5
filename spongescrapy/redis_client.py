"""Makes every Redis client, through scrapy-redis, so that its settings mean the same everywhere."""

import pkgutil
from typing import Any
from urllib.parse import unquote, urlsplit

import redis
from redis.backoff import NoBackoff
from redis.connection import parse_url
from redis.retry import Retry

SCHEMES = ("redis", "rediss", "unix", "redis+sentinel", "rediss+sentinel")

_SENTINEL_PORT = 26379
_DEFAULTS = {"socket_timeout": 5, "socket_connect_timeout": 3, "protocol": 2}


def make_client(url: str | None, params: dict[str, Any]) -> redis.Redis:
    """A client that is not connected yet, and that tries nothing twice. `params` are as in `REDIS_PARAMS`."""
    from scrapy_redis.connection import get_redis  # It imports Scrapy, which checking a job does not need.

    params = _DEFAULTS | params
    if url:
        params |= _sentinel_params(url, params) if "+sentinel://" in url else {"url": url}
    params.update(retry=Retry(NoBackoff(), 0), decode_responses=False, encoding="utf-8")
    params.pop("retry_on_timeout", None)
    if "sentinels" in params:
        params["redis_cls"] = _master_of
    elif isinstance(params.get("redis_cls"), str):
        params["redis_cls"] = pkgutil.resolve_name(params["redis_cls"])
    client: redis.Redis = get_redis(**params)
    return client


def _sentinel_params(url: str, given: dict[str, Any]) -> dict[str, Any]:
    parts = urlsplit(url)
    places = [urlsplit(f"//{place}") for place in parts.netloc.rpartition("@")[2].split(",")]
    service, _, db = parts.path.strip("/").partition("/")
    params: dict[str, Any] = parse_url(f"redis://?{parts.query}")  # type: ignore[no-untyped-call]
    params |= {
        "sentinels": [(place.hostname, place.port or _SENTINEL_PORT) for place in places],
        "service_name": unquote(service),
        "db": int(db or (given | params).get("db", 0)),
    }
    credentials = {"username": parts.username, "password": parts.password}
    params |= {name: unquote(value) for name, value in credentials.items() if value}
    return params | {"ssl": True} if parts.scheme.startswith("rediss") else params


def _master_of(
    sentinels: list[tuple[str, int]],
    service_name: str = "",
    sentinel_kwargs: dict[str, Any] | None = None,
    **params: Any,
) -> redis.Redis:
    from redis.sentinel import Sentinel

    if not service_name:
        raise ValueError("Sentinel needs the name of a service")
    shared = {name: value for name, value in params.items() if name.startswith(("ssl", "socket_", "retry", "protocol"))}
    own = shared | (sentinel_kwargs or {})
    master: redis.Redis = Sentinel(sentinels, sentinel_kwargs=own, **params).master_for(service_name)
    return master
