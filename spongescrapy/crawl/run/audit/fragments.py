"""Whether a link's `#fragment` leads anywhere on its page."""

import re
from urllib.parse import unquote

from spongescrapy.crawl.fetch import PERMANENT_REDIRECTS
from spongescrapy.crawl.run.audit.targets import LinkFault, Redirect
from spongescrapy.frontier.history import Version
from spongescrapy.records import BROKEN_LINK, UNVERIFIED_LINK
from spongescrapy.web.urls import host_of, without_www

# The top, a script's route, settings such as "t=90" or "?q=x", and a text to find.
_needs_no_element = re.compile(r"(?i:top)?$|[/!?]|[\w.-]++=[^=]|.*:~:").match
_LINES = re.compile(r"(L|lines-)?(\d++)(?:C\d++)?(?:[-:]L?\d++(?:C\d++)?)?")
_is_route = re.compile(r"[^/]*+/|@").match
_PREFIX = "user-content-"
"""Code hosts put it before the ids in a user's text, and a script finds the element without it."""
_SCRIPTED_HOSTS = frozenset(
    {"github.com", "gist.github.com", "gitlab.com", "bitbucket.org"}
    | {"docs.google.com", "groups.google.com", "developer.apple.com", "medium.com", "matrix.to"}
)


def needs_element(fragment: str) -> bool:
    return not _needs_no_element(fragment)


class FragmentNames:
    """The names on one page."""

    def __init__(self, url: str, version: Version, *, is_own: bool) -> None:
        self._names = set(version.fragment_names or ())
        self._prefixed = {name.removeprefix(_PREFIX).lower() for name in self._names if name.startswith(_PREFIX)}
        self._is_shell = bool(version.audit and version.audit.get("is_shell"))
        self._is_scripted_host = not is_own and without_www(host_of(url)) in _SCRIPTED_HOSTS
        self._is_own = is_own

    def fault(self, fragment: str, redirects: list[Redirect]) -> LinkFault | None:
        name = unquote(fragment)
        if fragment in self._names or name in self._names or name.lower() in self._prefixed:
            return None
        lines = _LINES.fullmatch(name)
        if lines and lines[2] != name and not self._names.isdisjoint((lines[2], f"L{lines[2]}")):
            return None
        is_for_a_script = bool((lines and lines[2] != name) or _is_route(name))
        # A temporary redirect may lead to a login, or to a question of consent.
        if not self._is_own and any(hop.status not in PERMANENT_REDIRECTS for hop in redirects):
            return LinkFault(UNVERIFIED_LINK, f"the page that stands in for it has no #{name}")
        if self._is_scripted_host or self._is_shell or (is_for_a_script and not self._is_own):
            return LinkFault(UNVERIFIED_LINK, f"the page has no #{name}, but a script may lead there")
        return LinkFault(BROKEN_LINK, f"the page has no #{name}")
