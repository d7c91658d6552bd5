"""What only Chromium's own protocol tells or does for a page: script time, requests on their way, and redirects."""

import base64
import time
from contextlib import suppress
from typing import Any

from playwright.async_api import CDPSession, Error

from spongescrapy.web.urls import normalize

_BUILDING_TYPES = ("Script", "Stylesheet", "XHR", "Fetch")
_HANDOVER_SECONDS = 5.0
"""The longest that a request is taken to be between the page and us. The end of some is never reported."""


class DevTools:
    """A session with one page's process."""

    def __init__(self, session: CDPSession) -> None:
        self._session = session
        self._pending: dict[str, float] = {}
        self._seen: set[int] = set()
        self._has_news = False
        self._redirected: dict[str, tuple[dict[str, str], bytes]] = {}

    async def open(self) -> None:
        session = self._session
        session.on("Network.requestWillBeSent", self._on_sent)
        session.on("Network.responseReceived", self._on_response)
        session.on("Network.loadingFinished", self._on_end)
        session.on("Network.loadingFailed", self._on_end)
        session.on("Fetch.requestPaused", self._on_paused)
        await session.send("Performance.enable")
        await session.send("Network.enable", {"maxTotalBufferSize": 0, "maxPostDataSize": 4096})
        await session.send("Fetch.enable", {"patterns": [{"resourceType": "Script"}, {"resourceType": "Stylesheet"}]})

    async def script_seconds(self) -> float:
        metrics = (await self._session.send("Performance.getMetrics"))["metrics"]
        return float(sum(each["value"] for each in metrics if each["name"] == "ScriptDuration"))

    def was_loading(self) -> bool:
        """Since the last call. The page knows of a request before we do, and of its answer after us."""
        now = time.monotonic()
        self._pending = {key: until for key, until in self._pending.items() if until > now}
        had_news, self._has_news = self._has_news, False
        return had_news or bool(self._pending)

    def expect(self, url: str, headers: dict[str, str], body: bytes) -> None:
        """Answers the request that follows a redirect to `url`, which Playwright would not show us."""
        self._redirected[url] = headers, body

    def _on_sent(self, event: dict[str, Any]) -> None:
        signature = hash((event["request"]["url"], event["request"].get("postData")))
        # A repeated request is polling, and a worker's script, which has no loader, ends in another session.
        if event.get("type") in _BUILDING_TYPES and event["loaderId"] and signature not in self._seen:
            self._seen.add(signature)
            self._pending[event["requestId"]] = time.monotonic() + _HANDOVER_SECONDS

    def _on_response(self, event: dict[str, Any]) -> None:
        if event["type"] == "Fetch":  # Its end waits for the page to read the body, which it need not do.
            self._on_end(event)

    def _on_end(self, event: dict[str, Any]) -> None:
        self._has_news |= self._pending.pop(event["requestId"], None) is not None

    async def _on_paused(self, event: dict[str, Any]) -> None:
        answer = self._redirected.get(normalize(event["request"]["url"]) or "")
        with suppress(Error):  # The page has closed, or has withdrawn the request.
            if answer is None:
                await self._session.send("Fetch.continueRequest", {"requestId": event["requestId"]})
                return
            details = {
                "requestId": event["requestId"],
                "responseCode": 200,
                "responseHeaders": [{"name": name, "value": value} for name, value in answer[0].items()],
                "body": base64.b64encode(answer[1]).decode(),
            }
            await self._session.send("Fetch.fulfillRequest", details)
