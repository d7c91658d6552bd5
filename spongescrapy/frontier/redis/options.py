"""Where Redis is, and its password."""

import os
import re
from typing import Any
from urllib.parse import unquote, urlsplit

import redis
from pydantic import Field, field_validator

from spongescrapy.job.schema import Options
from spongescrapy.redis_client import SCHEMES, make_client

URL_VARIABLE = "SPONGE_REDIS_URL"
PASSWORD_VARIABLE = "SPONGE_REDIS_PASSWORD"
START_URLS_KEY = "%(name)s:start_urls"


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
        if url is not None and url.partition("://")[0] not in SCHEMES:
            raise ValueError(f"write it as redis://host:6379/0. The schemes are {', '.join(SCHEMES)}")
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


def client_for(options: RedisOptions) -> redis.Redis:
    """A client for these options. A password that they lack comes from the environment."""
    params = options.params
    if "password" in (sentinel := params.get("sentinel_kwargs") or {}) and _is_missing(sentinel["password"]):
        params = params | {"sentinel_kwargs": sentinel | {"password": os.environ.get(PASSWORD_VARIABLE)}}
    client = make_client(options.url, params)
    connection = client.connection_pool.connection_kwargs
    if _is_missing(connection.get("password")):
        connection["password"] = _password_from_environment(options)
    return client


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
