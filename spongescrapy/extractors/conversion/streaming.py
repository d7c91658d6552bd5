"""Puts together a page that React streams: its slow parts come last and hidden, for a script to move."""

import re

from selectolax.lexbor import LexborHTMLParser, LexborNode

_SEGMENT = re.compile(r"(.*)S:([0-9a-f]+)")


def is_streamed(markup: bytes) -> bool:
    return b'<template id="' in markup and (b"B:" in markup or b"P:" in markup)


def assembled(tree: LexborHTMLParser) -> LexborHTMLParser:
    """A copy in which each hidden segment `S:n` stands in the place of its template, `B:n` or `P:n`."""
    tree = tree.clone()
    places = {node.id: node for node in tree.css("template[id]")}
    # Inserting copies a segment, so those that belong inside it, which come later, go first.
    for segment in reversed(tree.css('[hidden][id*="S:"], table[hidden] [id*="S:"]')):
        if name := _SEGMENT.fullmatch(segment.id or ""):
            boundary = places.pop(f"{name[1]}B:{name[2]}", None)
            if (place := boundary or places.pop(f"{name[1]}P:{name[2]}", None)) is None:
                continue
            for child in list(segment.iter(include_text=True)):
                place.insert_before(child)
            for node in _fallback(place) if boundary else []:
                node.remove(recursive=False)
    return tree


def _fallback(template: LexborNode) -> list[LexborNode]:
    """What shows until the segment comes. The comments `$` and `/$` enclose it, and they nest."""
    nodes: list[LexborNode] = []
    depth, node = 1, template.next
    while node is not None:
        if node.is_comment_node:
            mark = node.comment_content or ""
            depth += mark.startswith("$") - (mark == "/$")
            if not depth:
                return nodes
        nodes.append(node)
        node = node.next
    return [node for node in nodes if node.text(strip=True).lower().startswith("loading")]
