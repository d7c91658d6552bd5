"""Which of a record's fields goes into a table's column."""

from typing import Any

import orjson
from pydantic import Field, model_validator

from spongescrapy.frontier.history import Record
from spongescrapy.job.schema import Options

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


def as_text(value: object) -> str:
    return value if isinstance(value, str) else orjson.dumps(value).decode()
