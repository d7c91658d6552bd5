"""The `type`s of the crawler's own records."""

PAGE = "page"
GONE = "gone"
REMOVED = "removed"
BROKEN_LINK = "broken_link"
UNVERIFIED_LINK = "unverified_link"

TOMBSTONES = (GONE, REMOVED)
"""Their `ids` name records that no longer exist."""
LINK_FINDINGS = (BROKEN_LINK, UNVERIFIED_LINK)
RESERVED_TYPES = (PAGE, *TOMBSTONES, *LINK_FINDINGS)
