"""Refuses markup on which the HTML parsers would need quadratic time or memory.

Both parsers search the open elements at many tags. Building a tree also compares each attribute of a tag with the
others, and copies every unclosed `<b>` or `<font>` into each later paragraph. Quick counts clear nearly all pages,
and a quick pass the large ones that close their tags in order. The rest are walked with a rough model of the parser.
"""

import re
from collections import Counter

from spongescrapy.errors import PageError
from spongescrapy.web.tags import ATTRIBUTE_NAME, ATTRIBUTES, MAX_ATTRIBUTES, OPAQUE, TAG

# The depths of all tags may add up to this, and ALLOWED_DEPTH for each tag: a single nest of 20,000 levels.
MAX_DEPTH_SUM = 200_000_000
ALLOWED_DEPTH = 256
MAX_NAMES = 20_000
MAX_COPIES = 500_000
MAX_OPEN_FORMATTING = 4_000
# No page with fewer tags, or bytes, can keep a parser busy for much over a second.
HARMLESS_TO_SCAN = 40_000
HARMLESS_TO_BUILD = 20_000
HARMLESS_BYTES = 2**19


def _names(text: str) -> frozenset[bytes]:
    return frozenset(text.encode().split())


_VOID = _names("area base br col embed frame hr img input link meta param source track wbr html head body")
_NOT_NESTING = _VOID | {b"/" + name for name in _VOID}
_FORMATTING = _names("b big code em font i nobr s small strike strong tt u")
_CELLS = _names("td th caption object marquee applet template")
_TABLE_PARTS = _names("table tbody thead tfoot tr td th caption")
_BLOCKS = _TABLE_PARTS | _names(
    "address article aside blockquote button center dd details dir div dl dt fieldset figure footer form h1 h2 h3 h4 "
    "h5 h6 header li main menu nav object ol p pre section select template ul"
)
# The open elements that a start tag ends by itself.
_ENDS = {
    **dict.fromkeys(_BLOCKS - _TABLE_PARTS, _names("p")),
    **dict.fromkeys(_names("dd dt"), _names("p dd dt")),
    **dict.fromkeys(_names("td th"), _names("p td th")),
    b"li": _names("p li"),
    b"tr": _names("p td th tr"),
    b"option": _names("option"),
    b"a": _names("a"),
}

_ROOT_TAG = rb"(?i)<(?:html|body)[\s/]"
_QUOTED_BRACKET = rb"""=\s*+(?:"[^">]*+>|'[^'>]*+>)"""
_USUAL_ATTRIBUTES = rb"""(?>(?:\s++[\w:-]++(?:="[^"]*+"|='[^']*+')?){0,99})"""
# Splits a page as TAG does. Its groups: a raw text element's name, a name with any "/", the start of an unusual tag.
_USUAL_TAG = rb"(?s)<(?:(?i:%b)|(/?[a-z][a-z0-9-]*+)%b\s*+/?>|(/?[a-zA-Z]))" % (OPAQUE, _USUAL_ATTRIBUTES)
_SOUND_TAGS = rb"(?is)(?>(?:[^<]*+<(?>%b|/?[a-z][^\s/>]*+%b[\s/]*+>|(?!/?[a-z]))){1,1000})" % (OPAQUE, ATTRIBUTES)
# Only tags with attributes can pile up, as the parser keeps three of a kind at most.
_LOOSE_FORMATTING = rb"(?i)<(%b)[\s/](?![^<>]*+>(?:[^<]++|</?span[^<>]*+>){0,50}</\1>)" % b"|".join(sorted(_FORMATTING))


def check_for_scan(markup: bytes) -> None:
    if len(markup) > 3 * HARMLESS_TO_SCAN and markup.count(b"<") > HARMLESS_TO_SCAN and not _is_shallow(markup):
        _walk(markup, builds_tree=False)


def check_for_tree(markup: bytes) -> None:
    if len(markup) < 2 * MAX_ATTRIBUTES:
        return
    tags = markup.count(b"<")
    # Each copy takes a formatting tag and a later one, so few tags cannot make many.
    may_copy = (tags // 2) ** 2 > MAX_COPIES and len(re.findall(_LOOSE_FORMATTING, markup)) * tags > MAX_COPIES
    is_odd = may_copy or len(re.findall(_ROOT_TAG, markup)) > 8 or _has_odd_tag(markup)
    if is_odd or tags > HARMLESS_TO_BUILD or len(markup) > HARMLESS_BYTES:
        _check_names(markup)
        if is_odd or not _is_shallow(markup):
            _walk(markup, builds_tree=True)


def _is_shallow(markup: bytes) -> bool:
    """True for a tidy page, in a fraction of the walk's time. Only the end tag of the innermost element counts."""
    awaited = [b""]
    for tag in re.finditer(_USUAL_TAG, markup):
        name = tag[2]
        if name == awaited[-1]:
            awaited.pop()
        elif name is None:
            if tag[3]:
                return False
        elif name not in _NOT_NESTING:
            awaited.append(b"/" + name)
            if len(awaited) > ALLOWED_DEPTH:
                return False
    return True


def _check_names(markup: bytes) -> None:
    """The tree's table of names does not grow, and repeated `<body>` tags pile their attributes on one element."""
    tags = Counter(tag.group(3, 4) for tag in re.finditer(TAG, markup) if tag[3])
    names: set[bytes] = set()
    on_root = 0
    for (name, attributes), count in tags.items():
        attribute_names = re.findall(ATTRIBUTE_NAME, attributes)
        names.update(attribute_names, [name])
        on_root += count * len(attribute_names) if name.lower() in (b"html", b"body") else 0
        if len(names) > MAX_NAMES or on_root > MAX_NAMES:
            raise PageError("too many attributes", f"the page has more than {MAX_NAMES:,} names of tags and attributes")


def _has_odd_tag(markup: bytes) -> bool:
    """Whether a tag may have too many attributes."""
    # An attribute takes two bytes, so such a tag covers one of these stretches whole.
    stretches = range(0, len(markup) - MAX_ATTRIBUTES, MAX_ATTRIBUTES)
    if all(markup.find(b">", at, at + MAX_ATTRIBUTES) >= 0 for at in stretches) and not re.search(
        _QUOTED_BRACKET, markup
    ):
        return False
    position = 0
    sound_tags = re.compile(_SOUND_TAGS)
    while run := sound_tags.match(markup, position):
        position = run.end()
    return markup.find(b"<", position) >= 0


def _walk(markup: bytes, *, builds_tree: bool) -> None:
    elements = _OpenElements()
    depth_sum = copies = 0
    for tag in re.finditer(TAG, markup):
        _, closing, name, attributes, end = tag.groups()
        if name is None:
            continue
        if end is None and builds_tree:
            raise PageError("too many attributes", f"a tag has more than {MAX_ATTRIBUTES:,} attributes")
        name = name.lower()
        if closing:
            elements.close(name)
        elif name not in _VOID and not (end and end.endswith(b"/>") and name not in _BLOCKS and not builds_tree):
            elements.open(name, attributes)
        depth_sum += len(elements.names) - ALLOWED_DEPTH
        if depth_sum > MAX_DEPTH_SUM:
            raise PageError("nested too deeply", f"the page nests its elements {len(elements.names):,} levels deep")
        if builds_tree and name in _BLOCKS:
            copies += len(elements.unclosed) - 1
        if builds_tree and (copies > MAX_COPIES or elements.formatting + len(elements.unclosed) > MAX_OPEN_FORMATTING):
            raise PageError("nested too deeply", "the page leaves too many formatting tags, such as <font>, unclosed")


class _OpenElements:
    """The parser's stack. Where the real rules are finer, it errs towards leaving an element open."""

    SEARCHED = 32

    def __init__(self) -> None:
        self.names: list[bytes] = []
        self.formatting = 0
        self.unclosed: dict[tuple[bytes, bytes], None] = {}
        """Formatting elements that ended with no end tag, which a tree builder opens again and again."""
        self._attributes: list[bytes] = []

    def open(self, name: bytes, attributes: bytes) -> None:
        if ended := _ENDS.get(name):
            while (index := self._nearest(_BLOCKS, name)) >= 0 and self.names[index] in ended:
                self._pop_to(index)
        self.names.append(name)
        self._attributes.append(attributes)
        self.formatting += name in _FORMATTING and bool(attributes)

    def close(self, name: bytes) -> None:
        names = self.names
        if names and names[-1] == name:
            names.pop()
            self.formatting -= bool(self._attributes.pop()) and name in _FORMATTING
            return
        barriers = (b"table",) if name in _TABLE_PARTS else _CELLS if name in _BLOCKS else _BLOCKS
        index = self._nearest(barriers, name)
        if index >= 0 and names[index] == name:
            self._pop_to(index + 1, forget=name in _TABLE_PARTS)
            self.close(name)
        elif self.unclosed and next(reversed(self.unclosed))[0] == name:
            self.unclosed.popitem()

    def _nearest(self, barriers: frozenset[bytes] | tuple[bytes, ...], name: bytes) -> int:
        names = self.names
        for index in range(len(names) - 1, max(len(names) - self.SEARCHED, 0) - 1, -1):
            if names[index] == name or names[index] in barriers:
                return index
        return -1

    def _pop_to(self, index: int, *, forget: bool = False) -> None:
        """Ends the elements from `index` on. Formatting does not outlive a table cell."""
        forget = forget or (index < len(self.names) and self.names[index] in _CELLS)
        for name, attributes in zip(self.names[index:], self._attributes[index:], strict=True):
            if attributes and name in _FORMATTING:
                self.formatting -= 1
                if not forget:
                    self.unclosed[name, attributes] = None
        del self.names[index:], self._attributes[index:]
