"""Column types, and how a record's JSON values become those that a type takes."""

import math
from collections.abc import Callable
from datetime import UTC, date, datetime
from decimal import Decimal
from functools import partial
from typing import Any

import orjson
import sqlalchemy as sa
from sqlalchemy.dialects import mysql, postgresql

from spongescrapy.writers.columns import as_text

KEY_TYPE = sa.String(255).with_variant(mysql.VARCHAR(255, collation="utf8mb4_bin"), "mysql", "mariadb")
COLUMN_TYPES: dict[str, Any] = {
    "text": sa.Text().with_variant(mysql.LONGTEXT(), "mysql", "mariadb"),
    "integer": sa.BigInteger(),
    "number": sa.Double(),
    "boolean": sa.Boolean(),
    "json": sa.JSON(none_as_null=True).with_variant(postgresql.JSONB(none_as_null=True), "postgresql"),
}

_INTEGER_BITS = {mysql.TINYINT: 8, sa.SmallInteger: 16, mysql.MEDIUMINT: 24, sa.BigInteger: 64}
_TEXT_BYTES = {mysql.TINYTEXT: 2**8 - 1, mysql.TEXT: 2**16 - 1, mysql.MEDIUMTEXT: 2**24 - 1}
_ESCAPED = b"\0\n\r\\'\"\x1a"
_TRUTH = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}
_SINGLE_PRECISION = (1.2e-38, 3.4e38)


def converter(kind: sa.types.TypeEngine[Any], dialect: str) -> Callable[[Any], Any]:
    """It raises `ValueError` or `ArithmeticError` for a value that does not fit."""
    if isinstance(kind, sa.Enum):
        return partial(_choice, kind.enums)
    if isinstance(kind, sa.String):
        return partial(_text, kind.length, _TEXT_BYTES.get(type(kind)))
    if isinstance(kind, sa.Boolean):
        return lambda value: _TRUTH[_choice(list(_TRUTH), as_text(value).strip().lower())]
    if isinstance(kind, sa.Integer):
        bits = next((bits for each, bits in _INTEGER_BITS.items() if isinstance(kind, each)), 32)
        half = 2 ** (63 if dialect == "sqlite" else bits - 1)
        return partial(_integer, range(2 * half) if getattr(kind, "unsigned", False) else range(-half, half))
    if isinstance(kind, sa.Float):
        return partial(_float, isinstance(kind, sa.REAL | mysql.FLOAT) and dialect != "sqlite")
    if isinstance(kind, sa.Numeric):
        return partial(_decimal, kind.precision, kind.scale or 0)
    if isinstance(kind, sa.DateTime | sa.Date):
        return partial(_moment, isinstance(kind, sa.Date), dialect in ("mysql", "mariadb"))
    return lambda value: value


def json_text(value: object) -> str:
    """PostgreSQL stores no NUL, not even as an escape in JSON."""
    text = orjson.dumps(value).decode()
    if "\\u0000" not in text:
        return text
    return "\\\\".join(part.replace("\\u0000", "\ufffd") for part in text.split("\\\\"))


def literal_size(row: dict[str, Any]) -> int:
    """At least the bytes of a MySQL statement that stores this row."""
    size = 400
    for name, value in row.items():
        text = (json_text(value) if isinstance(value, dict | list) else str(value)).encode()
        size += len(name.encode()) + 16 + 2 * len(text) - len(text.translate(None, _ESCAPED))
    return size


def _choice(choices: list[str], value: Any) -> str:
    return choices[choices.index(value)]


def _text(length: int | None, max_bytes: int | None, value: Any) -> str:
    text = as_text(value).replace("\0", "\ufffd")
    if (length is not None and len(text) > length) or (max_bytes and len(text.encode()) > max_bytes):
        raise ValueError
    return text


def _integer(allowed: range, value: Any) -> int:
    number = _decimal(20, 0, value)
    if number != int(number) or int(number) not in allowed:
        raise ValueError
    return int(number)


def _float(is_single: bool, value: Any) -> float:
    number = float(str(value))
    least, most = _SINGLE_PRECISION
    if not math.isfinite(number) or (is_single and number and not least < abs(number) < most):
        raise ValueError
    return number


def _decimal(precision: int | None, scale: int, value: Any) -> Decimal:
    number = Decimal(str(value))
    if not number.is_finite() or abs(number.adjusted()) > 300 or len(str(value)) > 1000:
        raise ValueError
    # The database rounds before it checks.
    if precision is not None and abs(number) >= 10 ** (precision - scale) - Decimal("0.5").scaleb(-scale):
        raise ValueError
    return number


def _moment(is_day: bool, drops_zone: bool, value: Any) -> date:
    moment = datetime.fromisoformat(str(value).strip())
    if is_day:
        return moment.date()
    return moment.astimezone(UTC) if drops_zone and moment.tzinfo else moment
