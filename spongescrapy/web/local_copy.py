"""Maps a site's public URLs to the copy that is audited in its place: a built folder, or a preview's server."""

import os
import posixpath
import re
from urllib.parse import unquote

from spongescrapy.job.schema import Job
from spongescrapy.web.urls import WEB_SCHEMES, folder_of, normalize, without_www

INDEX_PAGES = ("index.html", "index.htm")
_UNPUBLISHED = "https://site.invalid/"
"""Stands for the address of a folder that has no `site_url`. Every URL below it is mapped, so none is requested."""


class LocalCopy:
    """`root` is the top of the copy, with a last slash. A job that audits no copy has none, and maps nothing."""

    def __init__(self, job: Job) -> None:
        site_url = normalize(job.check_links.site_url or "") if job.check_links else None
        seeds = list(filter(None, map(normalize, job.start_urls))) if job.check_links else []
        self.root: str | None = None
        if folders := [_folder_on_disk(seed) for seed in seeds if seed.startswith("file:///")]:
            self.root = "file://" + posixpath.commonpath([each[7:] for each in folders]).removesuffix("/") + "/"
        elif site_url and seeds:
            self.root = _as_folder(seeds[0], dots_mean_file=True)
        self.is_folder = bool(folders)
        self._site = _as_folder(site_url, dots_mean_file=False) if site_url else _UNPUBLISHED
        host, _, path = self._site.partition("://")[2].partition("/")
        hosts = (without_www(host), f"www.{without_www(host)}")
        self._spellings = tuple(f"{scheme}{host}/{path}" for scheme in WEB_SCHEMES for host in hosts)
        self._bare = tuple(spelling[:-1] for spelling in self._spellings)

    def published_at(self, url: str) -> str:
        """The URL that a page's links start from. Only a file's differs from its own."""
        if self.is_folder and self.root and url.startswith(self.root):
            return self._site + url[len(self.root) :]
        return url

    def matches(self, pattern: re.Pattern[str], url: str) -> bool:
        """A file goes by its path from the top, its own URL and its public one.

        What matches the top itself, as `^https?://` does, or `github` in /github/workspace, is not meant for all files.
        """
        if not (self.is_folder and self.root and url.startswith(self.root)):
            return bool(pattern.search(url))
        rest = url[len(self.root) :]
        tops = [top for top in (self.root, self._site) if top != _UNPUBLISHED and not pattern.search(top)]
        return any(pattern.search(top + rest) for top in ("/", *tops))

    def local(self, url: str) -> str:
        """The copy's URL for one of the site, by either scheme and with or without `www.`. Any other stays as it is."""
        if self.root is None or not url.startswith(self._bare) or url.startswith(self.root):
            return url
        rest = url[len(next(filter(url.startswith, self._bare))) :]
        if rest[:1] not in "/?#":
            return url
        rest = rest.removeprefix("/")
        if self.is_folder and "?" in rest:  # A server of files ignores the query.
            address, mark, fragment = rest.partition("#")
            rest = address.partition("?")[0] + mark + fragment
        return self.root + rest

    def all_local(self, urls: list[str]) -> list[str]:
        return urls if self.root is None else list(dict.fromkeys(map(self.local, urls)))


def path_on_disk(url: str) -> str:
    return unquote(url.partition("?")[0].removeprefix("file://"), errors="surrogateescape")


def _folder_on_disk(seed: str) -> str:
    return folder_of(seed) if os.path.isfile(path_on_disk(seed)) else _as_folder(seed, dots_mean_file=False)


def _as_folder(url: str, *, dots_mean_file: bool) -> str:
    url = url.partition("?")[0]
    return folder_of(url) if dots_mean_file and "." in url.rpartition("/")[2] else url.removesuffix("/") + "/"
