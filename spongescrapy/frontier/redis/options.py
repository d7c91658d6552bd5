"""Where Redis is, and how a client for it is made."""

import os
import pkgutil
import re
import sys
from typing import Any
from urllib.parse import unquote, urlsplit

import redis
from pydantic import Field, field_validator
from redis.backoff import NoBackoff
from redis.connection import parse_url
from redis.retry import Retry

from spongescrapy.job.schema import Options

URL_VARIABLE = "SPONGE_REDIS_URL"
PASSWORD_VARIABLE = "SPONGE_REDIS_PASSWORD"
START_URLS_KEY = "%(name)s:start_urls"

_SCHEMES = ("redis", "rediss", "unix", "redis+sentinel", "rediss+sentinel")
_SENTINEL_PORT = 26379
_TIMEOUTS = {"socket_timeout": 5, "socket_connect_timeout": 3}


class RedisOptions(Options):
    url: str | None = Field(
        default=None,
        description="`redis://[[user]:password@]host[:port][/db]`, `rediss://` for TLS, `unix://`, or "
        "`redis+sentinel://[[user]:password@]host[:port],.../service[/db]`.",
    )
    params: dict[str, Any] = Field(
        default={},
        description="Arguments of the client, as in scrapy-redis's `REDIS_PARAMS`. For Sentinel, also `sentinels` "
        "(pairs of host and port), `service_name` and `sentinel_kwargs`.",
    )
    start_urls_key: str = Field(
        default=START_URLS_KEY,
        description="URLs pushed to this list, set or sorted set are crawled. `%(name)s` is the job's name.",
    )

    @field_validator("url")
    @classmethod
    def _has_known_scheme(cls, url: str | None) -> str | None:
        if url is not None and url.partition("://")[0] not in _SCHEMES:
            raise ValueError(f"write it as redis://host:6379/0. The schemes are {', '.join(_SCHEMES)}")
        return url

    @property
    def address(self) -> str:
        """For messages: it holds no password."""
        if self.url:
            scheme, _, rest = self.url.partition("://")
            rest = re.sub(r"[?&]\w*password=.*", "", rest)  # It may hold an @.
            return f"{scheme}://{rest.rpartition('@')[2].partition('?')[0]}"
        if "sentinels" in self.params:
            return f"the Sentinel service {self.params.get('service_name')}"
        host = f"{self.params.get('host', 'localhost')}:{self.params.get('port', 6379)}"
        return str(self.params.get("unix_socket_path", host))


def make_client(options: RedisOptions) -> redis.Redis:
    """A client that is not connected yet, and that tries nothing twice."""
    params = _arguments(options)
    params.update(retry=Retry(NoBackoff(), 0), decode_responses=False, encoding="utf-8")
    params.pop("retry_on_timeout", None)
    if "sentinels" in params:
        params["redis_cls"] = _master_of
    elif isinstance(params.get("redis_cls"), str):
        params["redis_cls"] = pkgutil.resolve_name(params["redis_cls"])

    client: redis.Redis
    if "scrapy" in sys.modules:
        from scrapy_redis.connection import get_redis

        client = get_redis(**params)
    else:
        # Importing scrapy-redis imports Scrapy, which would make `sponge status` a second slower.
        make, url = params.pop("redis_cls", redis.Redis), params.pop("url", None)
        client = make.from_url(url, **params) if url else make(**params)

    connection = client.connection_pool.connection_kwargs
    if _is_missing(connection.get("password")):
        connection["password"] = _password_from_environment(options)
    return client


def _arguments(options: RedisOptions) -> dict[str, Any]:
    params: dict[str, Any] = _TIMEOUTS | {"protocol": 2} | options.params
    if not options.url:
        return params
    if "+sentinel://" not in options.url:
        return params | {"url": options.url}
    parts = urlsplit(options.url)
    places = [urlsplit(f"//{place}") for place in parts.netloc.rpartition("@")[2].split(",")]
    service, _, db = parts.path.strip("/").partition("/")
    params |= parse_url(f"redis://?{parts.query}")  # type: ignore[no-untyped-call]
    params |= {
        "sentinels": [(place.hostname, place.port or _SENTINEL_PORT) for place in places],
        "service_name": unquote(service),
        "db": int(db or params.get("db", 0)),
    }
    given = {"username": parts.username, "password": parts.password}
    params |= {name: unquote(value) for name, value in given.items() if value}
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
    if "password" in own and _is_missing(own["password"]):
        own["password"] = os.environ.get(PASSWORD_VARIABLE)
    master: redis.Redis = Sentinel(sentinels, sentinel_kwargs=own, **params).master_for(service_name)
    return master


def _is_missing(password: str | None) -> bool:
    """A stored job has stars in place of its secrets."""
    return not password or not password.strip("*")


def _password_from_environment(options: RedisOptions) -> str | None:
    url = os.environ.get(URL_VARIABLE, "")
    parts = urlsplit(url)
    if parts.password and _server_of(RedisOptions.model_construct(url=url)) == _server_of(options):
        return unquote(parts.password)
    return os.environ.get(PASSWORD_VARIABLE) or None


def _server_of(options: RedisOptions) -> str:
    place = options.address.rpartition("://")[2]
    return (place.partition("/")[0] or place).removesuffix(":6379")
