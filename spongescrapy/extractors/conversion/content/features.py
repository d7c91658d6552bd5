"""The numbers by which the model judges a block: its own, those of the elements around it, and the page's."""

import re
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass
from itertools import accumulate

from spongescrapy.extractors.conversion import tags
from spongescrapy.extractors.conversion.content.layout import Box, Layout
from spongescrapy.extractors.conversion.content.vocabulary import Vocabulary, names_of

Row = list[float]

NAME_DECAY = 0.8
"""How much of an element's names counts for its children."""

_TAGS = {"p": 1, "pre": 2, "table": 2, "blockquote": 2, "li": 3, "dd": 3, "dt": 3, "td": 4, "figcaption": 6}
_STOPS = re.compile(r"[.,;?!](?!\S)|[。，、；？！،।]").findall
_WORDS = re.compile(r"\w+").findall
_DIGITS = re.compile(r"[0-9]").findall
_PRICE = re.compile(r"[$€£¥₹]").search
_KINDS = [
    re.compile(kind).search
    for kind in ("og:article", r"(?<!og:)article|blogposting", "product|offer", "forum|qapage", "itemlist|collection")
]
_GROUPS = [
    re.compile(words, re.IGNORECASE).search
    for words in (
        r"comment|disqus|respond|replies",
        r"related|recommend|similar|popular|trending|more-|teaser|also|recent|latest|upsell",
        r"side-?bar|aside|widget|rail",
        r"cookie|consent|gdpr|modal|popup|overlay|drawer|newsletter|subscri|signup|^form",
        r"author|byline|bio\b|meta\b|share|social|tags|caption|credit",
        r"(?:article|entry|post|story|blog|main|page)[-_]*(?:body|content|text)|rich-?text|prose|markdown|wysiwyg",
        r"^article",
        r"filter|facet|sort|menu|nav|toc\b|footer",
        r"review|testimonial|rating",
    )
]


@dataclass(slots=True, eq=False)
class _Extent:
    """Totals over an element and all that is in it, less the frame."""

    box: Box
    parent: "_Extent | None"
    depth: int = 0
    chars: int = 0
    linked: int = 0
    prose: int = 0
    """The characters of sentences."""
    blocks: int = 0
    headings: int = 0
    linked_headings: int = 0
    images: int = 0
    controls: int = 0
    first: int = 1 << 30
    last: int = 0
    near_prose: float = 0
    """The prose of its children, and a share of that of their children."""


class Features:
    """Gives a row of numbers for each of `blocks`, which are those outside the page's frame."""

    def __init__(self, layout: Layout) -> None:
        self._layout = layout
        self.blocks = [block for block in layout.blocks if not block.in_frame]
        self.sizes = [len(block.text) for block in self.blocks]
        self._stops = [len(_STOPS(block.text)) for block in self.blocks]
        self._extents = self._measure()
        self._root = self._extents[layout.boxes[0]]
        self._wider: dict[_Extent | None, _Extent] = {None: self._root}
        """For each element, the nearest one around it that has more text."""
        for extent in self._extents.values():
            parent = extent.parent or self._root
            self._wider[extent] = parent if parent.chars > extent.chars or parent is self._root else self._wider[parent]
        self._own = [self._extents[block] for block in self.blocks]
        self._around = [self._groups_around(extent) for extent in self._own]
        for n, (inner, middle, _) in enumerate(self._around):
            inner.near_prose += self._prose(n)
            middle.near_prose += self._prose(n) / 2 if middle is not inner else 0
        self._paths = [template_of(block) for block in self.blocks]
        self._items = self._find_items()
        is_heading = (block.tag in tags.HEADINGS for block in self.blocks)
        self._sections = list(accumulate((n if yes else 0 for n, yes in enumerate(is_heading)), max))

    def of_structure(self) -> list[Row]:
        """What needs no vocabulary."""
        root, count = self._root, len(self.blocks)
        title = set(_WORDS(self._layout.title.lower()))
        topic = {word for word in title.union(_WORDS(self._layout.description.lower())) if len(word) > 3}
        heading = self._own[self._title_place(title)]
        densest = max(self._extents.values(), key=lambda extent: extent.near_prose)
        by_heading, by_densest = self._meeting_points(heading), self._meeting_points(densest)
        repeats = Counter(block.text for block in self.blocks)
        described = {extent: self._describe(extent) for extent in {each for around in self._around for each in around}}
        named = self._named_groups()
        linked = [min(1, block.link_chars / len(block.text)) for block in self.blocks]
        path_sizes, path_counts = _totals(self._paths, self.sizes), Counter(self._paths)
        path_linked = self._means(self._paths, linked)
        section_linked, section_sizes = self._means(self._sections, linked), _totals(self._sections, self.sizes)
        before = [0, *accumulate(self.sizes)]
        prose_before = [0, *accumulate(self._prose(n) for n in range(count))]
        page = self._describe_page(densest)
        rows, seen = [], set()
        for n, (block, size, own) in enumerate(zip(self.blocks, self.sizes, self._own, strict=True)):
            text, path, section, (inner, middle, outer) = block.text, self._paths[n], self._sections[n], self._around[n]
            opening = text[:300]
            words = _WORDS(opening.lower())
            low, high = max(0, n - 4), min(count, n + 5)
            with_heading, with_densest = by_heading[own], by_densest[own]
            rows.append([
                # Its text.
                size, linked[n], block.links, block.local_links, self._stops[n], text[-1] in ".!?。！？\"”)",
                text.endswith(("...", "…", "…]")), len(_DIGITS(opening)) / len(opening), text.isupper(),
                _PRICE(opening) is not None, repeats[text], text in seen,
                len(topic.intersection(words)) / (len(topic) or 1), len(title.intersection(words)) / (len(words) or 1),
                # Its element.
                _TAGS.get(block.tag, 5), int(block.tag[1]) if block.tag in tags.HEADINGS else 7, not block.classes,
                block.in_main, own.blocks,
                # Its place in the page, from the title, and from the densest prose.
                before[n] / root.chars, prose_before[n] / (root.prose or 1), root.prose - prose_before[n + 1],
                count - n, n - heading.first, own.depth - with_heading.depth, heading.depth - with_heading.depth,
                with_heading.prose / (root.prose or 1), own.depth - with_densest.depth,
                densest.depth - with_densest.depth, min(0, n - densest.first) + max(0, n - densest.last),
                with_densest.chars / densest.chars,
                # The blocks like it, under the same heading, and beside it.
                path_counts[path], path_sizes[path] / root.chars, path_sizes[path] / path_counts[path], path_linked[n],
                section_linked[n], section_sizes[section], n - section,
                self.sizes[n - 1] if n else 0, self.sizes[n + 1] if n + 1 < count else 0,
                linked[n - 1], linked[(n + 1) % count],
                prose_before[n] - prose_before[low], prose_before[high] - prose_before[n + 1],
                # The elements around it, and the page.
                *described[inner], *described[middle], *described[outer], *self._items[own], *named[own], *page,
            ])  # fmt: skip
            seen.add(text)
        return rows

    def of_words(self, vocabulary: Vocabulary) -> list[Row]:
        """The scores of each block's names and text, and of those around it."""
        named: dict[_Extent | None, tuple[float, float, float, float]] = {None: (0, 0, 0, 0)}
        for extent in self._extents.values():
            own = vocabulary.of_names(names_of(extent.box)) if self.is_named(extent.box) else 0
            _, total, least, most = named[extent.parent]
            named[extent] = own, own + NAME_DECAY * total, min(least, own), max(most, own)
        texts = [vocabulary.of_text(block.text) for block in self.blocks]
        inner, middle = (self._means([around[level] for around in self._around], texts) for level in (0, 1))
        return [
            [
                *named[own],
                vocabulary.of_names(own.box.inline),
                text,
                texts[self._sections[n]],
                inner[n],
                middle[n],
                named[own][1] + text,
            ]
            for n, (own, text) in enumerate(zip(self._own, texts, strict=True))
        ]

    def is_named(self, box: Box) -> bool:
        """The names of what wraps the whole page say nothing of one block in it."""
        return self._extents[box].chars < 0.95 * self._root.chars

    def _prose(self, n: int) -> int:
        size = self.sizes[n] - self.blocks[n].link_chars
        return size if size > 60 and (self._stops[n] or size > 150) else 0

    def _measure(self) -> dict[Box, _Extent]:
        extents: dict[Box, _Extent] = {}
        for box in self._layout.boxes:
            parent = extents[box.parent] if box.parent else None
            extents[box] = extent = _Extent(box, parent, parent.depth + 1 if parent else 0)
            if not box.in_frame:
                extent.images, extent.controls = box.images, box.controls
        for n, block in enumerate(self.blocks):
            extent = extents[block]
            extent.chars, extent.linked, extent.prose, extent.blocks = (
                self.sizes[n],
                block.link_chars,
                self._prose(n),
                1,
            )
            extent.first = extent.last = n
            if block.tag in tags.HEADINGS:
                extent.headings, extent.linked_headings = 1, 2 * block.link_chars > extent.chars
        for extent in reversed(extents.values()):
            if (parent := extent.parent) is not None:
                parent.images += extent.images
                parent.controls += extent.controls
                if extent.blocks:
                    parent.chars += extent.chars
                    parent.linked += extent.linked
                    parent.prose += extent.prose
                    parent.blocks += extent.blocks
                    parent.headings += extent.headings
                    parent.linked_headings += extent.linked_headings
                    parent.first, parent.last = min(parent.first, extent.first), max(parent.last, extent.last)
        return {box: extent for box, extent in extents.items() if extent.blocks}

    def _groups_around(self, own: _Extent) -> tuple[_Extent, _Extent, _Extent]:
        inner = own if own.blocks > 1 else self._wider[own]
        return inner, self._wider[inner], self._wider[self._wider[inner]]

    def _find_items(self) -> dict[_Extent | None, Row]:
        """For each element, the numbers of the nearest run of like siblings around it, such as cards or posts."""
        runs: defaultdict[Hashable, list[_Extent]] = defaultdict(list)
        for extent in self._extents.values():
            if extent.blocks > 1:
                runs[extent.parent, extent.box.tag, extent.box.classes[:12]].append(extent)
        found: dict[_Extent, Row] = {}
        for run in runs.values():
            if (count := len(run)) > 1:
                chars = sum(each.chars for each in run)
                shared = [
                    count, chars / count, chars / self._root.chars, sum(each.linked for each in run) / chars,
                    sum(each.linked_headings > 0 for each in run) / count, sum(each.images > 0 for each in run) / count,
                    max(each.chars for each in run) * count / chars,
                ]  # fmt: skip
                found.update((each, [place, *shared]) for place, each in enumerate(run))
        items: dict[_Extent | None, Row] = {None: [-1] * 8}
        for extent in self._extents.values():
            items[extent] = found.get(extent) or items[extent.parent]
        return items

    def _title_place(self, title: set[str]) -> int:
        def likeness(n: int) -> float:
            words = set(_WORDS(self.blocks[n].text.lower()))
            return len(words & title) / (len(words | title) or 1) + 0.4 * (self.blocks[n].tag == "h1")

        return max(dict.fromkeys(self._sections), key=likeness)

    def _meeting_points(self, target: _Extent) -> dict[_Extent | None, _Extent]:
        """For each element, the nearest one that holds both it and `target`."""
        points: dict[_Extent | None, _Extent] = {}
        above: _Extent | None = target
        while above is not None:
            points[above], above = above, above.parent
        for extent in self._extents.values():
            if extent not in points:
                points[extent] = points[extent.parent]
        return points

    def _describe(self, extent: _Extent) -> Row:
        chars, blocks = extent.chars, extent.blocks
        return [
            chars, extent.prose / (self._root.prose or 1), extent.linked / chars, extent.prose / chars, chars / blocks,
            extent.images / blocks, extent.controls / blocks, extent.linked_headings / (extent.headings or 1),
        ]  # fmt: skip

    def _describe_page(self, densest: _Extent) -> Row:
        root = self._root
        in_main = sum(size for size, block in zip(self.sizes, self.blocks, strict=True) if block.in_main)
        return [
            root.prose, root.prose / root.chars, root.linked / root.chars, in_main / root.chars, densest.prose,
            densest.near_prose / (root.prose or 1), *(is_kind(self._layout.kinds) is not None for is_kind in _KINDS),
        ]  # fmt: skip

    def _named_groups(self) -> dict[_Extent | None, Row]:
        """For each kind of name, the page's share that lies in the nearest element with such a name."""
        named: dict[_Extent | None, Row] = {None: [-1] * len(_GROUPS)}
        known: dict[str, list[int]] = {}
        for extent in self._extents.values():
            if (names := names_of(extent.box)) not in known:
                known[names] = [n for n, has_name in enumerate(_GROUPS) if has_name(names)]
            row = named[extent.parent]
            if known[names] and extent is not self._root:
                row = row.copy()
                for n in known[names]:
                    row[n] = extent.chars / self._root.chars
            named[extent] = row
        return named

    def _means(self, groups: Sequence[Hashable], values: Sequence[float]) -> list[float]:
        """For each block, the mean of its group's values, by characters."""
        sizes = _totals(groups, self.sizes)
        totals = _totals(groups, (value * size for value, size in zip(values, self.sizes, strict=True)))
        return [totals[group] / sizes[group] for group in groups]


def _totals(groups: Iterable[Hashable], values: Iterable[float]) -> dict[Hashable, float]:
    totals: defaultdict[Hashable, float] = defaultdict(float)
    for group, value in zip(groups, values, strict=True):
        totals[group] += value
    return totals


def template_of(block: Box) -> Hashable:
    """The same for blocks that a template made alike."""
    parent = block.parent or block
    outer = parent.parent or parent
    return block.tag, block.classes[:20], parent.tag, parent.classes[:20], outer.tag, outer.classes[:12]
