"""The entries of services that share a Redis."""

import re
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import redis

from spongescrapy.errors import StoreUnavailableError, UsageError
from spongescrapy.frontier.redis.options import PASSWORD_VARIABLE, RedisOptions, client_for
from spongescrapy.frontier.redis.store import key_prefix
from spongescrapy.job.masks import redact_url
from spongescrapy.service.entries import Change, JobEntry, JobRegistry
from spongescrapy.service.root import FORMAT, check_format

_FORMAT, _JOBS, _STAMPS, _REMOVED = (f"sponge-service:{name}" for name in ("format", "jobs", "stamps", "removed"))


class RedisRegistry(JobRegistry):
    """Each write gives an entry a new stamp, so a look at all of them fetches only those that changed."""

    def __init__(self, url: str) -> None:
        self.url = url
        try:
            options = RedisOptions(url=url)
            self._redis: Any = client_for(options)
        except ValueError:
            raise UsageError("--redis takes a URL such as redis://:password@host:6379/0.") from None
        self._title = f"Redis at {options.address}"
        self._known: dict[bytes, JobEntry] = {}
        with self._reporting():
            check_format(int(self._redis.get(_FORMAT) or FORMAT), f"The list of jobs in {self._title}")
            self._redis.set(_FORMAT, FORMAT)

    @property
    def masked_url(self) -> str:
        """For a child's command line. It finds the password in `password_variables`."""
        return redact_url(self.url)

    @property
    def password_variables(self) -> dict[str, str]:
        password = self._redis.connection_pool.connection_kwargs.get("password")
        return {PASSWORD_VARIABLE: password} if password else {}

    def entries(self) -> dict[str, JobEntry]:
        with self._reporting():
            stamps, earlier = self._redis.hgetall(_STAMPS), self._known
            known = {stamp: earlier[stamp] for stamp in stamps.values() if stamp in earlier}
            if changed := [job_id for job_id, stamp in stamps.items() if stamp not in known]:
                found = zip(changed, self._redis.hmget(_JOBS, changed), strict=True)
                known |= {stamps[job_id]: JobEntry.decode(data) for job_id, data in found if data}
        self._known = known
        return {entry.id: entry for entry in known.values()}

    def add(self, entry: JobEntry) -> None:
        with self._reporting(), self._redis.pipeline() as pipe:
            pipe.hsetnx(_JOBS, entry.id, entry.encode()).hset(_STAMPS, entry.id, uuid.uuid4().hex)
            pipe.srem(_REMOVED, entry.id).execute()

    def update(self, job_id: str, change: Change) -> JobEntry | None:
        def attempt(pipe: Any) -> JobEntry | None:
            if (data := pipe.hget(_JOBS, job_id)) is None:
                return None
            before = JobEntry.decode(data)
            if (after := change(before)) != before:
                pipe.multi()
                pipe.hset(_JOBS, job_id, after.encode()).hset(_STAMPS, job_id, uuid.uuid4().hex)
            return after

        with self._reporting():
            entry: JobEntry | None = self._redis.transaction(attempt, _JOBS, value_from_callable=True)
        return entry

    def remove(self, job_id: str) -> None:
        with self._reporting(), self._redis.pipeline() as pipe:
            pipe.hdel(_JOBS, job_id).hdel(_STAMPS, job_id).sadd(_REMOVED, job_id).execute()

    def removed(self, job_ids: list[str]) -> list[str]:
        with self._reporting():
            marks = self._redis.smismember(_REMOVED, job_ids) if job_ids else []
        return [job_id for job_id, mark in zip(job_ids, marks, strict=True) if mark]

    def purge(self, job_id: str) -> None:
        """Deletes a job's frontier and history, whose name ends in its id."""
        before, after = (re.sub(r"[][*?\\]", r"\\\g<0>", part) for part in key_prefix(f"~{job_id}").split("~"))
        with self._reporting():
            for key in self._redis.scan_iter(f"{before}*{after}*", count=1000):
                self._redis.unlink(key)

    @contextmanager
    def _reporting(self) -> Iterator[None]:
        try:
            yield
        except (redis.RedisError, OSError) as error:
            raise StoreUnavailableError(f"Cannot use {self._title}: {error}") from error
