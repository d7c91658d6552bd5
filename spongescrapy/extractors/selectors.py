"""CSS selectors and XPaths as Scrapy writes them, and JMESPaths, checked when the job is read."""

import re
from collections.abc import Callable
from typing import Any

import jmespath
from cssselect import SelectorError
from jmespath.exceptions import JMESPathError, JMESPathTypeError
from jmespath.functions import Functions
from lxml import etree
from parsel.csstranslator import GenericTranslator, HTMLTranslator
from selectolax.lexbor import LexborHTMLParser

from spongescrapy.errors import PageError
from spongescrapy.extractors.conversion.tags import BREAKING
from spongescrapy.web.document import Document
from spongescrapy.web.trees import formula_text, script_mark

Element = Any

_NAMESPACES = {"re": "http://exslt.org/regular-expressions", "set": "http://exslt.org/sets"}
_LITERAL = re.compile(r"""'[^']*+'|"[^"]*+\"""")
_PREDICATE_OR_END = re.compile(r"[\[\]]")
_UNSEEN = ("script", "style", "template")


def compile_css(selector: str, *, xml: bool = False) -> Any:
    try:
        return etree.XPath((GenericTranslator if xml else HTMLTranslator)().css_to_xpath(selector))
    except (SelectorError, etree.XPathError, ValueError) as error:
        advice = '. For an XPath, write {"xpath": ...}' if selector.lstrip().startswith(("/", "./", "(")) else ""
        raise ValueError(f"{selector!r} is not a CSS selector: {error}{advice}") from None


def compile_xpath(expression: str) -> Any:
    probe = etree.Element("html")
    try:
        compiled = etree.XPath(expression, namespaces=_NAMESPACES)
        compiled(probe)
        # An unknown function or variable shows only when it is reached, so each predicate is run alone.
        for predicate in _predicates(expression):
            probe.xpath(f"self::*[{predicate}]", namespaces=_NAMESPACES)
    except (etree.XPathError, re.error, TypeError, ValueError) as error:
        raise ValueError(f"{expression!r} is not an XPath 1.0 expression: {error}") from None
    return compiled


def _predicates(expression: str) -> list[str]:
    masked = _LITERAL.sub(lambda literal: "x" * len(literal[0]), expression)
    opened, predicates = [], []
    for bracket in _PREDICATE_OR_END.finditer(masked):
        if bracket[0] == "[":
            opened.append(bracket.end())
        else:
            predicates.append(expression[opened.pop() : bracket.start()])
    return predicates


def compile_jmespath(expression: str) -> Callable[[Any], Any]:
    try:
        compiled = jmespath.compile(expression)
        _check_calls(compiled.parsed)
    except JMESPathError as error:
        reason = str(error).partition("\n")[0].removesuffix(", for expression:").rstrip(":")
        advice = "Begin with a name, not with $" if expression.startswith("$") else 'Quote an odd name, as in "@type"'
        raise ValueError(f"{expression!r} is not a JMESPath expression: {reason}. {advice}") from None
    options = jmespath.Options(custom_functions=_NullSafeFunctions())
    return lambda value: compiled.search(value, options)


class _NullSafeFunctions(Functions):  # type: ignore[misc]
    """`length(tags)` is null, and no error, for an object that lacks `tags`."""

    def call_function(self, function_name: str, resolved_args: list[Any]) -> Any:
        try:
            return super().call_function(function_name, resolved_args)
        except JMESPathTypeError as error:
            if error.current_value is None:
                return None
            raise


def _check_calls(node: Any) -> None:
    """An unknown function, or a wrong count of arguments, shows only when it is reached. So each is called alone."""
    if isinstance(node, dict):
        if node["type"] == "function_expression":
            _NullSafeFunctions().call_function(node["value"], [None] * len(node["children"]))
        for child in node["children"]:
            _check_calls(child)


def html_root(document: Document, *, implied_tbody: bool) -> Element:
    """Browsers add a `tbody` that the source lacks. Selectors are written against either, so the caller chooses."""
    parser = etree.HTMLParser(encoding="utf-8", huge_tree=True)
    root = etree.fromstring((document.tree.html or "<html>").encode(errors="replace"), parser)
    if any("depth" in error.message for error in parser.error_log):
        raise PageError("too deep", "the elements are nested too deep for selectors")
    if not implied_tbody and root.find(".//tbody") is not None and not re.search("(?i)<tbody", document.text):
        etree.strip_tags(root, "tbody")
    return root


def xml_root(document: Document) -> Element | None:
    """With no namespaces, so that `item` finds `<x:item>`. None if nothing in it is XML."""
    parser = etree.XMLParser(encoding="utf-8", recover=True, resolve_entities=False, no_network=True, huge_tree=True)
    source = document.text.lstrip().encode(errors="replace")
    root = etree.fromstring(source, parser) if source else None
    for element in () if root is None else root.iter(etree.Element):
        element.tag = element.tag.rpartition("}")[2].rpartition(":")[2]
    return root


def text_of(element: Element) -> str:
    """An element's words, with white space folded and blocks apart."""
    if len(element) == 0:
        return " ".join((element.text or "").split())
    parts: list[str] = []
    walk = etree.iterwalk(element, events=("start", "end", "comment", "pi"))
    for event, node in walk:
        if node.tag in BREAKING:
            parts.append(" ")
        if event != "start":
            parts.append("" if node is element else node.tail or "")
        elif node.tag in _UNSEEN or (node.get("class") == "katex-html" and node.getprevious() is not None):
            walk.skip_subtree()
        elif node.tag == "math":
            markup = etree.tostring(node, encoding="unicode", with_tail=False)
            parts += map(formula_text, LexborHTMLParser(markup).css("math")[:1])
            walk.skip_subtree()
        else:
            if node.tag in ("sup", "sub"):
                before = next(filter(None, parts[:-9:-1]), "")
                parts.append(script_mark(before, node.tag, next(node.itertext(), "")))
            parts.append(node.text or "")
    return " ".join("".join(parts).split())
