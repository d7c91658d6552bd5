"""What an enhancer is."""

from typing import Any, ClassVar

from spongescrapy.job import schema

__all__ = ["Enhancer", "EnhancerOptions"]


class EnhancerOptions(schema.Options):
    """The base of an enhancer's options."""


class Enhancer:
    """Changes or drops records. A subclass overrides `enhance`, and `Options` if it takes any."""

    Options: ClassVar[type[schema.Options]] = EnhancerOptions

    def __init__(self, options: Any) -> None:
        self.options = options

    def enhance(self, record: dict[str, Any]) -> dict[str, Any] | None:
        """The record, which is this enhancer's to change, or None to drop it. An exception costs its page."""
        raise NotImplementedError("an enhancer needs a method enhance(self, record)")
