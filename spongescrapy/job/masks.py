"""Tells secrets by their names and their places in URLs."""

import re

MASK = "***"

_SECRET_NAME = re.compile(
    r"pass(word|wd|phrase|code)|secret|token|credential|cookie|signature|authorization"
    r"|(api|access|private|license|account)[-_]?key|(^|[-_.])(auth|pass|pwd|sig|dsn|headers)$",
    re.IGNORECASE,
)
_PARAMETER = re.compile(r"(?<=[?&;])([\w.-]++)=[^&;#\s]*")
_SCHEME = re.compile(r"[\w+.:-]*?://|//")
_HOST_AND_PORT = re.compile(r"(\[[^\]]*\]|[^:@]*)(:\d*)?")


def is_secret_name(name: str) -> bool:
    return _SECRET_NAME.search(name) is not None


def redact_url(url: str) -> str:
    """Masks the password, a user name that stands alone (often a token), and parameters such as `token`."""
    scheme = found[0] if (found := _SCHEME.match(url)) else ""
    rest = url[len(scheme) :]
    authority = re.split(r"[/?#]", rest, maxsplit=1)[0]
    # People leave / ? # and @ in passwords unescaped. Then what looks like the host is none, or it is no web URL.
    web = scheme.lower() in ("", "http://", "https://") and not url.lower().startswith("file:")
    sound = _HOST_AND_PORT.fullmatch(authority.rpartition("@")[2]) and (web or ":" not in authority)
    at = -1 if url.lower().startswith("file:") else (authority if sound else rest).rfind("@")
    if at >= 0:
        user, colon, _ = rest[:at].partition(":")
        rest = f"{user}:{MASK}{rest[at:]}" if colon else MASK + rest[at:]
    return scheme + _PARAMETER.sub(_mask_parameter, rest)


def redact_urls_in(text: str) -> str:
    return re.sub(r"(?<![\w+.-])[\w+.-]++://\S+", lambda match: redact_url(match[0]), text)


def redact_key(key: str) -> str:
    """A wrong key may be a whole URL, or a whole header line."""
    return re.sub(r"(\bheaders\.[^:]*+:).+", rf"\1{MASK}", redact_urls_in(key))


def _mask_parameter(match: re.Match[str]) -> str:
    return f"{match[1]}={MASK}" if is_secret_name(match[1]) or match[1].lower() == "key" else match[0]
