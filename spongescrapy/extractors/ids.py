"""Record ids, which are the same in every run."""

from hashlib import blake2b


def record_id(key: str, *parts: object) -> str:
    """32 hex digits from a page's key and whatever tells its records apart."""
    # JSON-like quoting by ascii() keeps ("a", "bc") apart from ("ab", "c"), and does not vary with Unicode's version.
    return blake2b(ascii((key, *parts)).encode(), digest_size=16).hexdigest()
