"""`cookies.txt` in Netscape's format, as browsers' add-ons, curl and wget write it."""

import logging
import re
from pathlib import Path

from spongescrapy.errors import UsageError
from spongescrapy.job.text import decode_text
from spongescrapy.net.cookies import MAX_COOKIE, Cookie
from spongescrapy.web.urls import host_of, normalize

logger = logging.getLogger(__name__)

MAX_FILE = 32 << 20
_MAX_NAMED = 10
_HTTP_ONLY = "#httponly_"
_EXPIRY = re.compile(r"-?[0-9]{1,30}(\.[0-9]*)?|")
_CONTROL = re.compile(r"[\x00-\x1f\x7f]")
_FLAGS = {"TRUE": True, "FALSE": False}


def read_cookie_file(path: Path) -> list[Cookie]:
    """Bad lines are named by number alone, since their text is secret."""
    try:
        with path.open("rb") as file:
            data, saved = file.read(MAX_FILE + 1), path.stat().st_mtime
    except OSError as error:
        raise UsageError(f"http.cookies_file: cannot read {path}: {error.strerror}") from None
    if len(data) > MAX_FILE:
        raise UsageError(f"http.cookies_file: {path} has more than {MAX_FILE:,} bytes")
    text = decode_text(data)
    hint = "Export the cookies in Netscape's format (cookies.txt)"
    if text.lstrip().startswith(("[", "{")) and "\tFALSE\t" not in text:
        raise UsageError(f"http.cookies_file: {path} is JSON. {hint}")
    cookies, mistakes = parse_cookie_lines(text, saved)
    if mistakes and not cookies:
        raise UsageError(f"http.cookies_file: {path} holds no cookie ({mistakes[0]}). {hint}")
    for mistake in mistakes[:_MAX_NAMED]:
        logger.warning("%s, %s. It is skipped.", path, mistake)
    if len(mistakes) > _MAX_NAMED:
        logger.warning("%s has %d more bad lines.", path, len(mistakes) - _MAX_NAMED)
    return cookies


def parse_cookie_lines(text: str, saved: float) -> tuple[list[Cookie], list[str]]:
    cookies, mistakes = [], []
    for number, line in enumerate(re.split(r"\r*\n|\r", text), 1):
        line = line.strip().lstrip("\ufeff")
        http_only = line.lower().startswith(_HTTP_ONLY)
        if http_only or (line and not line.startswith("#")):
            try:
                cookie = _cookie(line[len(_HTTP_ONLY) :] if http_only else line)
                cookies.append(cookie._replace(http_only=http_only, changed=saved))
            except ValueError as error:
                mistakes.append(f"line {number}: {error}")
    return cookies, mistakes


def _cookie(line: str) -> Cookie:
    # An editor or a chat window turns tabs into spaces.
    columns = [column.strip() for column in (line.split("\t", 6) if line.count("\t") >= 5 else line.split(None, 6))]
    if len(columns) < 6:
        raise ValueError(f"a cookie has 7 columns, and this has {len(columns)}")
    domain, subdomains, path, secure, expiry, name, value = [*columns, ""][:7]
    if subdomains.upper() not in _FLAGS or secure.upper() not in _FLAGS:
        raise ValueError("columns 2 and 4 must be TRUE or FALSE")
    if not _EXPIRY.fullmatch(expiry):
        raise ValueError("column 5 must be a time in seconds, or 0")
    host = domain.removeprefix(".")
    url = normalize(f"http://[{host}]/" if host.count(":") > 1 and "[" not in host else f"http://{host}/")
    if url is None:
        raise ValueError("column 1 is not a domain")
    name, value = (text.encode(errors="replace").decode("latin-1") for text in (name, value))
    if _CONTROL.search(name + value) or len(name + value) > MAX_COOKIE:
        raise ValueError(f"the cookie has a control character or more than {MAX_COOKIE} bytes")
    return Cookie(
        host_of(url).strip("[]"),
        path if path.startswith("/") else "/",
        name,
        value,
        host_only=not (_FLAGS[subdomains.upper()] or domain.startswith(".")),
        secure=_FLAGS[secure.upper()],
        expires=seconds if (seconds := float(expiry or 0)) > 0 else None,
        imported=True,
    )
