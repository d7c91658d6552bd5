import codecs
import csv
import io
import logging
import os
import re
from collections.abc import Iterable, Iterator
from itertools import chain
from typing import BinaryIO, Self

from pydantic import Field, field_validator, model_validator

from spongescrapy.errors import WriterError
from spongescrapy.files import replacing
from spongescrapy.frontier.history import Record
from spongescrapy.writers.base import WriterContext, WriterOptions
from spongescrapy.writers.columns import COMMON_FIELDS, Column, UnmetColumns, as_text, fills_a_row
from spongescrapy.writers.filebase import STREAMS, FilePath, FileWriter, LayoutChanged

logger = logging.getLogger(__name__)

EXCEL_CELL = 32_767
MAX_COLUMNS = 1000
MAX_REWRITES = 10
"""How often a file of more than `CHEAP_REWRITE` bytes is written again for the sake of new columns."""
CHEAP_REWRITE = 1 << 20
OVERFLOW = "more_fields"
"""The last column of a file that takes no further ones. It holds the other fields as JSON."""

_FORMULA = re.compile("[\t\r]|[\\s\ufeff]*[-=+@＝＋－＠]")
_NUMBER = re.compile(r"[-+]?(\d+([.,]\d+)*|\.\d+)([eE][-+]?\d+)?", re.ASCII)


class CsvOptions(WriterOptions):
    path: FilePath = Field(
        default="records.csv",
        description="The file, relative to the run's folder or, with `append`, to the crawl directory.",
    )
    fields: list[Column] | None = Field(
        default=None,
        min_length=1,
        description='The columns: field names, or `{"name", "field"}`. By default, every field that a record has.',
    )
    header: bool = Field(default=True, description="Whether the first row names the columns.")
    delimiter: str = Field(default=",", description="The character between cells.")
    append: bool = Field(default=False, description="Whether the file grows over runs.")
    max_cell: int | None = Field(
        default=None, ge=2, description="Cuts a cell to this many characters. Excel shows 32767. By default, none."
    )

    @field_validator("delimiter")
    @classmethod
    def _check_delimiter(cls, delimiter: str) -> str:
        delimiter = "\t" if delimiter == "\\t" else delimiter
        if len(delimiter) != 1 or delimiter in '"\r\n\0':
            raise ValueError('must be one character, such as ";" or "\\t", and no quote or line end')
        return delimiter

    @model_validator(mode="after")
    def _check_columns_are_known(self) -> Self:
        if self.append and not self.header and self.fields is None:
            raise ValueError("`append` with no `header` needs `fields`, so that all runs have the same columns")
        if self.path in STREAMS and (self.fields is None or self.append):
            raise ValueError(f"{self.path} cannot be read or written again: name the `fields`, and leave out `append`")
        return self


class CsvWriter(FileWriter):
    """Writes records as rows that a spreadsheet opens safely."""

    Options = CsvOptions

    def __init__(self, options: CsvOptions, context: WriterContext) -> None:
        super().__init__(options, context)
        self.appends = options.append
        self.layout = list(COMMON_FIELDS) if options.fields is None else [column.name for column in options.fields]
        self._unmet = UnmetColumns(options.fields or ())
        self._rewrites = 0
        self._is_widening = False
        self._positions: dict[str, int] = {}
        self._has_warned = False
        self._buffer = io.StringIO()
        self._rows = csv.writer(self._buffer, delimiter=options.delimiter)

    def begin(self) -> bytes:
        self._is_widening, self._positions = False, {}
        if self.appends and self.path.is_file() and self._join_earlier_runs():
            return b""
        return self._heading()

    def cut_torn_record(self, since: int) -> None:
        with open(self.path, "rb+") as file:
            file.seek(since)
            file.truncate(since + sum(len(row) for row in _raw_rows(file) if _is_whole(row)))

    def render(self, records: list[Record]) -> bytes:
        if self.options.fields is not None:
            self._unmet.see(records)
            if self.options.types is None:
                records = [record for record in records if fills_a_row(self.options.fields, record)]
            return self._encode([column.pick(record) for column in self.options.fields] for record in records)
        if len(self._positions) != len(self.layout):  # A layout only grows.
            self._positions = {name: position for position, name in enumerate(self.layout)}
        if self.layout[-1] != OVERFLOW:
            late = [name for name in dict.fromkeys(chain.from_iterable(records)) if name not in self._positions]
            if late:
                self._widen(late)
        if self._is_widening:
            raise LayoutChanged
        return self._join(map(self._row, records))

    def end(self) -> None:
        self._unmet.warn(self.path.name)

    def _row(self, record: Record) -> list[str]:
        """Only the record's own cells cost time, which counts in a wide file."""
        row, others = [""] * len(self.layout), {}
        for name, value in record.items():
            if name in self._positions and name != OVERFLOW:
                row[self._positions[name]] = self._cell(value)
            else:
                others[name] = value
        if others:
            row[-1] = self._cell(others)
        return row

    def _widen(self, late: list[str]) -> None:
        if not self._is_widening:
            self._rewrites += self.path.is_file() and self.path.stat().st_size > CHEAP_REWRITE
        self._is_widening = True
        names = [*self.layout, *(name for name in late if name != OVERFLOW)]
        if self._rewrites >= MAX_REWRITES or len(names) >= MAX_COLUMNS or OVERFLOW in late:
            names = [*names[: MAX_COLUMNS - 1], OVERFLOW]
            logger.warning("%s gets no more columns. Further fields go into `%s`, as JSON.", self.path, OVERFLOW)
        self.layout = names

    def _join_earlier_runs(self) -> bool:
        """Makes the file fit for more rows. False if it has none, and is now empty."""
        with open(self.path, "rb+") as file:
            first = next(_raw_rows(file), b"").removeprefix(codecs.BOM_UTF8)
            if not first and file.tell() <= len(codecs.BOM_UTF8):
                file.truncate(0)
                return False
            found = _split(first.decode(errors="replace"), self.options.delimiter)
            self._check_header(found)
            file.seek(-1, os.SEEK_END)
            if file.read(1) != b"\n":
                file.write(b"\r\n")
        if len(self.layout) > len(found):
            self._pad_earlier_rows(len(self.layout) - len(found))
        return True

    def _check_header(self, found: list[str]) -> None:
        wanted = [self._cell(name) for name in self.layout]
        if self.options.fields is None and tuple(found[: len(COMMON_FIELDS)]) == COMMON_FIELDS:
            earlier = [name[1:] if name[:1] == "'" and _FORMULA.match(name, 1) else name for name in found]
            late = [name for name, cell in zip(self.layout, wanted, strict=True) if cell not in found]
            self.layout = earlier if earlier[-1] == OVERFLOW else earlier + late
        elif not self.options.header and len(found) != len(wanted):
            raise WriterError(
                f"its rows have {len(found)} cells, and `fields` has {len(wanted)}. Move the file away, and run again"
            )
        elif self.options.header and found != wanted:
            raise WriterError(
                f"its header is {str(found)[:200]}, and this job's is {str(wanted)[:200]}. "
                "Move the file away, and run again"
            )

    def _pad_earlier_rows(self, cells: int) -> None:
        padding = (self.options.delimiter * cells).encode() + b"\r\n"
        with open(self.path, "rb") as old, replacing(self.path.resolve(), durable=True) as new:
            rows = _raw_rows(old)
            next(rows)
            new.write(self._heading())
            new.writelines(row.rstrip(b"\r\n") + padding for row in rows)

    def _heading(self) -> bytes:
        # Without the mark, Excel reads UTF-8 as the system's code page.
        return codecs.BOM_UTF8 + (self._encode([self.layout]) if self.options.header else b"")

    def _encode(self, rows: Iterable[list[object]]) -> bytes:
        return self._join(map(self._cell, row) for row in rows)

    def _join(self, rows: Iterable[Iterable[str]]) -> bytes:
        self._buffer.seek(0)
        self._buffer.truncate()
        self._rows.writerows(rows)
        return self._buffer.getvalue().replace("\0", "\ufffd").encode()

    def _cell(self, value: object) -> str:
        text = cell_text(value)
        if len(text) > EXCEL_CELL and self.options.max_cell is None and not self._has_warned:
            logger.warning('%s has a cell that is too long for Excel. "max_cell": %d cuts it.', self.path, EXCEL_CELL)
            self._has_warned = True
        return text[: self.options.max_cell]


def cell_text(value: object) -> str:
    """Text that a spreadsheet would take for a formula gets an apostrophe."""
    text = "" if value is None else as_text(value)
    return "'" + text if _FORMULA.match(text) and not _NUMBER.fullmatch(text) else text


def _raw_rows(file: BinaryIO) -> Iterator[bytes]:
    """Each row as it stands in the file. A line end inside quotes ends no row."""
    lines: list[bytes] = []
    quotes = 0
    for line in file:
        lines.append(line)
        quotes += line.count(b'"')
        if quotes % 2 == 0:
            yield b"".join(lines)
            lines = []
    if lines:
        yield b"".join(lines)


def _is_whole(row: bytes) -> bool:
    return row.endswith(b"\n") and row.count(b'"') % 2 == 0


def _split(row: str, delimiter: str) -> list[str]:
    """Not by the csv module, which refuses a long cell unless its limit is raised for the whole process."""
    other = re.escape(delimiter)
    cells = re.findall(rf'(?:"((?:[^"]++|"")*+)"|([^{other}]*)){other}', row.rstrip("\r\n") + delimiter)
    return [quoted.replace('""', '"') or plain for quoted, plain in cells]
