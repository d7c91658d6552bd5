"""The blocks of a text that mark a place in it: headings, and terms that a link can lead to."""

import re
from itertools import islice

from selectolax.lexbor import LexborNode

_HEADING = re.compile(r"(#{1,6})[ \t]+(\S.*)")
_FENCE = re.compile(r"[ \t]*+(?:(?:[-*+>]|[0-9]{1,9}[.)])[ \t]++)*+(`{3,}+(?!.*`)|~{3,}+)")
_CODE = r"(?<!`)(?P<ticks>`{1,9}+)(?P<code>[^\n]{1,2000}?)(?<!`)(?P=ticks)(?!`)"
_LINK = r"!?\[(?P<words>(?:\\.|`[^`\n]*+`|[^\[\]\\\n])*+)\]\((?:\\.|[^\s()\\])*+\)"
_LINKS = re.compile(rf"\\.|{_CODE}|{_LINK}")
_MARKS = re.compile(
    rf"\\(?P<escaped>\W|_)|{_CODE}|(?P<operator>(?<=\d)\*++(?=\d))|(?<!\s)(?:\*++|~~)|(?:\*++|~~)(?!\s)"
)
_UNDERLINE = re.compile(r" {0,3}(?:(=++)|--++)[ \t]*+")
_CLOSING_HASHES = re.compile(r"[ \t]#++[ \t]*+\Z")
_FRONT_MATTER = re.compile(r"---\r?\n(?=[\w#]).{0,10000}?\n---(?=\r?\n|\Z)", re.DOTALL)


class Landmark(str):
    """A block with its heading's `level` (0 for a term), its words with no markup, and the id that leads to it."""

    level = 0
    words = ""
    anchor: str | None = None
    outer_anchor: str | None = None
    """The id of the nearest element around it."""


def landmark(block: str, node: LexborNode, level: int = 0, words: str = "") -> Landmark:
    marked = Landmark(block)
    marked.level = level
    marked.words, marked.anchor = words, _anchor_of(node)
    if marked.anchor is None:
        marked.outer_anchor = _outer_anchor(node)
    return marked


def _anchor_of(node: LexborNode) -> str | None:
    if node.id:
        return node.id
    if (inner := node.css_first("a[id], a[name], span[id]")) is not None and (name := _name_of(inner)):
        return name
    # The section that it opens, or an empty target just before it.
    for _ in range(3):
        before = node.prev
        while before is not None and (before.is_comment_node or before.is_empty_text_node):
            before = before.prev
        is_first = before is None or (before.tag in ("a", "span") and before.first_child is None)
        if is_first and node.parent is not None and node.parent.tag != "body" and node.parent.id:
            return node.parent.id
        if before is not None:
            return _name_of(before) if is_first else None
        if node.parent is None or node.parent.tag == "body":
            break
        node = node.parent
    return None


def _name_of(node: LexborNode) -> str | None:
    return node.id or node.attributes.get("name") or None


def _outer_anchor(node: LexborNode) -> str | None:
    for _ in range(20):
        if node.parent is None or node.parent.tag == "body":
            break
        node = node.parent
        if node.id:
            return node.id
    return None


def markdown_blocks(markdown: str) -> list[str]:
    """Cuts Markdown at headings and at empty lines outside code."""
    blocks: list[str] = []
    lines: list[str] = []
    fence = ""
    if front_matter := _FRONT_MATTER.match(markdown):  # Its comments are no headings.
        blocks, markdown = [front_matter[0]], markdown[front_matter.end() :]
    for line in [*markdown.splitlines(), None]:
        if fence and line is not None:
            lines.append(line)
            if (mark := line.strip(" \t>")).startswith(fence) and not mark.strip(fence[0]):
                fence = ""
            continue
        if len(lines) == 1 and lines[0][0].isalnum() and (underline := _UNDERLINE.fullmatch(line or "")):
            blocks.append(marked := Landmark(f"{lines[0]}\n{line}"))
            marked.level, marked.words = 1 if underline[1] else 2, without_markup(lines.pop())
            continue
        heading = _HEADING.fullmatch(line or "")
        if line and not line.isspace() and not heading:
            lines.append(line)
            fence = opening[1] if (opening := _FENCE.match(line)) else ""
            continue
        if lines:
            blocks.append("\n".join(lines))
            lines = []
        if heading:
            blocks.append(marked := Landmark(heading[0]))
            marked.level, marked.words = len(heading[1]), without_markup(_CLOSING_HASHES.sub("", heading[2]))
    return blocks


def text_blocks(text: str, markdown: str = "") -> list[str]:
    """Cuts plain text at empty lines. The same document's `markdown` tells which paragraphs are headings."""
    blocks = [block.strip("\n") for block in re.split(r"\n[ \t]*+\n", "\n".join(text.splitlines())) if block.strip()]
    start = 0
    for heading in markdown_blocks(markdown):
        if isinstance(heading, Landmark):
            for place, block in enumerate(islice(blocks, start, None), start):
                first, _, rest = block.partition("\n")
                if first == heading.words:
                    marked = Landmark(first)
                    marked.level, marked.words = heading.level, heading.words
                    blocks[place : place + 1] = [marked, rest] if rest else [marked]
                    start = place + 1
                    break
    return blocks


def without_links(markdown: str) -> str:
    """Leaves each link's words."""
    return _LINKS.sub(lambda found: found[0] if found["words"] is None else found["words"], markdown)


def without_markup(markdown: str) -> str:
    """Leaves the words of links, emphasis and code, and undoes escapes."""

    def kept(found: re.Match[str]) -> str:
        return found["escaped"] or found["operator"] or (found["code"] or "").strip()

    return _MARKS.sub(kept, without_links(markdown)).strip()
