"""Formulas, superscripts and subscripts on one line, so that no number changes its value."""

import re

from selectolax.lexbor import LexborNode

_SIMPLE = re.compile(r"[-−+]?(?:[0-9]+(?:\.[0-9]+)?|[^\W\d_])|[-−+′″∞]+").fullmatch
_OPERAND = re.compile(r"[0-9]+(?:[.,][0-9]+)*|[^\W\d_]+|\([^()]*\)|.").fullmatch
_ORDINAL = re.compile(r"st|nd|rd|th|er|re|ère|ème|TM|SM|[\W_]*|\[.*\]|\(.*\)").fullmatch
_NOT_SHOWN = frozenset({"annotation", "annotation-xml", "mphantom", "none", "-comment"})
_SCRIPTS = {"msup": "^", "mover": "^", "msub": "_", "munder": "_", "msubsup": "_^", "munderover": "_^"}
_SLASHES = ("/", "⁄", "∕")
_MAX_DEPTH = 40
_MAX_SCRIPT = 30
_TEX_ESCAPES = str.maketrans({"<": r"\lt ", "*": r"\ast ", "`": "'"})


def tex_of(math: LexborNode) -> str:
    """The source of a MathML formula, if it comes with it."""
    source = math.css_first('annotation[encoding="application/x-tex"]')
    return source.text() if source is not None else ""


def tex_markdown(tex: str, *, is_block: bool) -> str:
    """Between dollar signs, with nothing that plain Markdown would take for HTML, emphasis or a link."""
    tex = " ".join(tex.translate(_TEX_ESCAPES).replace("](", "] (").split())
    return tex and (f"$${tex}$$" if is_block else f"${tex}$")


def linear(node: LexborNode, depth: int = 0) -> str:
    """MathML as it would be typed: `(a+b)/2^n`."""
    tag = node.tag or ""
    if tag in _NOT_SHOWN:
        return ""
    if node.is_text_node or depth > _MAX_DEPTH or tag in ("mn", "mi", "mo", "mtext", "ms"):
        text = node.text(separator=" ")
        return " ".join(text.translate({0x2061: " ", 0x2062: "", 0x2063: ",", 0x2064: " "}).split()) or " " * (
            tag != "mo"
        )
    children = [child for child in node.iter(include_text=True, skip_empty=True) if not child.is_comment_node]
    parts = [linear(child, depth + 1) for child in children]
    if tag == "mfrac" and len(parts) == 2:
        if (node.attributes.get("linethickness") or "").rstrip("ptxem") == "0":
            return f"{parts[0]} choose {parts[1]}"
        return f"{_grouped(parts[0])}/{_grouped(parts[1])}"
    if len(marks := _SCRIPTS.get(tag, "")) == len(parts) - 1 > 0:
        base = _grouped(parts[0]) if children[0].tag in ("mfrac", "mrow", "msup") else parts[0]
        return base + "".join(mark + _scripted(part) for mark, part in zip(marks, parts[1:], strict=True) if part)
    if tag == "mroot" and len(parts) == 2:
        return f"{_grouped(parts[0])}^(1/{_grouped(parts[1])})"
    if tag == "mfenced":
        return f"{node.attributes.get('open', '(') or ''}{', '.join(parts)}{node.attributes.get('close', ')') or ''}"
    if tag in ("mtable", "mtr", "mlabeledtr", "mmultiscripts"):
        return ("; " if tag == "mtable" else ", ").join(filter(None, parts))
    row = " " if tag == "mspace" else _row(children, parts)
    return f"√{_grouped(row)}" if tag == "msqrt" else row


def _row(children: list[LexborNode], parts: list[str]) -> str:
    shown = [(child.tag, part) for child, part in zip(children, parts, strict=True) if part]
    row, before = "", None
    for tag, part in shown:
        if tag == "mfrac" and len(shown) > 1 and before != "mn":
            part = f"({part})"
        is_word = tag in ("mi", "mtext") and len(part) > 1
        if row[-1:].isalnum() and part[0].isalnum() and (part[0].isdigit() or is_word or before not in ("mn", "mi")):
            row += " "
        row, before = row + part, tag if not is_word else "mtext"
    return row


def _grouped(text: str) -> str:
    return text if _OPERAND(text) else f"({text})"


def _scripted(text: str) -> str:
    return text if _SIMPLE(text) else _grouped(text)


def script_marks(node: LexborNode, before: str) -> tuple[str, str]:
    """What to put around a `sup` or `sub` that follows the character `before`. Or 2 to the 32nd would read 232."""
    text, following = node.text().strip(), node.next
    after = following.text()[:1] if following is not None and following.tag != "-comment" else ""
    if not text or len(text) > _MAX_SCRIPT:
        return " ", " "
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
    is_bare = (_SIMPLE(text) or _OPERAND(text)) and not (after.isalnum() and (after.isdigit() or before.strip()))
    return (mark, "") if is_bare else (f"{mark}(", ")")
