"""Reads what a person pastes to name a part of a site: a URL, a host, a path, a query or any text."""

import re
from typing import NamedTuple
from urllib.parse import quote, unquote, unquote_to_bytes

from spongescrapy.errors import UsageError
from spongescrapy.web.urls import host_of, seed_url, split

_PARAMETER = re.compile(r"[?&]|[^/?=]+=")
_FILE_NAME = re.compile(r"[^/?:]*\.(?:aspx?|css|csv|docx?|gif|html?|jpe?g|js|json|jsp|pdf|php|png|svg|txt|xml)", re.I)
_ONLY_A_HOST = re.compile(r"(?:[\w+.-]+://)?[^/?#]*/?")
_PORT = re.compile(r"(?:[\w+.-]+://|//)?[^/?#]*:[0-9]+(?:[/?#]|$)")
_TOKEN = re.compile(r"(?:%[89A-Fa-f][0-9A-Fa-f])+|%[0-7][0-9A-Fa-f]|.", re.DOTALL)


class Section(NamedTuple):
    """A set of URLs."""

    meaning: str
    """In words, to follow "URLs"."""
    pattern: str
    """A regular expression that Python and Rust read alike, so that it also serves in a job's `exclude`."""
    host: str | None = None
    """The host of all of them, if they have one."""


def read_section(text: str) -> Section:
    """No character is special but a `*` at either end, and each may be given as it is or percent-encoded."""
    text = text.partition("#")[0].strip().strip("\"'<>").lstrip("*")
    is_open, text = text.endswith("*"), text.rstrip("*")
    if not text.strip("/?&"):
        raise UsageError("That names no section. Give a URL, a host, a path such as /blog/, or a query such as ?q=1.")
    if not text.isprintable():
        raise UsageError("Give one section at a time, on one line.")
    if _PARAMETER.match(text) and "?" not in text[1:]:
        query = text.lstrip("?&")
        return Section(f"whose query has {unquote(query)}", _query(query, is_open))
    if text.startswith("/") and not text.startswith("//"):
        path, _, query = text.partition("?")
        words = f"whose path has {unquote(path)}" + (f" and whose query has {unquote(query)}" if query else "")
        return Section(words, r"^\w+://[^?]*" + _target(path, query, is_open))
    if not _FILE_NAME.fullmatch(text.partition("?")[0]) and (url := seed_url(text)):
        return _below(url, has_port=bool(_PORT.match(text)), is_open=is_open)
    if "://" in text:
        raise UsageError("That starts as a URL does, but its host or its port cannot be read.")
    return Section(f"that contain the text {unquote(text)}", _literal(text))


def read_host(text: str, name: str, other: str) -> Section:
    """Refuses a URL that names less than a host. `name` is this option's, and `other` that of the one for sections."""
    text = text.strip().removeprefix("//")
    if (url := _host_url(text)) is None:
        raise UsageError(f"{name} takes a host's name, such as example.org. For a path or a query, use {other}.")
    if not _ONLY_A_HOST.fullmatch(text):
        raise UsageError(f"{name} takes all of {host_of(url)}, and this URL names only a part of it. Use {other}.")
    return _below(url, has_port=bool(_PORT.match(text)), is_open=False)


def bare_host(text: str) -> str:
    """The host of a URL, with no port or path. Other text stays as it is."""
    url = _host_url(text.strip().removeprefix("//"))
    return (host_of(url) if url else "") or text


def _host_url(text: str) -> str | None:
    return None if text.startswith("/") else seed_url(text if "://" in text else f"http://{text}")


def _below(url: str, *, has_port: bool, is_open: bool) -> Section:
    _, authority, target = split(url)
    path, _, query = target.partition("?")
    authority = authority.removesuffix(":443")  # Text with no scheme was read as http.
    start = rf"^\w+://{_escaped(authority)}"
    if path in ("", "/") and not query:
        any_port = "" if has_port else "(?::[0-9]+)?"
        return Section(f"anywhere on {authority or 'the disk'}", f"{start}{any_port}/", host_of(url))
    place = authority + unquote(path)
    if query:
        words = f"at {place} whose query has {unquote(query)}"
    else:
        words = f"that start with {place}" if is_open else f"at or below {place}"
    return Section(words, start + _target(path, query, is_open), host_of(url))


def _target(path: str, query: str, is_open: bool) -> str:
    if query:
        return _literal(path) + _query(query, is_open)
    # /api is no part of /apiary.
    return _literal(path) + ("" if is_open or path.endswith("/") else "(?:[/?]|$)")


def _query(query: str, is_open: bool) -> str:
    """A name with no value stands for all its values."""
    last = query.rpartition("&")[2]
    end = "" if is_open or last.endswith("=") or not last else "(?:&|$)" if "=" in last else "(?:[=&]|$)"
    return rf"\?(?:[^?]*&)?{_literal(query, in_query=True)}{end}"


def _literal(text: str, *, in_query: bool = False) -> str:
    """Matches the text however a link has percent-encoded it."""
    structure = "&=" if in_query else "/?&="
    parts = []
    for token in _TOKEN.findall(re.sub(r"[^\x00-\x7f]+", lambda found: quote(found[0]), text)):
        if len(token) > 1 and not unquote_to_bytes(token).isascii():
            parts.append(f"(?i:{token.upper()})")
            continue
        character = unquote(token)
        code = f"%{ord(character):02X}"
        if in_query and token in ("+", " ", "%20"):
            parts.append(r"(?:\+|%20)")
        elif character.isalnum() or character in "-._" or token in structure:
            parts.append(_escaped(character))
        elif character in f"{structure} #" or not character.isprintable() or (in_query and character == "+"):
            parts.append(f"(?i:{code})")
        else:
            parts.append(f"(?i:{_escaped(character)}|{code})")
    return "".join(parts)


def _escaped(text: str) -> str:
    """`re.escape` would also escape each hyphen, and people read these patterns."""
    return re.sub(r"[\\.^$*+?()\[\]{}|]", r"\\\g<0>", text)
