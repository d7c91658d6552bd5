"""Turns a record's JSON values into those that a column's type takes."""

import math
from collections.abc import Callable
from datetime import date, datetime
from decimal import Decimal
from functools import partial
from typing import Any

import orjson
import sqlalchemy as sa

from spongescrapy.writers.columns import as_text

_TRUTH = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}
_SINGLE_PRECISION = (1.2e-38, 3.4e38)


def converter(kind: sa.types.TypeEngine[Any], dialect: str) -> Callable[[Any], Any]:
    """It raises `ValueError` or `ArithmeticError` for a value that does not fit."""
    if isinstance(kind, sa.Enum):
        return partial(_choice, kind.enums)
    if isinstance(kind, sa.String):
        return partial(_text, kind.length)
    if isinstance(kind, sa.Boolean):
        return lambda value: _TRUTH[_choice(list(_TRUTH), as_text(value).strip().lower())]
    if isinstance(kind, sa.Integer):
        is_big = isinstance(kind, sa.BigInteger) or dialect == "sqlite"
        return partial(_integer, 63 if is_big else 15 if isinstance(kind, sa.SmallInteger) else 31)
    if isinstance(kind, sa.Float):
        return partial(_float, isinstance(kind, sa.REAL) and dialect != "sqlite")
    if isinstance(kind, sa.Numeric):
        return partial(_decimal, kind.precision, kind.scale or 0)
    if isinstance(kind, sa.DateTime | sa.Date):
        return partial(_moment, isinstance(kind, sa.Date))
    return lambda value: value


def json_text(value: object) -> str:
    """PostgreSQL stores no NUL, not even as an escape in JSON."""
    text = orjson.dumps(value).decode()
    if "\\u0000" not in text:
        return text
    return "\\\\".join(part.replace("\\u0000", "\ufffd") for part in text.split("\\\\"))


def _choice(choices: list[str], value: Any) -> str:
    return choices[choices.index(value)]


def _text(length: int | None, value: Any) -> str:
    text = as_text(value).replace("\0", "\ufffd")
    if length is not None and len(text) > length:
        raise ValueError
    return text


def _integer(bits: int, value: Any) -> int:
    number = _decimal(19, 0, value)
    if number != int(number) or not -(2**bits) <= number < 2**bits:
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


def _moment(is_day: bool, value: Any) -> date:
    moment = datetime.fromisoformat(str(value).strip())
    return moment.date() if is_day else moment
