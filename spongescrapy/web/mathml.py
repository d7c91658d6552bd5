"""MathML on one line, so that no number changes its value."""

import re

from selectolax.lexbor import LexborNode

is_simple = re.compile(r"[-−+]?(?:[0-9]+(?:\.[0-9]+)?|[^\W\d_])|[-−+′″∞]+").fullmatch
is_operand = re.compile(r"[0-9]+(?:[.,][0-9]+)*|[^\W\d_]+|\([^()]*\)|.").fullmatch
_NOT_SHOWN = frozenset({"annotation", "annotation-xml", "mphantom", "none", "-comment"})
_SCRIPTS = {"msup": "^", "mover": "^", "msub": "_", "munder": "_", "msubsup": "_^", "munderover": "_^"}
_MAX_DEPTH = 40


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
    row, before, is_alone = "", None, sum(map(bool, parts)) < 2
    for child, part in zip(children, parts, strict=True):
        tag = child.tag
        if not part:
            if before == "mn" and tag == "mo" and "\u2062" in child.text():  # Two times a half is no 2 1/2.
                before = "mi"
            continue
        if tag == "mfrac" and not is_alone and before != "mn":
            part = f"({part})"
        is_word = tag in ("mi", "mtext") and len(part) > 1
        if row[-1:].isalnum() and part[0].isalnum() and (part[0].isdigit() or is_word or before not in ("mn", "mi")):
            row += " "
        row, before = row + part, tag if not is_word else "mtext"
    return row


def _grouped(text: str) -> str:
    return text if is_operand(text) else f"({text})"


def _scripted(text: str) -> str:
    return text if is_simple(text) else _grouped(text)
