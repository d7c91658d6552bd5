"""Office files give each list item a level, where HTML nests lists."""


class Outline:
    """Gathers blocks of HTML."""

    def __init__(self) -> None:
        self._html: list[str] = []
        self._lists: list[str] = []
        self._numbers: dict[int, int] = {}

    def add_block(self, html: str) -> None:
        self._close_down_to(0)
        self._html.append(html)

    def add_item(self, html: str, level: int, *, ordered: bool, number: int | None = None) -> None:
        """`level` counts from 0. `number` is the item's own. With none, it is the next."""
        tag = "ol" if ordered else "ul"
        self._close_down_to(level + 1)
        following = self._numbers.get(level, 0) + 1 if self._lists[level:] == [tag] else 1
        number = self._numbers[level] = following if number is None else number
        if len(self._lists) == level + 1 and (self._lists[-1] != tag or (ordered and number != following)):
            self._close_down_to(level)
        while len(self._lists) <= level:
            self._html.append(f"<{tag} start={number}>")
            self._lists.append(tag)
        self._html.append(f"<li>{html}")

    def html(self) -> str:
        self._close_down_to(0)
        return "".join(self._html)

    def _close_down_to(self, depth: int) -> None:
        while len(self._lists) > depth:
            self._html.append(f"</{self._lists.pop()}>")


def table_html(rows: list[list[tuple[str, str]]]) -> str:
    """Each cell is its HTML and its span of columns. The first row is taken for the header."""
    lines = []
    for number, cells in enumerate(rows):
        tag = "td" if number else "th"
        lines.append("<tr>" + "".join(f"<{tag} colspan={small_number(span, 1)}>{html}" for html, span in cells))
    return f"<table>{''.join(lines)}</table>"


def small_number(text: str | None, default: int = 0) -> int:
    return int(text) if text and len(text) < 5 and text.isascii() and text.isdigit() else default
