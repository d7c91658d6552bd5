"""Which URLs are one page."""

import re
from urllib.parse import unquote

from spongescrapy.job.schema import Identity
from spongescrapy.web.urls import WEB_SCHEMES, origin_of, without_www

SESSION_AND_TRACKING = ("jsessionid", "phpsessid", "aspsessionid*", "cfid", "cftoken", "utm_*", "gclid", "fbclid")

_ESCAPE = re.compile(r"%[0-9A-Fa-f]{2}")
_is_unreserved = re.compile(r"[A-Za-z0-9._~-]").fullmatch


class UrlKeys:
    """Gives all spellings of a page one key, such as `port.example/a?b=1`. Keys sort by host."""

    def __init__(self, identity: Identity) -> None:
        self._merge_www = identity.www
        self._merge_schemes = identity.scheme
        names = "|".join(_name_pattern(name) for name in (*SESSION_AND_TRACKING, *identity.strip_params))
        self._query_parameter = re.compile(rf"&(?:{names})(?:=[^&]*+)?(?=&|$)", re.IGNORECASE)
        self._path_parameter = re.compile(rf";(?:{names})=[^;/]*+", re.IGNORECASE)

    def key(self, url: str) -> str:
        if not url.startswith(WEB_SCHEMES):
            return even_escapes(url)
        scheme, _, authority, target = url.split("/", 3)
        if self._merge_www and authority.startswith("www."):
            authority = without_www(authority)
        if "%" in target:
            target = even_escapes(target)
        if "?" in target or ";" in target:
            target = self._without_sessions(target)
        # No URL holds a space, so the mark cannot collide with one.
        return f"{authority}/{target}" if self._merge_schemes or scheme == "http:" else f"{authority}/{target} https"

    def own_origin_key(self, url: str) -> str:
        """A key that no other scheme shares, and no host with or without `www.`."""
        return f"{origin_of(url)} {self.key(url)}"

    def plain(self, url: str) -> str:
        """The URL with even escapes, and with no session or tracking parameters."""
        url = even_escapes(url)
        return self._without_sessions(url) if "?" in url or ";" in url else url

    def _without_sessions(self, target: str) -> str:
        path, _, query = target.partition("?")
        if ";" in path:
            path = self._path_parameter.sub("", path)
        query = self._query_parameter.sub("", "&" + query).strip("&")
        return f"{path}?{query}" if query else path


def even_escapes(text: str) -> str:
    """Decodes the escapes of unreserved characters, and writes the others in capitals."""
    return _ESCAPE.sub(_even_escape, text) if "%" in text else text


def _even_escape(escape: re.Match[str]) -> str:
    character = chr(int(escape[0][1:], 16))
    return character if _is_unreserved(character) else escape[0].upper()


def _name_pattern(name: str) -> str:
    """`*` stands for any text, and a character may come escaped, as the brackets of `filter[a]` do."""
    return "".join("[^=&;/]*" if character == "*" else _either_form(character) for character in unquote(name))


def _either_form(character: str) -> str:
    if _is_unreserved(character):
        return re.escape(character)
    escaped = "".join(f"%{byte:02X}" for byte in character.encode(errors="replace"))
    return f"(?:{re.escape(character)}|{escaped})"
