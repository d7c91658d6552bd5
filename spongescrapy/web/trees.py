"""The page as a tree, for what a single pass cannot tell. The plain crawl does not import this."""

import re

from selectolax.lexbor import LexborDocumentOptions, LexborHTMLParser, LexborNode, SelectolaxError

from spongescrapy.errors import PageError
from spongescrapy.web import mathml
from spongescrapy.web.nesting import check_for_tree

_UNSEEN = "head, title, script, style, template, iframe, noembed, noframes, .katex-mathml + .katex-html"
"""KaTeX draws each formula a second time, with its parts in another order."""
_BLOCKS = (
    "address, article, aside, blockquote, br, button, caption, center, dd, details, dialog, div, dl, dt, fieldset, "
    "figcaption, figure, footer, form, h1, h2, h3, h4, h5, h6, header, hgroup, hr, legend, li, main, menu, nav, ol, "
    "option, p, pre, section, select, summary, table, td, text, textarea, th, tr, ul"
)
_NUMBER = re.compile(r"[-+−–]?\d")
_SELF_CLOSED = re.compile(rb"<(?!br[\s/])([a-zA-Z][\w:-]*+)([^<>]*+)(?<=/)>")


def build_tree(markup: bytes, *, xhtml: bool, guarded: bool) -> LexborHTMLParser:
    """`markup` is UTF-8."""
    if xhtml:  # Read as HTML, <script/> would swallow the rest of the page.
        markup = _SELF_CLOSED.sub(lambda tag: b"<%b%b></%b>" % (tag[1], tag[2][:-1], tag[1]), markup)
    if guarded:
        check_for_tree(markup)
    try:
        markup.decode()
    except UnicodeDecodeError:  # The parser takes its input for sound.
        markup = markup.decode(errors="replace").encode()
    return LexborHTMLParser(markup, options=LexborDocumentOptions.WO_EVENTS)


def pruned(tree: LexborHTMLParser, selectors: list[str]) -> LexborHTMLParser:
    """A copy that lacks what the selectors match."""
    copy = tree.clone()
    for selector in selectors:
        try:
            matches = copy.css(selector)
        except SelectolaxError:
            raise PageError("selector", f"{selector!r} is not a CSS selector") from None
        # An element comes once for each alternative that it matches. Inner ones go first.
        for node in reversed({node.mem_id: node for node in matches}.values()):
            if node.tag == "html":
                return LexborHTMLParser("")
            node.decompose()
    return copy


def script_mark(before: str, tag: str, script: str) -> str:
    """What keeps the number in a `sup` or a `sub` apart from the number before it: 10^6 is not 106."""
    return ("^" if tag == "sup" else "_") if before[-1:].isdigit() and _NUMBER.match(script) else ""


def formula_text(math: LexborNode) -> str:
    """A formula on one line, with a space where it could run into a number beside it."""
    text = mathml.linear(math)
    return f" {text} " if any(map(str.isdigit, text)) else text


def _first_text(node: LexborNode) -> str:
    for _ in range(3):
        node = node.first_child or node
    return node.text_content or ""


def _last_text(node: LexborNode) -> str:
    for _ in range(3):
        node = node.last_child or node
    return node.text_content or ""


def visible_text(tree: LexborHTMLParser) -> str:
    copy = pruned(tree, [_UNSEEN])
    for formula in copy.css("math:not(math math)"):
        formula.replace_with(formula_text(formula))
    for script in copy.css("sup, sub"):
        before = script.prev
        if before is not None and (mark := script_mark(_last_text(before), script.tag or "", _first_text(script))):
            script.insert_before(mark)
    for block in copy.css(_BLOCKS):
        block.insert_before(" ")
        block.insert_after(" ")
    return " ".join(copy.body.text().split()) if copy.body else ""
