"""The base of every object in a job, and the short forms that all of them take."""

from types import NoneType, UnionType
from typing import Annotated, Any, Union, get_args, get_origin

from pydantic import BaseModel, ConfigDict, ValidationInfo, field_validator, model_validator


class Options(BaseModel):
    """The base of every object in a job, a plugin's options included."""

    model_config = ConfigDict(
        extra="forbid", frozen=True, defer_build=True, coerce_numbers_to_str=True, allow_inf_nan=False
    )

    @model_validator(mode="before")
    @classmethod
    def _null_is_missing(cls, given: Any) -> Any:
        return without_nulls(given)

    @field_validator("*", mode="before")
    @classmethod
    def _short_forms(cls, value: Any, info: ValidationInfo) -> Any:
        kind = _sole_kind(cls.model_fields[str(info.field_name)].annotation)
        if get_origin(kind) in (list, tuple) and isinstance(value, str | int | float | dict):
            return [value]
        if get_origin(kind) is dict and get_args(kind)[1] is not Any:
            return without_nulls(value)
        if kind in (int, float) and isinstance(value, bool):
            raise ValueError("must be a number, not true or false. Leave it out for the default.")
        return value


def without_nulls(given: Any) -> Any:
    return {key: value for key, value in given.items() if value is not None} if isinstance(given, dict) else given


def switch(value: Any) -> bool | None:
    """What a value says if it is true or false, also as the text that ${NAME} gives."""
    if isinstance(value, str):
        return {"true": True, "false": False}.get(value.lower())
    return value if isinstance(value, bool) else None


def _sole_kind(annotation: Any) -> Any:
    if get_origin(annotation) is Annotated:
        return _sole_kind(get_args(annotation)[0])
    if get_origin(annotation) in (Union, UnionType):
        kinds = [kind for kind in get_args(annotation) if kind is not NoneType]
        return _sole_kind(kinds[0]) if len(kinds) == 1 else None
    return annotation
