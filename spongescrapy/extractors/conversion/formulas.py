"""Formulas, superscripts and subscripts on one line, so that no number changes its value."""

import re

from selectolax.lexbor import LexborHTMLParser, LexborNode

from spongescrapy.extractors.conversion.tags import BREAKING, UNSEEN
from spongescrapy.web.mathml import is_operand, is_simple

_ORDINAL = re.compile(r"st|nd|rd|th|er|re|ère|ème|TM|SM|[\W_]*|\[.*\]|\(.*\)").fullmatch
_SLASHES = ("/", "⁄", "∕")
_MAX_SCRIPT = 30
_MAX_STEPS = 12
_is_numeric = re.compile(r"[-−–+.0-9]+").fullmatch
_ALIGNED = re.compile(r"vertical-align\s*:\s*(super|sub)\b")
_STYLED = "span[style*=vertical-align]"
_has_aligned = re.compile(_ALIGNED.pattern.encode()).search
_TEX_ESCAPES = str.maketrans({"<": r"\lt ", "*": r"\ast ", "`": "'"})


def tex_of(math: LexborNode) -> str:
    """The source of a MathML formula, if it comes with it."""
    source = math.css_first('annotation[encoding="application/x-tex"]')
    return source.text() if source is not None else ""


def tex_markdown(tex: str, *, is_block: bool) -> str:
    """Between dollar signs, with nothing that plain Markdown would take for HTML, emphasis or a link."""
    tex = " ".join(tex.translate(_TEX_ESCAPES).replace("](", "] (").split())
    return tex and (f"$${tex}$$" if is_block else f"${tex}$")


def with_script_tags(tree: LexborHTMLParser, markup: bytes) -> LexborHTMLParser:
    """Word processors raise an exponent by its style. Gives a copy with `sup` and `sub` for those, if there are any."""
    if not _has_aligned(markup) or tree.css_first(_STYLED) is None:
        return tree
    tree = tree.clone()
    for span in tree.css(_STYLED):
        alignment, text = _ALIGNED.search(span.attributes.get("style") or ""), span.first_child
        if alignment and text is not None and text.is_text_node and text.next is None:
            script = tree.create_node(alignment[1][:3])
            script.insert_child(text.text_content or "")
            text.replace_with(script)
    return tree


def next_character(node: LexborNode) -> str:
    """The one that follows an element in its line of text, or nothing."""
    for _ in range(_MAX_STEPS):
        if (following := node.next) is None:
            if node.parent is None or node.parent.tag in BREAKING:
                break
            node = node.parent
            continue
        node = following
        while node.tag not in BREAKING and node.tag not in UNSEEN and (child := node.first_child) is not None:
            node = child
        if node.tag in BREAKING:
            break
        if node.is_text_node and (text := node.text_content):
            return text[0]
    return ""


def _is_one_number(first: LexborNode | None, second: LexborNode | None) -> bool:
    """An editor may split one exponent into several elements."""
    if first is None or second is None or first.tag != second.tag:
        return False
    return all(_is_numeric(each.inner_html or "") for each in (first, second))


def script_marks(node: LexborNode, before: str) -> tuple[str, str]:
    """What to put around a `sup` or `sub` that follows the character `before`. Or 2 to the 32nd would read 232."""
    text, following = node.text().strip(), node.next
    after = next_character(node)
    if not text or len(text) > _MAX_SCRIPT:
        return " ", " "
    continues, goes_on = _is_one_number(node.prev, node), _is_one_number(node, following)
    if continues or goes_on:
        return "" if continues else "^(" if node.tag == "sup" else "_(", "" if goes_on else ")"
    if node.tag == "sub":
        # H2O is what people search for.
        if before in _SLASHES or not before.strip() or (before.isalpha() and text.isdigit() and not after.isdigit()):
            return "", " " * after.isdigit()
        mark = "_"
    elif after in _SLASHES and following is not None and following.next is not None and following.next.tag == "sub":
        return " ", ""
    elif _ORDINAL(text) and text not in "-−+" and not (text[0] == "(" and before.isalnum()):
        return "", ""
    elif node.css_first("a[href]") is not None or (
        node.parent is not None and node.parent.tag == "a" and not node.prev
    ):
        return "[", "]"  # A footnote.
    else:
        mark = "^"
    is_bare = (is_simple(text) or is_operand(text)) and not (after.isalnum() and (after.isdigit() or before.strip()))
    return (mark, "") if is_bare else (f"{mark}(", ")")
