"""An Excel file as one table for each sheet, with the values that its formulas had when it was saved."""

import re

from spongescrapy.extractors.conversion.escaping import escape_text, may_be_markup
from spongescrapy.extractors.conversion.tables import pipe_table, tabbed_table
from spongescrapy.extractors.parsers.notation import shifted, with_scripts
from spongescrapy.extractors.parsers.number_formats import BUILT_IN, NumberFormat
from spongescrapy.extractors.parsers.package import Element, Package, attribute, name_of

_ESCAPED = re.compile(r"_x([0-9A-Fa-f]{4})_")


def read(package: Package, main: str) -> tuple[str, str]:
    """The plain text and the Markdown. A sheet can be too large to go through an HTML tree."""
    workbook, relations = package.root(main), package.relations(main)
    cells = _Cells(package, main, workbook)
    listed = [
        (sheet.get("name", ""), relations.get(attribute(sheet, "id") or "")) for sheet in workbook.iter("{*}sheet")
    ]
    sheets = [(name, relation.target) for name, relation in listed if relation]
    text, markdown = [], []
    for name, part in sheets or [("", part) for part in package.numbered("xl/worksheets/sheet")]:
        if grid := _grid([cells.of(row) for row in package.stream(part, "row")]):
            escaped = [[escape_text(cell) if may_be_markup(cell) else cell for cell in line] for line in grid]
            text += [name, tabbed_table(grid)]
            markdown += [name and f"## {escape_text(name)}", pipe_table(escaped, headed=True)]
    return "\n\n".join(filter(None, text)), "\n\n".join(filter(None, markdown))


def _grid(rows: list[dict[str, str]]) -> list[list[str]]:
    """With no empty row or column, so that one stray cell far out costs nothing."""
    columns = sorted({column for row in rows for column in row}, key=lambda letters: (len(letters), letters))
    places = {column: place for place, column in enumerate(columns)}
    return [[row.get(each, "") for each in columns[: max(places[own] for own in row) + 1]] for row in rows if row]


class _Cells:
    def __init__(self, package: Package, main: str, workbook: Element) -> None:
        strings = package.related(main, "sharedStrings") or "xl/sharedStrings.xml"
        self._strings = [_string(item) for item in package.stream(strings, "si")] if strings in package else []
        is_1904 = attribute(workbook.find("{*}workbookPr"), "date1904") in ("1", "true")
        self._formats = _formats(package.root(package.related(main, "styles")), is_1904=is_1904)
        self._general = NumberFormat("General")

    def of(self, row: Element) -> dict[str, str]:
        """Each value under the letters of its column."""
        values, column = {}, ""
        for cell in row.iterchildren("{*}c"):
            column = cell.get("r", "").rstrip("0123456789") or _column_after(column)
            if value := " ".join(self._value(cell).split()):
                values[column] = value
        return values

    def _value(self, cell: Element) -> str:
        kind = cell.get("t", "n")
        if kind == "inlineStr":
            return _string(cell)
        value: str = next((child.text or "" for child in cell.iterchildren("{*}v")), "")
        if not value or kind not in ("s", "b", "n"):
            return value
        if kind == "n":
            return self._formats.get(cell.get("s", "0"), self._general).shown(value)
        return self._strings[int(value)] if kind == "s" else "TRUE" if value == "1" else "FALSE"


def _string(item: Element) -> str:
    """Leaves out the phonetic guides of Japanese text."""
    text = with_scripts("".join(_run_text(run) for run in item.iter("{*}t") if name_of(run.getparent()) != "rPh"))
    return _ESCAPED.sub(lambda code: chr(int(code[1], 16)), text) if "_x" in text else text


def _run_text(text: Element) -> str:
    properties = text.getprevious()
    return shifted(text.text or "", None if properties is None else attribute(properties.find("{*}vertAlign")))


def _formats(styles: Element, *, is_1904: bool) -> dict[str, NumberFormat]:
    """By the number of a cell's style."""
    codes = BUILT_IN | {each.get("numFmtId"): each.get("formatCode", "") for each in styles.iterfind("{*}numFmts/*")}
    formats = {key: NumberFormat(code, is_1904=is_1904) for key, code in codes.items()}
    keys = (style.get("numFmtId") for style in styles.iterfind("{*}cellXfs/*"))
    return {str(place): formats[key] for place, key in enumerate(keys) if key in formats}


def _column_after(letters: str) -> str:
    kept = letters.rstrip("Z")
    return (kept[:-1] + chr(ord(kept[-1]) + 1) if kept else "A") + "A" * (len(letters) - len(kept))
