"""The `fields` extractor."""

from collections.abc import Iterator
from typing import Annotated, Any, Self

from pydantic import AfterValidator, Field, field_validator, model_validator

from spongescrapy.extractors import selectors
from spongescrapy.extractors.base import ItemExtractor, ItemOptions, Page
from spongescrapy.extractors.selectors import Element
from spongescrapy.extractors.values import COMMON_FIELDS
from spongescrapy.job import schema
from spongescrapy.web.document import Document


class Selector(schema.Options):
    """A string stands for `{"css": ...}`."""

    css: str | None = Field(default=None, description="A CSS selector, which may end in `::text` or `::attr(name)`.")
    xpath: str | None = Field(default=None, description="An XPath 1.0 expression. Inside `each`, begin it with a dot.")

    @model_validator(mode="before")
    @classmethod
    def _from_string(cls, value: object) -> object:
        if not isinstance(value, str | dict | Selector):
            raise ValueError('give a CSS selector, or an object with "css" or "xpath"')
        return {"css": value} if isinstance(value, str) else value

    @model_validator(mode="after")
    def _compiles(self) -> Self:
        if (self.css is None) == (self.xpath is None):
            raise ValueError('give either "css" or "xpath"')
        self.compiled(xml=False)
        return self

    def compiled(self, *, xml: bool) -> Any:
        if self.css is not None:
            return selectors.compile_css(self.css, xml=xml)
        return selectors.compile_xpath(self.xpath or "")


class FieldSelector(Selector):
    all: bool = Field(default=False, description="Gives a list of every match, in place of the first.")
    absolute: bool = Field(default=False, description="Reads the value as a link, and makes it an absolute URL.")


def _names_are_free(fields: dict[str, FieldSelector]) -> dict[str, FieldSelector]:
    if taken := [name for name in fields if name in COMMON_FIELDS]:
        raise ValueError(f"every record has a field {taken[0]!r}: name yours otherwise, such as 'item_{taken[0]}'")
    return fields


class FieldsOptions(ItemOptions):
    fields: Annotated[dict[str, FieldSelector], AfterValidator(_names_are_free)] = Field(
        min_length=1, description="Each field's name and selector."
    )
    each: Selector | None = Field(
        default=None, description="Gives one record for each match, and reads the fields inside it."
    )

    @field_validator("each")
    @classmethod
    def _selects_elements(cls, each: Selector | None) -> Selector | None:
        if each is not None and each.css is not None and ("::text" in each.css or "::attr(" in each.css):
            raise ValueError("it must select elements: move ::text or ::attr() to a field")
        return each

    @model_validator(mode="after")
    def _key_names_fields(self) -> Self:
        if unknown := [name for name in self.key if name not in self.fields]:
            raise ValueError(f"key names {unknown[0]!r}, which is none of the fields: {', '.join(self.fields)}")
        return self


class FieldsExtractor(ItemExtractor):
    """Reads named fields from HTML or XML, by CSS selector or XPath."""

    Options = FieldsOptions

    def __init__(self, options: FieldsOptions) -> None:
        super().__init__(options)
        used = [*options.fields.values(), *([options.each] if options.each else [])]
        self._compiled = {(each, xml): each.compiled(xml=xml) for each in used for xml in (False, True)}
        self._names_tbody = any("tbody" in (each.css or each.xpath or "").lower() for each in used)

    def extract(self, page: Page) -> Iterator[dict[str, Any]]:
        document = page.document
        if document.is_html:
            root = selectors.html_root(document, implied_tbody=self._names_tbody)
        elif not document.media_type.endswith(("/xml", "+xml")) or (root := selectors.xml_root(document)) is None:
            return
        xml, each = not document.is_html, self.options.each
        scopes = [root] if each is None else self._compiled[each, xml](root)
        if not isinstance(scopes, list) or any(isinstance(scope, str | tuple) for scope in scopes):
            raise ValueError("`each` must select elements")
        fields = [(name, field, self._compiled[field, xml]) for name, field in self.options.fields.items()]
        for scope in scopes:
            yield {name: _value(field, select(scope), document) for name, field, select in fields}


def _value(field: FieldSelector, matches: Any, document: Document) -> Any:
    if isinstance(matches, float):
        matches = int(matches) if matches.is_integer() else matches
    if not isinstance(matches, list):
        matches = [matches]
    # White space between tags is nobody's value, while an empty attribute or element is one.
    meant = (match for match in matches if not _is_blank_text(match))
    values = (_trimmed(match, document if field.absolute else None) for match in meant)
    return list(values) if field.all else next(values, "" if matches else None)


def _is_blank_text(match: object) -> bool:
    return isinstance(match, str) and not match.strip() and (match.is_text or match.is_tail)  # type: ignore[attr-defined]


def _trimmed(match: Element, base: Document | None) -> Any:
    if isinstance(match, bool | int | float):
        return match
    text = match.strip() if isinstance(match, str) else selectors.text_of(match)
    return text if base is None else base.resolve(text)
