"""Whether a job wants a URL and, if not, why."""

import re
from typing import NamedTuple

from spongescrapy.job.schema import CheckLinks, Job
from spongescrapy.web.scope import Scope
from spongescrapy.web.traps import TrapDetector
from spongescrapy.web.urls import WEB_SCHEMES, host_of, normalize, split

# "logout" as a word or the start of a camel-case name: not in "blog-outline", "catalogoffers" or "logoutfitters".
_LOGOUT = re.compile(
    r"(?:(?<![A-Za-z])|(?<=[a-z])(?=[A-Z])|(?<=%2[Ff])|(?<=do)|(?<=user))"
    r"(?i:(?:log|sign)(?:[-_+]|%20)?(?:out|off)|abmelden|ausloggen|deconnexion|cerrar[-_]?sesion|end[-_]?session)(?![a-z])"
)


class Refusal(NamedTuple):
    """Why the job's rules leave a URL out."""

    verdict: str
    """`out_of_scope`, `excluded`, `too_deep` or `trap`."""
    detail: str
    """For a trap, it starts with the rule's job key and a colon."""


_OUT_OF_SCOPE = Refusal("out_of_scope", "it lies outside the job's scope")
_CUT = Refusal("out_of_scope", "a - prefix among the seeds rules it out")
_NOT_LOCAL = Refusal("out_of_scope", "a page on the web cannot lead to a local file")
_NOT_BELOW_A_SEED = Refusal("out_of_scope", "it is not below a file: seed")
OF_ANOTHER_SEED = Refusal("out_of_scope", "it lies outside the scope of the seed that led to it")
_NOT_INCLUDED = Refusal("excluded", "it matches no pattern in include")
_LOGS_OUT = Refusal("excluded", "it looks like a logout link, which would end the session of http.login")


class Rules:
    """Each method gives None for a URL that passes. `via` is the page that led to it."""

    def __init__(self, job: Job, scope: Scope) -> None:
        self._scope = scope
        self._schemes = {scheme.lower() for scheme in job.handlers}
        self._include = [re.compile(pattern) for pattern in job.include]
        self._exclude = [re.compile(pattern) for pattern in job.exclude]
        self._max_depth = job.max_depth
        self._traps = TrapDetector(job.traps)
        check_links = job.check_links or CheckLinks()
        self._checks_external = check_links.external
        self._unchecked = [re.compile(pattern) for pattern in check_links.ignore]
        self._logs_in_everywhere = job.http.login is not None
        self._login_hosts = {host for host, own in job.hosts.items() if own.http.login is not None}
        self._reads_sitemaps = job.reads_sitemaps
        seeds = {url: seed for seed in job.seed_rules if (url := normalize(seed.url)) in scope.seeds}
        self._seeds: dict[str | None, Rules] = {
            url: Rules(job.for_seed(seed), scope.seeds[url]) for url, seed in seeds.items()
        }
        self._page_limits: dict[str | None, int] = {
            url: seed.max_pages for url, seed in seeds.items() if seed.max_pages
        }

    def for_page(self, url: str, depth: int, via: str | None) -> Refusal | None:
        if refusal := self._by_scheme(url, via):
            return refusal
        if not self._scope.covers(url):
            return _CUT if self._scope.cuts(url) else _OUT_OF_SCOPE
        if self._seeds:  # One seed that wants it is enough.
            refusals = list(self._by_seeds(url, depth, via).values()) or [OF_ANOTHER_SEED]
            return None if None in refusals else refusals[0]
        return self._for_page_in_scope(url, depth, via)

    def page_limits(self, url: str, depth: int, via: str | None) -> dict[str, int]:
        """The `max_pages` of each seed that wants the page. Empty if one of them has no limit."""
        refusals = self._by_seeds(url, depth, via)
        seeds = [url] if url in refusals else [seed for seed, refusal in refusals.items() if refusal is None]
        limits = {seed: self._page_limits[seed] for seed in seeds or refusals if seed and seed in self._page_limits}
        return limits if len(limits) == len(seeds or refusals) else {}

    def reads_sitemaps(self, url: str) -> bool:
        """Whether a page is in scope, and lets the sitemaps of its site be read."""
        return any(self._seeds.get(seed, self)._reads_sitemaps for seed in self._scope.seeds_for(url))

    def _by_seeds(self, url: str, depth: int, via: str | None) -> dict[str | None, Refusal | None]:
        seeds = self._scope.seeds_for(url)
        # A seed that may lead anywhere lends that to no other seed's pages.
        if via is not None and any(seed and self._scope.reaches_anywhere(seed) for seed in seeds):
            leading = self._scope.seeds_for(via)
            seeds = [
                seed
                for seed in seeds
                if not (seed and self._scope.reaches_anywhere(seed)) or seed in leading or host_of(seed) == host_of(url)
            ]
        return {seed: self._seeds.get(seed, self)._for_page_in_scope(url, depth, via) for seed in seeds}

    def _for_page_in_scope(self, url: str, depth: int, via: str | None) -> Refusal | None:
        if refusal := _by_patterns(url, self._exclude, "exclude"):
            return refusal
        if self._include and not any(pattern.search(url) for pattern in self._include):
            return _NOT_INCLUDED
        if refusal := self._by_logout(url):
            return refusal
        if self._max_depth is not None and depth > self._max_depth:
            return Refusal("too_deep", f"its depth is {depth}, and max_depth is {self._max_depth}")
        return self._by_traps(url, via)

    def for_asset(self, url: str, via: str | None) -> Refusal | None:
        """Assets may lie on any host and at any depth."""
        return (
            self._by_scheme(url, via)
            or (_CUT if self._scope.cuts(url) else None)
            or _by_patterns(url, self._exclude, "exclude")
            or (self._by_embedding_seeds(url, via) if self._seeds and via else None)
            or self._by_logout(url)
            or self._by_traps(url, None)
        )

    def _by_embedding_seeds(self, url: str, via: str) -> Refusal | None:
        excludes = (self._seeds.get(seed, self)._exclude for seed in self._scope.seeds_for(via))
        refusals = [_by_patterns(url, patterns, "exclude") for patterns in excludes]
        return refusals[0] if refusals and all(refusals) else None

    def for_fed(self, url: str) -> Refusal | None:
        """A user asked for this very URL, so scope, depth and traps do not count."""
        return self._by_scheme(url, None) or _by_patterns(url, self._exclude, "exclude")

    def for_check(self, url: str, via: str | None = None) -> Refusal | None:
        if not url.startswith((*WEB_SCHEMES, "file:")):
            return Refusal("out_of_scope", "check_links tests only http and https links")
        if refusal := self._by_scheme(url, via or ""):
            return refusal
        if not self._checks_external and not self._scope.covers(url):
            return Refusal("out_of_scope", "it lies outside the job's scope, and check_links.external is false")
        if url.startswith("file:"):  # Its test costs nothing, and the audit knows its public name.
            return None
        return _by_patterns(url, self._unchecked, "check_links.ignore") or self._by_logout(url)

    def _by_scheme(self, url: str, via: str | None) -> Refusal | None:
        if url.startswith(WEB_SCHEMES):
            return None
        scheme = url.partition(":")[0]
        if scheme == "file":
            if via is not None and not via.startswith("file:"):
                return _NOT_LOCAL
            return None if self._scope.covers(url) else _NOT_BELOW_A_SEED
        if scheme in self._schemes:
            return None
        return Refusal("out_of_scope", f"the job's handlers have no entry for {scheme}: URLs")

    def _by_logout(self, url: str) -> Refusal | None:
        logs_in = self._logs_in_everywhere or (self._login_hosts and host_of(url) in self._login_hosts)
        return _LOGS_OUT if logs_in and _LOGOUT.search(split(url)[2]) else None

    def _by_traps(self, url: str, via: str | None) -> Refusal | None:
        # A disk is finite, however its folders are named.
        detail = None if url.startswith("file:") else self._traps.detect(url, via)
        return None if detail is None else Refusal("trap", detail)


def _by_patterns(url: str, patterns: list[re.Pattern[str]], key: str) -> Refusal | None:
    for pattern in patterns:
        if pattern.search(url):
            return Refusal("excluded", f"it matches {pattern.pattern} in {key}")
    return None
