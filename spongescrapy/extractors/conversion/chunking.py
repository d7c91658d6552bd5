"""Cuts a text into chunks, so that an edit changes as few of them as it can.

Filling each chunk in turn would let one longer word move every later cut. Here neighbours are joined while they fit,
in an order that comes from their punctuation. Editing words keeps that order, and a new paragraph disturbs it
only nearby.
"""

import re
from collections import Counter
from collections.abc import Iterator
from typing import Any, NamedTuple
from zlib import crc32

from spongescrapy.extractors.conversion.blocks import Landmark

_CODE = re.compile(r"((`{3,}+|~{3,}+)[^\n]*+\n)(.*)(\n\2)", re.DOTALL)
_TABLE = re.compile(r"(\|[^\n]*+\n\|[-:| ]++\n)(.*)", re.DOTALL)
_SEPARATORS = [
    re.compile(pattern)
    for pattern in (r"(\n++)(?=\S)", r"(\n++)", r"((?<=[.!?])\s++|(?<=[。！？।]))", r"((?<=\S)\s++)")
]
"""Where a block may be cut, best first: items and rows, other lines, sentences, words."""
_PUNCTUATION = re.compile(r"[.,;:!?](?!\S)|[(){}=|\n。，、！？]")
_OPENING_WORDS = 8
_LABEL = re.compile(r"[^\n]{0,79}[^\n.!?。！？।]")
"""A short line that ends no sentence, such as a term, a caption or a PDF's heading. It belongs to what follows."""


class _Section(NamedTuple):
    headings: list[str]
    anchor: str | None
    heading: Landmark | None
    blocks: list[str]


class _Piece(NamedTuple):
    text: str
    separator: str
    """What stands before it, if it is joined to the piece before."""
    name: str
    """Tells it from its siblings, and outlasts an edit of its words."""
    anchor: str | None = None
    is_bound: bool = False
    """Whether it is joined to the piece before sooner than others are."""
    opens_term: bool = False
    """Whether its `anchor` leads to its first words."""


def chunks_of(blocks: list[str], max_chars: int) -> list[dict[str, Any]]:
    """Each chunk's `text`, `headings` and `anchor`, and a `key` that names it within the text."""
    sections = list(_sections(blocks))
    names = [_name_of(section) for section in sections]
    counts = Counter(names)
    chunks = []
    for section, name in zip(sections, names, strict=True):
        if counts[name] > 1:
            name += "\n" + " ".join(" ".join(section.blocks[:_OPENING_WORDS]).split()[:_OPENING_WORDS])
        for number, piece in enumerate(_cut(section, max_chars)):
            key = f"{name}\n{piece.name if number else ''}"
            chunks.append({"text": piece.text, "headings": section.headings, "anchor": piece.anchor, "key": key})
    return chunks


def _sections(blocks: list[str]) -> Iterator[_Section]:
    """A heading with only subsections under it gives none: it stands in their `headings`."""
    path: list[Landmark] = []
    section = _Section([], None, None, [])
    for block in blocks:
        if not (isinstance(block, Landmark) and block.level):
            section.blocks.append(block)
            continue
        if section.blocks or (section.heading and section.heading.level >= block.level):
            yield section
        path = [*(outer for outer in path if outer.level < block.level), block]
        anchor = next((each.anchor for each in reversed(path) if each.anchor), block.outer_anchor)
        section = _Section([each.words for each in path], anchor, block, [])
    if section.blocks or section.heading:
        yield section


def _name_of(section: _Section) -> str:
    # Generators number the ids of equal headings, so the number changes when another section is added.
    anchor = (section.heading and section.heading.anchor) or ""
    return "\n".join([anchor.rstrip("0123456789-_"), *section.headings])


def _cut(section: _Section, limit: int) -> list[_Piece]:
    heading, anchor = section.heading or "", section.anchor
    blocks = section.blocks or [heading]
    lead = f"{heading}\n\n" if heading and section.blocks and len(heading) < limit // 2 else ""
    pieces: list[_Piece] = []
    is_bound = is_term = False
    for block, name in zip(blocks, _names(blocks), strict=True):
        # A term is bound only to another term, which shares its definition.
        is_bound = is_bound and (is_term or not _is_term(block))
        opens_term = is_term = _is_term(block)
        if isinstance(block, Landmark) and is_term:
            anchor = name = block.anchor or ""
        parts = [_Piece(block, "", "")] if len(block) <= limit else _split_block(block, limit - len(lead))
        for part in parts:
            text = lead + part.text if len(lead) + len(part.text) <= limit else part.text
            pieces.append(_Piece(str(text), part.separator or "\n\n", name + part.name, anchor, is_bound, opens_term))
            lead, is_bound, opens_term = "", False, False
        is_bound = is_term or block.endswith(":") or _LABEL.fullmatch(block) is not None
    return _joined(pieces, limit)


def _is_term(block: str) -> bool:
    return isinstance(block, Landmark) and block.anchor is not None


def _split_block(block: str, limit: int) -> list[_Piece]:
    """Each part of code is fenced, and each part of a table has its header."""
    head, body, tail = "", block, ""
    if code := _CODE.fullmatch(block):
        head, body, tail = code[1], code[3], code[4]
    elif table := _TABLE.fullmatch(block):
        head, body = table.groups()
    if not head or len(head + tail) > limit // 2:
        return _split(block, limit)
    parts = _split(body, limit - len(head + tail))
    return [_Piece(head + part.text + tail, "", part.name) for part in parts]


def _split(text: str, limit: int, level: int = 0) -> list[_Piece]:
    if len(text) <= limit:
        return [_Piece(text, "", "")]
    if level == len(_SEPARATORS):
        return [_Piece(text[start : start + limit], "", f"/{start}") for start in range(0, len(text), limit)]
    found = ["", *_SEPARATORS[level].split(text)]
    pieces = [
        _Piece(part.text, part.separator if number else separator, name + part.name)
        for separator, each, name in zip(found[::2], found[1::2], _names(found[1::2]), strict=True)
        if each.strip()
        for number, part in enumerate(_split(each, limit, level + 1))
    ]
    return _joined(pieces, limit)


def _names(texts: list[str]) -> Iterator[str]:
    seen: Counter[int] = Counter()
    for text in texts:
        pattern = crc32("".join(_PUNCTUATION.findall(text)).encode())
        seen[pattern] += 1
        yield f"/{pattern:x}.{seen[pattern]}"


def _joined(pieces: list[_Piece], limit: int) -> list[_Piece]:
    other_end = list(range(len(pieces)))  # For the first and the last piece of each run.
    sizes = [len(piece.text) for piece in pieces]  # Of the run that starts there.
    turns = [(not piece.is_bound, piece.opens_term, crc32(piece.name.encode())) for piece in pieces]
    for right in sorted(range(1, len(pieces)), key=turns.__getitem__):
        first, last = other_end[right - 1], other_end[right]
        if pieces[right].opens_term and first and not pieces[first].opens_term:
            continue  # Behind the rest of another term's definition, it would get that one's anchor.
        if (size := sizes[first] + len(pieces[right].separator) + sizes[right]) <= limit:
            other_end[first], other_end[last], sizes[first] = last, first, size
    runs, first = [], 0
    while first < len(pieces):
        end = other_end[first] + 1
        rest = "".join(piece.separator + piece.text for piece in pieces[first + 1 : end])
        runs.append(pieces[first]._replace(text=pieces[first].text + rest))
        first = end
    return runs
