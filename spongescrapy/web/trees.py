"""The page as a tree, for what a single pass cannot tell. The plain crawl does not import this."""

import re

from selectolax.lexbor import LexborDocumentOptions, LexborHTMLParser, SelectolaxError

from spongescrapy.errors import PageError
from spongescrapy.web.nesting import check_for_tree

_UNSEEN = "head, title, script, style, template, iframe, noembed, noframes"
_BLOCKS = (
    "address, article, aside, blockquote, br, button, caption, center, dd, details, dialog, div, dl, dt, fieldset, "
    "figcaption, figure, footer, form, h1, h2, h3, h4, h5, h6, header, hgroup, hr, legend, li, main, menu, nav, ol, "
    "option, p, pre, section, select, summary, table, td, text, textarea, th, tr, ul"
)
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


def visible_text(tree: LexborHTMLParser) -> str:
    copy = pruned(tree, [_UNSEEN])
    for block in copy.css(_BLOCKS):
        block.insert_before(" ")
        block.insert_after(" ")
    return " ".join(copy.body.text().split()) if copy.body else ""
