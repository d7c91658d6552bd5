"""The `type`s of the crawler's own records, and record ids, which are the same in every run."""

from hashlib import blake2b

PAGE = "page"
ITEM = "item"
GONE = "gone"
REMOVED = "removed"
BROKEN_LINK = "broken_link"
UNVERIFIED_LINK = "unverified_link"
LINK_WARNING = "link_warning"

TOMBSTONES = (GONE, REMOVED)
"""Their `ids` name records that no longer exist."""
LINK_FINDINGS = (BROKEN_LINK, UNVERIFIED_LINK, LINK_WARNING)
RESERVED_TYPES = (PAGE, *TOMBSTONES, *LINK_FINDINGS)


def record_id(key: str, *parts: object) -> str:
    """32 hex digits from a page's key and whatever tells its records apart."""
    # JSON-like quoting by ascii() keeps ("a", "bc") apart from ("ab", "c"), and does not vary with Unicode's version.
    return blake2b(ascii((key, *parts)).encode(), digest_size=16).hexdigest()
