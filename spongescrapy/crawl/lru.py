"""A cache of bounded size that costs little more than a dict."""

from typing import Generic, TypeVar

Key = TypeVar("Key")
Value = TypeVar("Value")


class LruCache(Generic[Key, Value]):
    """Keeps between `size` and twice `size` of the entries that were used last."""

    def __init__(self, size: int) -> None:
        self._size = size
        self.young: dict[Key, Value] = {}
        """A hot loop may look here first, and call `get` only on a miss."""
        self._old: dict[Key, Value] = {}

    def get(self, key: Key) -> Value | None:
        value = self.young.get(key)
        if value is None and (value := self._old.get(key)) is not None:
            self.put(key, value)
        return value

    def put(self, key: Key, value: Value) -> None:
        if len(self.young) >= self._size:
            self._old, self.young = self.young, {}
        self.young[key] = value
