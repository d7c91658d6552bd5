"""Kinds of text that a job holds, each with its check. Plugins use them for their options too."""

import os
import re
import warnings
from pathlib import Path
from typing import Annotated

import ada_url
from pydantic import AfterValidator, ValidationInfo

from spongescrapy.job.masks import redact_url
from spongescrapy.job.mistakes import did_you_mean, quoted

MAX_NAME_BYTES = 200

_UNSAFE_IN_NAME = r'/\\:*?"<>|\x00-\x1f\x7f'
_TOKEN = r"[!#$%&'*+.^_`|~0-9A-Za-z-]+"
# What stands before the colon in localhost:81 and in user:password@host is no scheme.
_SCHEME = re.compile(r"[a-z][a-z0-9+.-]*:(?=/)|mailto:|[a-z][a-z0-9+-]*:(?!\d+(?:[/?#]|$)|[^/]*@)", re.IGNORECASE)


def safe_name(label: str) -> str:
    """Makes a job's name of any label."""
    name = re.sub(rf"[{_UNSAFE_IN_NAME}\s\ud800-\udfff]+", "-", label).strip(".-")
    return name.encode()[:MAX_NAME_BYTES].decode(errors="ignore") or "crawl"


def with_scheme(url: str) -> str:
    url = url.strip()
    return url if _SCHEME.match(url) else "http://" + url.removeprefix("//")


def host_name(text: str) -> str:
    """The lower-case ASCII form. A URL that holds no more than a host will do."""
    text = text.strip()
    if text.count(":") > 1 and re.fullmatch(r"[0-9a-fA-F:]+", text):
        text = f"[{text}]"
    url = with_scheme(text)
    if not ada_url.check_url(url) or not re.fullmatch(r"[\w.-]+|\[.+\]", (parsed := ada_url.URL(url)).hostname):
        raise ValueError(f"{quoted(redact_url(text))} is no host name. Write one host, such as example.org.")
    if parsed.port or parsed.pathname != "/" or parsed.search or parsed.username:
        raise ValueError(f'must be a host name alone, with no port or path. Write "{parsed.hostname}".')
    return parsed.hostname


def _name(name: str) -> str:
    unsafe = re.search(f"[{_UNSAFE_IN_NAME}]", name) or name != name.strip() or name.startswith(".")
    if unsafe or not 0 < len(name.encode()) <= MAX_NAME_BYTES:
        raise ValueError(f"{quoted(name)} cannot name a folder. Write {quoted(safe_name(name))}.")
    return name


def _regex(pattern: str) -> str:
    if "\b" in pattern:
        raise ValueError("holds \\b, which is a backspace in JSON. Write \\\\b for the edge of a word.")
    if not pattern:
        raise ValueError("is empty, and so would match everything. Remove it.")
    try:
        with warnings.catch_warnings(action="ignore", category=FutureWarning):
            re.compile(pattern)
    except (re.error, OverflowError, RecursionError) as error:
        wildcard = pattern.startswith("*") or "**" in pattern
        hint = "Any text is .* here, not *." if wildcard else "To match one of ()[]?+* itself, put \\\\ before it."
        raise ValueError(f"{quoted(pattern)} is no regular expression: {error}. {hint}") from None
    return pattern


def _selector(selector: str) -> str:
    from selectolax.lexbor import LexborHTMLParser, SelectolaxError

    try:
        LexborHTMLParser("<p>").css(selector)
    except SelectolaxError:
        raise ValueError(f'{quoted(selector)} is no CSS selector. Write one such as "#clock" or "div.ad".') from None
    return selector


def _input_file(name: str, info: ValidationInfo) -> str:
    if not info.context:  # A stored job is read on any host, and with no files.
        return name
    name = os.path.expanduser(name)
    path = Path(info.context["folder"], name)
    if os.path.isdir(path):
        raise ValueError(f"{path} is a folder. Name a file.")
    if not os.path.exists(path):
        beside = os.listdir(path.parent) if os.access(path.parent, os.R_OK) and os.path.isdir(path.parent) else []
        hint = did_you_mean(path.name, beside) or "A relative path starts at the job file's folder."
        raise ValueError(f"there is no file {path}. {hint}")
    if not os.access(path, os.R_OK):
        raise ValueError(f"{path} cannot be read. Check its permissions.")
    return name


def _seed(text: str, info: ValidationInfo) -> str:
    text = text.strip()
    if re.match(r"/(?!/)|\.\.?(/|$)", text):
        raise ValueError(f"{quoted(text)} is a path. To crawl a folder, write {quoted('file:' + text)}.")
    if info.context and re.match(r"file:(?!/)", text, re.IGNORECASE):
        return Path(info.context["folder"], os.path.expanduser(text[5:])).resolve().as_uri()
    if re.search(r"\shttps?://", text):
        raise ValueError('holds several URLs. Write them as a list: ["first", "second"].')
    if re.search(r"[\t\r\n]", text):  # The URL parser would drop it, and fetch another address.
        raise ValueError("holds a tab or a line break. Remove it, or write a tab as %09.")
    return _url(text)


def _url(text: str) -> str:
    url = with_scheme(text)
    if not ada_url.check_url(url) or re.match(r"https?://https?:?//", url, re.IGNORECASE):
        hint = "In a password, write / as %2F, ? as %3F and # as %23." if "@" in url else "Write https://example.org/."
        raise ValueError(f"{quoted(redact_url(text))} is no URL. {hint}")
    return url


def _proxy_url(text: str) -> str:
    url = _url(text)
    if not url.lower().startswith(("http://", "https://", "socks5://", "socks5h://")):
        raise ValueError("must start with http://, https://, socks5:// or socks5h://.")
    return url


def _whole_url(text: str) -> str:
    """For where a password goes: with a scheme put in front, `/login` or `login.php` would name a host."""
    if not re.match(r"https?://[^/]", text.strip(), re.IGNORECASE):
        raise ValueError("must be a whole URL, such as https://example.org/login.")
    return _url(text)


def _domain(text: str) -> str:
    return host_name(text.strip().removeprefix("*").removeprefix("."))


def _media_type(text: str) -> str:
    media_type = text.partition(";")[0].strip().lower()
    if not re.fullmatch(f"{_TOKEN}/{_TOKEN}", media_type):
        import mimetypes

        example = mimetypes.types_map.get("." + media_type.lstrip("*."), "image/*")
        raise ValueError(f'{quoted(text)} is no media type. Write one such as "{example}".')
    return media_type


def _header_name(name: str) -> str:
    if not re.fullmatch(_TOKEN, name):
        raise ValueError('is no header name. Write one with no space or colon, such as "Accept-Language".')
    return name


def _header_value(value: str) -> str:
    if re.search(r"[\x00-\x08\x0a-\x1f\x7f]", value):
        raise ValueError("holds a line break or another control character, which a header cannot. Remove it.")
    return value.strip()


def _scheme(text: str) -> str:
    if not re.fullmatch(r"[A-Za-z][A-Za-z0-9+.-]*", text):
        raise ValueError('is no URL scheme. Write one with no colon or slash, such as "ftp".')
    return text.lower()


Name = Annotated[str, AfterValidator(_name)]
Regex = Annotated[str, AfterValidator(_regex)]
Selector = Annotated[str, AfterValidator(_selector)]
InputFile = Annotated[str, AfterValidator(_input_file)]
Seed = Annotated[str, AfterValidator(_seed)]
ProxyUrl = Annotated[str, AfterValidator(_proxy_url)]
WholeUrl = Annotated[str, AfterValidator(_whole_url)]
Host = Annotated[str, AfterValidator(host_name)]
Domain = Annotated[str, AfterValidator(_domain)]
MediaType = Annotated[str, AfterValidator(_media_type)]
HeaderName = Annotated[str, AfterValidator(_header_name)]
HeaderValue = Annotated[str, AfterValidator(_header_value)]
Scheme = Annotated[str, AfterValidator(_scheme)]
