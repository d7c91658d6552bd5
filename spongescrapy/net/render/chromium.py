"""Finds, starts and restarts the browser."""

import asyncio
import logging
import os
import shutil
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from spongescrapy.errors import SpongeError, install_command

if TYPE_CHECKING:
    from playwright.async_api import Browser, Playwright

logger = logging.getLogger(__name__)

_NAMES = (
    "chromium",
    "chromium-browser",
    "google-chrome",
    "google-chrome-stable",
    "/Applications/Chromium.app/Contents/MacOS/Chromium",
    "/Applications/Google Chrome.app/Contents/MacOS/Google Chrome",
)
_FLAGS = [
    # The browser can open no connection of its own, to a name or to an address. All that it loads comes from us.
    "--host-resolver-rules=MAP * ~NOTFOUND",
    "--no-proxy-server",
    "--webrtc-ip-handling-policy=disable_non_proxied_udp",
    "--force-webrtc-ip-handling-policy=disable_non_proxied_udp",
    "--disable-quic",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-gpu",
    "--js-flags=--max-old-space-size=1024",
]
_CLOSE_SECONDS = 2


class RenderSetupError(SpongeError):
    """No page can be rendered, so the run fails."""


def find_browser(setting: str | None, folder: Path) -> str:
    for name in _NAMES if setting is None else (str(folder / Path(setting).expanduser()), setting):
        if path := shutil.which(name):
            return path
    if setting is not None:
        raise RenderSetupError(f"http.browser: {setting} is not a program. Give the path of Chromium or Chrome.")
    raise RenderSetupError(
        "http.render needs Chromium or Chrome, and none is on the PATH. "
        "Install one (on Debian: apt install chromium), or give its path in http.browser."
    )


class Chromium:
    """The browser process, started when it is first needed and again after a crash."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._playwright: Playwright | None = None
        self._browsers: dict[str | None, Browser] = {}
        self._lock = asyncio.Lock()
        self._sandbox = os.geteuid() != 0  # Chromium has no sandbox for root.

    async def browser(self, setting: str | None) -> "Browser":
        async with self._lock:
            if setting not in self._browsers or not self._browsers[setting].is_connected():
                self._browsers[setting] = await self._launch(setting)
            return self._browsers[setting]

    async def discard(self, browser: "Browser") -> None:
        """For one that has stopped answering. The next page gets a new one."""
        self._browsers = {setting: own for setting, own in self._browsers.items() if own is not browser}
        with suppress(Exception):
            async with asyncio.timeout(_CLOSE_SECONDS):
                await browser.close()

    async def close(self) -> None:
        """Playwright's driver ends its browsers when its input closes, which it also does if this process is killed."""
        playwright, self._playwright, self._browsers = self._playwright, None, {}
        if playwright is not None:
            with suppress(Exception):
                async with asyncio.timeout(_CLOSE_SECONDS):
                    await playwright.stop()

    async def _launch(self, setting: str | None) -> "Browser":
        try:
            from playwright.async_api import Error, async_playwright
        except ImportError:
            raise RenderSetupError(f"http.render needs Playwright. Run: {install_command('render')}") from None
        path = find_browser(setting, self._folder)
        if self._playwright is None:
            self._playwright = await async_playwright().start()
        try:
            return await self._playwright.chromium.launch(
                executable_path=path,
                args=_FLAGS,
                chromium_sandbox=self._sandbox,
                handle_sigint=False,
                handle_sigterm=False,
                timeout=90_000,
            )
        except Error as error:
            if self._sandbox and "sandbox" in error.message.lower():
                logger.warning("Chromium's sandbox does not work on this system, so pages are rendered without it.")
                self._sandbox = False
                return await self._launch(setting)
            reason = error.message.splitlines()[0]
            raise RenderSetupError(f"The browser {path} does not start ({reason}). Check http.browser.") from None
