"""Tells tables of data from tables of layout, and sets the first in rows and columns."""

from collections.abc import Callable

from selectolax.lexbor import LexborNode

Rows = list[list[LexborNode]]

_MAX_REPEATED = 100
_MAX_UNHEADED_CELL = 600


def rows_of(table: LexborNode) -> Rows:
    """The table's own rows, and not those of tables in it."""
    groups = sorted(table.iter(), key=lambda group: {"thead": 0, "tfoot": 2}.get(group.tag or "", 1))
    rows = (row for group in groups for row in group.iter() if row.tag == "tr")
    return [cells for row in rows if (cells := [cell for cell in row.iter() if cell.tag in ("td", "th")])]


def has_header(rows: Rows) -> bool:
    row = rows[0][0].parent
    group = None if row is None else row.parent
    return rows[0][-1].tag == "th" or (group is not None and group.tag == "thead")


def is_layout(table: LexborNode, rows: Rows) -> bool:
    if table.attributes.get("role") in ("presentation", "none") or max(map(len, rows), default=0) < 2:
        return True
    if has_header(rows) or any(row[0].tag == "th" for row in rows):
        return False
    if len(table.css("table, h1, h2, h3, h4, pre, ul, ol, nav, form")) > 1:
        return True
    is_long = any(len(cell.text(strip=True)) > _MAX_UNHEADED_CELL for row in rows for cell in row)
    return len(rows) == 1 or (len(rows) <= 3 and is_long)


def grid_of(rows: Rows, text_of: Callable[[LexborNode], str]) -> list[list[str]]:
    """Each cell's text in its column. A short cell that spans rows is repeated, so that each row reads alone."""
    spare = 1000 + 10 * sum(map(len, rows))  # Spans get no more places than this, whatever they ask for.
    above: dict[tuple[int, int], str] = {}
    grid = []
    for number, cells in enumerate(rows):
        line: list[str] = []
        for cell in [*cells, None]:
            while (number, len(line)) in above:
                line.append(above.pop((number, len(line))))
            if cell is None:
                break
            text, attributes = text_of(cell), cell.attributes
            width, height = _span(attributes.get("colspan")), min(_span(attributes.get("rowspan")), len(rows) - number)
            if width * height > spare:
                width = height = 1
            spare -= width * height - 1
            for down in range(1, height):
                for across in range(width):
                    is_repeated = across == 0 and len(text) <= _MAX_REPEATED
                    above[number + down, len(line) + across] = text if is_repeated else ""
            line += [text, *[""] * (width - 1)]
        grid.append(line)
    return grid


def pipe_table(grid: list[list[str]], *, headed: bool) -> str:
    header, body = (grid[0], grid[1:]) if headed else ([], grid)
    body = [line for line in body if any(line)]
    if not body and not any(header):
        return ""
    width = max(max((place + 1 for place, text in enumerate(line) if text), default=0) for line in grid)
    lines = [(header + [""] * width), ["---"] * width, *body]
    return "\n".join("| " + " | ".join(text.replace("|", "\\|") for text in line[:width]) + " |" for line in lines)


def tabbed_table(grid: list[list[str]]) -> str:
    return "\n".join("\t".join(line).rstrip() for line in grid if any(line))


def _span(value: str | None) -> int:
    return max(1, int(value)) if value and len(value) < 5 and value.isascii() and value.isdigit() else 1
