"""The `fields` extractor."""

from collections.abc import Iterator, Mapping
from typing import Annotated, Any, NamedTuple, Self

from pydantic import AfterValidator, Field, field_validator, model_validator

from spongescrapy.extractors import jsonld, selectors
from spongescrapy.extractors.base import ItemExtractor, ItemOptions, Page
from spongescrapy.extractors.selectors import Element
from spongescrapy.extractors.values import COMMON_FIELDS, canonical
from spongescrapy.job import schema
from spongescrapy.web.document import Document
from spongescrapy.web.json_documents import is_json_lines, json_values


class Selector(schema.Options):
    """A string stands for `{"css": ...}`."""

    css: str | None = Field(default=None, description="A CSS selector, which may end in `::text` or `::attr(name)`.")
    xpath: str | None = Field(default=None, description="An XPath 1.0 expression. Inside `each`, begin it with a dot.")
    jmespath: str | None = Field(
        default=None, alias="json", description="A JMESPath expression, for a JSON document or a page's JSON-LD."
    )

    @model_validator(mode="before")
    @classmethod
    def _from_string(cls, value: object) -> object:
        if not isinstance(value, str | dict | Selector):
            raise ValueError('give a CSS selector, or an object with "css", "xpath" or "json"')
        return {"css": value} if isinstance(value, str) else value

    @model_validator(mode="after")
    def _compiles(self) -> Self:
        if len(self.sources()) != 1:
            raise ValueError('give either "css", "xpath" or "json", or for `each` "jsonld"')
        self.compiled(xml=False)
        return self

    def sources(self) -> list[str]:
        return [source for source in (self.css, self.xpath, self.jmespath) if source is not None]

    @property
    def reads_json(self) -> bool:
        return self.css is None and self.xpath is None

    def compiled(self, *, xml: bool) -> Any:
        if self.css is not None:
            return selectors.compile_css(self.css, xml=xml)
        if self.xpath is not None:
            return selectors.compile_xpath(self.xpath)
        return selectors.compile_jmespath(self.jmespath or "")


class EachSelector(Selector):
    jsonld: str | None = Field(default=None, min_length=1, description="A JSON-LD type, such as `Product`.")

    def sources(self) -> list[str]:
        return super().sources() + ([] if self.jsonld is None else [self.jsonld])

    def compiled(self, *, xml: bool) -> Any:
        if (wanted := self.jsonld) is None:
            return super().compiled(xml=xml)
        return lambda value: list(jsonld.of_type(value, wanted))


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
    each: EachSelector | None = Field(
        default=None, description="Gives one record for each match, and reads the fields inside it."
    )
    follow: list[Selector] = Field(
        default=[], description="Selectors whose values are links of the page, such as that to an API's next batch."
    )

    @field_validator("each")
    @classmethod
    def _selects_elements(cls, each: EachSelector | None) -> EachSelector | None:
        if each is not None and each.css is not None and ("::text" in each.css or "::attr(" in each.css):
            raise ValueError("it must select elements: move ::text or ::attr() to a field")
        return each

    @model_validator(mode="after")
    def _key_names_fields(self) -> Self:
        if unknown := [name for name in self.key if name not in self.fields]:
            raise ValueError(f"key names {unknown[0]!r}, which is none of the fields: {', '.join(self.fields)}")
        return self


class _Scope(NamedTuple):
    """What selectors of markup read, and what those of JSON do. None where there is nothing of the kind."""

    element: Element | None
    data: Any


class FieldsExtractor(ItemExtractor):
    """Reads named fields from HTML or XML by CSS selector or XPath, and from JSON or JSON-LD by JMESPath."""

    Options = FieldsOptions

    def __init__(self, options: FieldsOptions) -> None:
        super().__init__(options)
        used = [*options.fields.values(), *options.follow, *([options.each] if options.each else [])]
        self._compiled = {(each, xml): each.compiled(xml=xml) for each in used for xml in (False, True)}
        self._names_tbody = any("tbody" in (each.css or each.xpath or "").lower() for each in used)
        self._reads_json = any(each.reads_json for each in used)
        self._reads_markup = not all(each.reads_json for each in used)

    def extract(self, page: Page) -> Iterator[dict[str, Any]]:
        document, fields = page.document, self.options.fields
        whole = self._whole(document)
        for selector in self.options.follow:
            page.follow += filter(None, map(document.resolve, self._hrefs(selector, whole, document)))
        scopes = self._scopes(whole, document)
        unmatched = list(fields) if scopes else []
        for scope in scopes:
            record = {name: self._field(field, scope, document) for name, field in fields.items()}
            unmatched = [name for name in unmatched if record[name] in (None, [])]
            yield record
        each = self.options.each
        if each and not scopes:
            page.notes.append(f"`each` matched nothing: {each.sources()[0]}")
        where = " inside `each`" if each else ""
        page.notes += [f"The field `{name}` matched nothing{where}: {fields[name].sources()[0]}" for name in unmatched]

    def key(self, fields: Mapping[str, Any]) -> object:
        return canonical(super().key(fields))

    def _whole(self, document: Document) -> _Scope:
        if self._reads_json and (values := json_values(document)) is not None:
            return _Scope(None, values[0] if len(values) == 1 and not is_json_lines(document) else values or None)
        if document.is_html:
            root = selectors.html_root(document, implied_tbody=self._names_tbody) if self._reads_markup else None
            objects = list(jsonld.flattened(list(jsonld.objects_of(document)))) if self._reads_json else None
            return _Scope(root, objects or None)
        is_xml = self._reads_markup and document.media_type.endswith(("/xml", "+xml"))
        return _Scope(selectors.xml_root(document) if is_xml else None, None)

    def _scopes(self, whole: _Scope, document: Document) -> list[_Scope]:
        if (each := self.options.each) is None:
            kinds = {field.reads_json for field in self.options.fields.values()}
            return [whole] if any((whole.data if json else whole.element) is not None for json in kinds) else []
        matches = self._select(each, whole, document)
        if each.reads_json:
            return [_Scope(whole.element, item) for item in _listed(matches) if item is not None]
        if not isinstance(matches, list) or any(isinstance(match, str | tuple) for match in matches):
            raise ValueError("`each` must select elements")
        return [_Scope(element, whole.data) for element in matches]

    def _select(self, selector: Selector, scope: _Scope, document: Document) -> Any:
        select = self._compiled[selector, not document.is_html]
        if not selector.reads_json:
            return [] if scope.element is None else select(scope.element)
        try:
            return None if scope.data is None else select(scope.data)
        except (ValueError, TypeError) as error:
            raise ValueError(f"{selector.jmespath!r} does not fit this document: {str(error)[:300]}") from None

    def _field(self, field: FieldSelector, scope: _Scope, document: Document) -> Any:
        matches = self._select(field, scope, document)
        if not field.reads_json:
            return _value(field, matches, document)
        value = _listed(matches) if field.all else matches
        return _resolved(value, document) if field.absolute else value

    def _hrefs(self, selector: Selector, whole: _Scope, document: Document) -> Iterator[str]:
        for match in _listed(self._select(selector, whole, document)):
            if not selector.reads_json and hasattr(match, "tag"):
                # In XML, a link is often an element's text.
                match = match.get("href") or (None if document.is_html else selectors.text_of(match))
            if match and not isinstance(match, str):
                raise ValueError(f"`follow` must select links, and {selector.sources()[0]!r} gave {match!r:.60}")
            if match and match.strip():
                yield match.strip()


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [] if value is None else [value]


def _resolved(value: Any, document: Document) -> Any:
    if isinstance(value, list):
        return [_resolved(item, document) for item in value]
    return document.resolve(value) if isinstance(value, str) and value else value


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
