"""What an extractor is, and what it is given."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Literal, NamedTuple, Self

from pydantic import AfterValidator, Field, model_validator

from spongescrapy.job import schema
from spongescrapy.job.values import Regex
from spongescrapy.records import RESERVED_TYPES

if TYPE_CHECKING:
    from spongescrapy.web.document import Document

__all__ = ["Extractor", "ExtractorOptions", "Page"]


def _is_free(record_type: str) -> str:
    if record_type in RESERVED_TYPES:
        raise ValueError(f"{record_type!r} is a type of the crawler's own records: choose another")
    return record_type


class ExtractorOptions(schema.Options):
    name: str | None = Field(
        default=None,
        min_length=1,
        description="Tells this extractor from others of its type: in ids, errors and its records' `extractor` field.",
    )
    urls: list[Regex] = Field(
        default=[], description="Regular expressions. If there are any, only a URL that has a match is read."
    )


class ItemOptions(ExtractorOptions):
    """For extractors whose fields are the job's own."""

    record_type: Annotated[str, AfterValidator(_is_free)] = Field(
        default="item", min_length=1, description="The records' `type`, by which a writer's `types` picks them."
    )
    key: list[str] = Field(
        default=[], description="The fields that identify a record on its page. With none, its position does."
    )
    key_scope: Literal["page", "crawl"] = Field(
        default="page", description="With `crawl`, a `key` gives the same id on any page, as a paged listing needs."
    )

    @model_validator(mode="after")
    def _scope_has_a_key(self) -> Self:
        if self.key_scope == "crawl" and not self.key:
            raise ValueError('key_scope "crawl" needs a key: name the fields that identify a record')
        return self


class Contents(NamedTuple):
    """What a document that was parsed in the pool says."""

    format: str
    """The name of its parser."""
    title: str | None = None
    text: str = ""
    markdown: str = ""
    pages: int | None = None
    entries: Sequence[dict[str, Any]] = ()
    converted: Mapping[str, Any] = {}
    """For HTML: the result of each of the request's `conversions`."""


@dataclass(slots=True)
class Page:
    """One document that answered 2xx, and how the crawl came to it."""

    document: "Document"
    url: str
    digest: str
    depth: int
    via: str | None
    contents: dict[str, Contents | None] = field(default_factory=dict)
    """By the name of its parser, what the `SubprocessExtractor`s of this page asked for."""
    follow: list[str] = field(default_factory=list)
    """Append absolute URLs to have them treated as links of this page."""
    notes: list[str] = field(default_factory=list)
    """Sentences about this page that `sponge try` shows."""


class Extractor:
    """Turns a page into records. A subclass overrides `extract`, and `Options` if it takes any of its own."""

    Options: ClassVar[type[ExtractorOptions]] = ExtractorOptions
    record_type = "item"
    version = ""
    """Change it to have unchanged pages read again. An edit of the class's own file has the same effect."""

    def __init__(self, options: Any) -> None:
        self.options = options

    def extract(self, page: Page) -> Iterable[Mapping[str, Any]]:
        """Each record's own fields. An exception costs this page, and the summary names it."""
        raise NotImplementedError("an extractor needs a method extract(self, page)")

    def key(self, fields: Mapping[str, Any]) -> object:
        """What identifies a record on its page from run to run. With None, its position does."""
        return None


class ItemExtractor(Extractor):
    """Takes its records' type and key from `ItemOptions`."""

    def __init__(self, options: ItemOptions) -> None:
        super().__init__(options)
        self.record_type = options.record_type

    def key(self, fields: Mapping[str, Any]) -> object:
        return [fields.get(name) for name in self.options.key] or None
