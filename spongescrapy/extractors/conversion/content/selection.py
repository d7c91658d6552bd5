"""Chooses the blocks of a page that are its main content."""

import re
from collections import Counter, defaultdict
from collections.abc import Hashable
from itertools import pairwise

from spongescrapy.extractors.conversion import tags
from spongescrapy.extractors.conversion.content.features import Features, template_of
from spongescrapy.extractors.conversion.content.layout import Box, Layout
from spongescrapy.extractors.conversion.content.model import ContentModel, trained_model

_TEXT_TAGS = tags.LISTS | {"p", "li", "dl", "dt", "dd", "blockquote", "details", "summary"}
_COMMENTS = re.compile(
    r"(?:^|\s)(?:comments?(?:[-_]*(?:list|area|section|thread))?|disqus_thread)(?:\s|$)", re.I
).search
_MIN_BLOCKS, _MAX_BLOCKS = 16, 5000
"""The model has seen few pages with fewer or more, so rules alone judge those."""
_MAX_PLAIN_CLASSES = 10
"""Nor has it seen many with so few different classes. On those it may only take links away."""
_CAUTION, _ARTICLE_CAUTION = 0, -0.15
"""What recall is worth beside F1."""
_MAX_PLACEHOLDER = len("Loading...")
_MIN_PARAGRAPH = 80
_MAX_TEASER = 400
_MIN_PAGE_PROSE = 400


def main_blocks(layout: Layout, *, article: bool, model: ContentModel | None = None) -> list[Box]:
    """The blocks of the main content, in order. With `article`, comments and teasers are no part of it."""
    blocks = [block for block in layout.blocks if not block.in_frame]
    if not (1 if article else _MIN_BLOCKS) <= len(blocks) <= _MAX_BLOCKS:
        return _marked_content(blocks)
    chances = (model or trained_model()).chances(Features(layout))
    extras = _comments(layout) if article else set()
    extras |= _teasers_beside_prose([block for block in blocks if block not in extras], article=article)
    judged = {block: chance for block, chance in zip(blocks, chances, strict=True) if block not in extras}
    if not judged:
        return blocks
    kept = _likely_content(judged | _of_link_lists(judged), article=article)
    if not article and len({box.classes for box in layout.boxes if not box.in_frame}) <= _MAX_PLAIN_CLASSES:
        kept.update(block for block in _marked_content(list(judged)) if _prose(block) > block.link_chars)
    return [block for block in blocks if block in kept]


def left_out(layout: Layout, kept: list[Box]) -> set[int]:
    """The `mem_id`s of the elements with no kept block in them."""
    shown, has_text, chosen = _with_ancestors(kept), _with_ancestors(layout.blocks), set(kept)

    def is_left_out(box: Box) -> bool:
        if box in has_text or box.in_frame:
            return box not in shown
        if box.parent not in shown or box.parent in chosen or (box.place and layout.blocks[box.place - 1] in chosen):
            return False  # A picture goes with what holds it, or else with the text beside it.
        return not any(
            after in chosen and after.parent is box.parent for after in layout.blocks[box.place : box.place + 1]
        )

    # Such as "Skip to content", which stands bare in an element around the content.
    strays = (block for block in layout.blocks if block not in chosen and _prose(block) < block.link_chars)
    links = {link for block in strays if block.tag not in _TEXT_TAGS for link in block.inline_links}
    return links | {box.mem_id for box in layout.boxes[1:] if is_left_out(box)}


def _marked_content(blocks: list[Box]) -> list[Box]:
    """What the page marks as `main`, with its heading. All of `blocks`, if only teasers or a placeholder are marked."""
    inside, outside = ([block for block in blocks if block.in_main == wanted] for wanted in (True, False))
    has_title = any(block.tag == "h1" for block in inside)
    title = None if has_title else next((block for block in outside if block.tag == "h1"), None)
    longest = max([_MIN_PARAGRAPH, *map(_prose, inside)])
    rival = sum(size for size in map(_prose, outside) if size > longest)
    if rival > max(_MIN_PAGE_PROSE * has_title, sum(map(_prose, inside)) / 2):
        return blocks
    if sum(len(block.text) for block in inside) <= _MAX_PLACEHOLDER:
        return blocks
    return [block for block in blocks if block.in_main or (block is title and not block.links)]


def _comments(layout: Layout) -> set[Box]:
    """The elements that are named as comments, unless they hold the title, and all that is in them."""
    titled = _with_ancestors([block for block in layout.blocks if block.tag == "h1"])
    found: set[Box] = set()
    for box in layout.boxes[1:]:
        if box.parent in found or (_COMMENTS(f"{box.classes} {box.names}") and box not in titled and not box.is_whole):
            found.add(box)
    return found


def _teasers_beside_prose(blocks: list[Box], *, article: bool) -> set[Box]:
    """Those before and after the page's paragraphs. On a listing, which has few paragraphs, they are the content."""
    teasers = _teasers(blocks)
    places = [n for n, block in enumerate(blocks) if block not in teasers and _is_paragraph(block)]
    prose = sum(_prose(blocks[n]) for n in places)
    if not places or (not article and prose < 3 * sum(len(block.text) for block in teasers)):
        return set()
    return teasers.difference(blocks[places[0] : places[-1]])


def _teasers(blocks: list[Box]) -> set[Box]:
    """The blocks of three or more short cards side by side, each headed by a link to another page."""
    headings = [block for block in blocks if block.tag in tags.HEADINGS]
    linked = [block for block in headings if 2 * block.link_chars > len(block.text) and not block.local_links]
    if len(linked) < 3:
        return set()
    held: defaultdict[Box, list[Box]] = defaultdict(list)
    for block in blocks:
        for box in _nearest(block):
            held[box].append(block)
    rows: defaultdict[Box | None, list[Box]] = defaultdict(list)
    for heading in linked:
        fitting = (
            box
            for box in _nearest(heading)
            if len(held[box]) < 12 and sum(each.tag in tags.HEADINGS for each in held[box]) == 1
        )
        card = [heading, *fitting][-1]
        if card is not heading and sum(len(block.text) for block in held[card]) < _MAX_TEASER:
            rows[card.parent].append(card)
    among_prose = {block.parent for block in blocks if _is_paragraph(block)}
    cards = (card for parent, row in rows.items() if len(row) > 2 and parent not in among_prose for card in row)
    return {block for card in cards for block in held[card]}


def _of_link_lists(chances: dict[Box, float]) -> dict[Box, float]:
    """Gives the links of a list one chance, their mean, so that no stray link is left of it."""
    lists: defaultdict[Box | None, list[Box]] = defaultdict(list)
    for block in chances:
        if block.tag == "li" and _prose(block) < block.link_chars:
            lists[block.parent].append(block)
    means = {parent: sum(chances[item] for item in items) / len(items) for parent, items in lists.items()}
    return {item: means[parent] for parent, items in lists.items() for item in items}


def _likely_content(chances: dict[Box, float], *, article: bool) -> set[Box]:
    """The likeliest blocks, and those that belong with them."""
    blocks, least = list(chances), _threshold(chances, _ARTICLE_CAUTION if article else _CAUTION)
    kept = {block for block in blocks if chances[block] >= least}
    kept |= _running_text(blocks, kept, to_the_end=not article)
    if not article:
        kept |= _like_those_kept(blocks, kept)
    # A numbered list with an item left out has other numbers, and a term is nothing without its definition.
    lists = {box for block in kept for box in _nearest(block)[1:3] if box.tag in ("ol", "dl")}
    kept.update(block for block in blocks if block.parent in lists)
    for block, following in reversed(list(pairwise(blocks))):
        if block.tag in tags.HEADINGS and following in kept and set(_nearest(block)[1:3]) & set(_nearest(following)):
            kept.add(block)
    if len(titles := [block for block in blocks if block.tag == "h1"]) == 1:
        kept.update(titles)
    return kept


def _like_those_kept(blocks: list[Box], kept: set[Box]) -> set[Box]:
    """The rest of a template's text, if most of it is kept: the last replies of a thread, for one."""
    balance: Counter[Hashable] = Counter()
    for block in blocks:
        balance[template_of(block)] += len(block.text) if block in kept else -len(block.text)
    return {block for block in blocks if _prose(block) > _MIN_PARAGRAPH / 2 and balance[template_of(block)] > 0}


def _nearest(box: Box) -> list[Box]:
    """It and the few elements around it."""
    found = [box]
    while len(found) < 7 and (parent := found[-1].parent) is not None:
        found.append(parent)
    return found


def _with_ancestors(boxes: list[Box]) -> set[Box]:
    found: set[Box] = set()
    for start in boxes:
        box: Box | None = start
        while box is not None and box not in found:
            found.add(box)
            box = box.parent
    return found


def _prose(block: Box) -> int:
    return len(block.text) - block.link_chars


def _is_paragraph(block: Box) -> bool:
    return block.tag == "p" and _prose(block) > _MIN_PARAGRAPH


def _threshold(chances: dict[Box, float], caution: float) -> float:
    """The least chance of a kept block that gives the best expected F1."""
    ranked = sorted(((chance, len(block.text)) for block, chance in chances.items()), reverse=True)
    expected = sum(chance * size for chance, size in ranked)
    found = taken = 0.0
    scores = []
    for chance, size in ranked:
        found, taken = found + chance * size, taken + size
        scores.append((2 * found / (expected + taken) + caution * found / expected, chance))
    return max(scores)[1]


def _running_text(blocks: list[Box], kept: set[Box], *, to_the_end: bool) -> set[Box]:
    """The plain paragraphs, lists, tables and code that stand among kept paragraphs: an author wrote them all."""
    prose: Counter[Box | None] = Counter()
    for block in kept:
        if _is_paragraph(block):
            prose[block.parent] += _prose(block)
    found: set[Box] = set()
    waiting: dict[Box, list[Box]] = {}
    for block in blocks:
        if (holder := _holder(block, prose)) is None:
            continue
        if block in kept:
            found.update(waiting.get(holder, ()))
            waiting[holder] = []
        elif block.is_whole or (to_the_end and 2 * prose[holder] > prose.total()):
            found.add(block)
        elif holder in waiting:
            waiting[holder].append(block)
    return found


def _holder(block: Box, holders: Counter[Box | None]) -> Box | None:
    """The one of `holders` that it lies in. Only a whole, such as code, may have more than plain markup around it."""
    for box, parent in pairwise(_nearest(block)):
        if not (block.is_whole or box.tag in tags.HEADINGS or (box.tag in _TEXT_TAGS and not box.classes)):
            break
        if parent in holders:
            return parent
    return None
