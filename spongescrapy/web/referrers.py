"""The `Referer` header, as the W3C's Referrer Policy has a browser send it."""

from spongescrapy.web.urls import WEB_SCHEMES

MAX_LENGTH = 4096

NO_REFERRER, SAME_ORIGIN, ORIGIN = "no-referrer", "same-origin", "origin"
_POLICIES = {
    **dict.fromkeys((NO_REFERRER, "never", "none"), NO_REFERRER),
    SAME_ORIGIN: SAME_ORIGIN,
    **dict.fromkeys((ORIGIN, "strict-origin"), ORIGIN),
    # Those that would tell another origin the whole URL count as the default.
    **dict.fromkeys(("strict-origin-when-cross-origin", "origin-when-cross-origin"), ""),
    **dict.fromkeys(("no-referrer-when-downgrade", "unsafe-url", "always", "default"), ""),
}


def policy_of(declared: list[str]) -> str:
    """The last one that is known counts. Empty for the default, `strict-origin-when-cross-origin`."""
    names = (name.strip().lower() for value in reversed(declared) for name in reversed(value.split(",")))
    return next((_POLICIES[name] for name in names if name in _POLICIES), "")


def referer(source: str, url: str, *, cross_origin: bool = True, with_path: bool = True) -> str | None:
    """For a request of `url` that `source` led to. Another origin learns no path, and http nothing of https."""
    if not source.startswith(WEB_SCHEMES):
        return None
    origin = source[: source.find("/", 8) + 1]
    if url.startswith(origin):
        return source.partition("#")[0] if with_path and len(source) <= MAX_LENGTH else origin
    is_downgrade = source.startswith("https:") and not url.startswith("https:")
    return origin if cross_origin and not is_downgrade else None
