"""Which of a record's fields goes into a table's column."""

import logging
from collections.abc import Sequence
from typing import Any

import orjson
from pydantic import Field, model_validator

from spongescrapy.frontier.history import Record
from spongescrapy.job.schema import Options
from spongescrapy.records import GONE, LINK_FINDINGS, RESERVED_TYPES, TOMBSTONES

logger = logging.getLogger(__name__)

COMMON_FIELDS = ("id", "type", "url", "change", "run", "fetched_at")


class Column(Options):
    """A field's name alone stands for `{"name": name}`."""

    name: str = Field(min_length=1, description="The column's name.")
    field: str | None = Field(
        default=None, description="The field, or a dotted path such as `anchors.0.url`. By default, `name`."
    )

    @model_validator(mode="before")
    @classmethod
    def _from_name(cls, value: object) -> object:
        return {"name": value} if isinstance(value, str) else value

    def finds(self, record: Record) -> bool:
        """Whether the record has the field, if only as null."""
        return (self.field or self.name) in record or self.pick(record) is not None

    def pick(self, record: Record) -> Any:
        """None where the record has no such field."""
        path = self.field or self.name
        if path in record:
            return record[path]
        value: Any = record
        for step in path.split("."):
            if isinstance(value, dict):
                value = value.get(step)
            elif isinstance(value, list) and step.isdecimal() and int(step) < len(value):
                value = value[int(step)]
            else:
                return None
        return value


def fills_a_row(columns: Sequence[Column], record: Record) -> bool:
    """False for one of the crawler's own records whose row would be blank, or would pass for a live page's."""
    kind = record.get("type")
    if kind not in RESERVED_TYPES:
        return True
    shown = {column.field or column.name for column in columns if column.finds(record)}
    if kind in TOMBSTONES:
        return bool(shown & {"type", "ids", "moved_to"}) or (kind == GONE and "change" in shown)
    if kind in LINK_FINDINGS:
        return "type" in shown or bool(shown.difference(COMMON_FIELDS))
    return bool(shown)


class UnmetColumns:
    """The columns whose field no record has had, which is what a mistyped name looks like."""

    def __init__(self, columns: Sequence[Column]) -> None:
        self._unmet = list(columns)
        self._has_records = False

    def see(self, records: list[Record]) -> None:
        for record in records if self._unmet else ():
            if record.get("type") not in TOMBSTONES:
                self._has_records = True
                self._unmet = [column for column in self._unmet if not column.finds(record)]

    def warn(self, where: object) -> None:
        if self._has_records and self._unmet:
            fields = ", ".join(f"`{column.field or column.name}`" for column in self._unmet)
            logger.warning("No record written to %s had %s. `sponge try` shows a page's fields.", where, fields)
            self._unmet = []


def as_text(value: object) -> str:
    return value if isinstance(value, str) else orjson.dumps(value).decode()
