"""Keeps a jar in the frontier's notes, for a resume and for the run's other workers."""

import asyncio
import base64
import hashlib
import os
import time
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Any

import orjson

from spongescrapy.errors import StoreError
from spongescrapy.frontier.contract import RUN_SPACE, Frontier
from spongescrapy.frontier.model import Batch
from spongescrapy.net.cookies import MAX_DOMAINS, Cookie, CookieJar, domains_of

if TYPE_CHECKING:
    from cryptography.hazmat.primitives.ciphers.aead import AESGCM

COOKIES = f"{RUN_SPACE}cookies"
"""Domain to its encrypted cookies."""
SAVES = f"{RUN_SPACE}cookie-saves"
"""Process to how often it has saved. While no other has, there is nothing to load."""
_SALT = "cookie-salt"

_INTERVAL = 0.2
_INTERVAL_AFTER_FAULT = 3.0
_NONCE = 12


class SharedJar:
    """Saves a cookie jar in the frontier, and loads what other workers saved.

    A fault of the store only delays the sharing: the crawl's own commits will report it if it lasts.
    """

    def __init__(self, jar: CookieJar, frontier: Callable[[], Frontier | None], secret: bytes) -> None:
        self._jar, self._frontier, self._secret = jar, frontier, secret
        self._name, self._saves = os.urandom(8).hex(), 0
        self._others: dict[str, Any] = {}
        self._loaded: set[str] = set()
        self._unsaved: set[str] = set()
        self._next_look = self._next_save = 0.0
        self._timer: asyncio.TimerHandle | None = None
        self._cipher: AESGCM | None = None

    def refresh(self, host: str, *, at_once: bool = False) -> None:
        """Brings in what other processes know of the host's cookies."""
        now = time.monotonic()
        due = at_once or now >= self._next_look
        if not due and (not self._others or host in self._loaded):
            return
        if (frontier := self._frontier()) is None:
            return
        try:
            if due:
                self._next_look = now + _INTERVAL
                others = {name: saves for name, saves in frontier.notes(SAVES).items() if name != self._name}
                if others != self._others or len(self._loaded) > MAX_DOMAINS:
                    self._others, self._loaded = others, set()
            if self._others and host not in self._loaded:
                self._load(frontier, domains_of(host))
                self._loaded.add(host)
        except StoreError:
            self._others, self._next_look = {}, time.monotonic() + _INTERVAL_AFTER_FAULT

    def changed(self, domain: str) -> None:
        self._unsaved.add(domain)
        self._save_soon()

    def save(self) -> None:
        self._cancel_timer()
        if not self._unsaved or (frontier := self._frontier()) is None:
            self._unsaved.clear()
            return
        try:
            self._load(frontier, self._unsaved)
            self._saves += 1
            sealed = {domain: self._seal(frontier, domain) for domain in self._unsaved if domain in self._jar.domains}
            frontier.commit(None, Batch(notes={COOKIES: sealed, SAVES: {self._name: self._saves}}))
        except StoreError:
            self._next_save = time.monotonic() + _INTERVAL_AFTER_FAULT
            self._save_soon()
        else:
            self._unsaved.clear()
            self._next_save = time.monotonic() + _INTERVAL

    def close(self) -> None:
        self.save()
        self._cancel_timer()

    def _save_soon(self) -> None:
        if self._timer is None:
            self._timer = asyncio.get_running_loop().call_later(max(self._next_save - time.monotonic(), 0), self.save)

    def _cancel_timer(self) -> None:
        if self._timer is not None:
            self._timer.cancel()
            self._timer = None

    def _load(self, frontier: Frontier, domains: Iterable[str]) -> None:
        for domain, sealed in frontier.notes(COOKIES, list(domains)).items():
            for cookie in self._unseal(frontier, domain, sealed):
                own = self._jar.domains.get(domain, {}).get(cookie.key)
                if own is None or own.changed < cookie.changed:
                    self._jar.put(cookie)

    def _seal(self, frontier: Frontier, domain: str) -> str:
        plain = orjson.dumps([tuple(cookie) for cookie in self._jar.domains[domain].values() if not cookie.imported])
        nonce = os.urandom(_NONCE)
        return base64.b64encode(nonce + self._key(frontier).encrypt(nonce, plain, domain.encode())).decode()

    def _unseal(self, frontier: Frontier, domain: str, sealed: str) -> list[Cookie]:
        from cryptography.exceptions import InvalidTag

        data = base64.b64decode(sealed)
        try:
            plain = self._key(frontier).decrypt(data[:_NONCE], data[_NONCE:], domain.encode())
        except InvalidTag:
            return []  # The job's secrets have changed, and the old session is not this user's.
        return [Cookie(*values) for values in orjson.loads(plain)]

    def _key(self, frontier: Frontier) -> "AESGCM":
        if self._cipher is None:
            from cryptography.hazmat.primitives.ciphers.aead import AESGCM

            salt = frontier.claim(_SALT, {"salt": os.urandom(16).hex()})["salt"].encode()
            # Slow on purpose, or the store would be a quick way to test guesses at a password.
            cost = 2**14 if self._secret else 2
            self._cipher = AESGCM(hashlib.scrypt(self._secret, salt=salt, n=cost, r=8, p=1, dklen=32))
        return self._cipher
