"""Writes docs/reference.md: `python -m spongescrapy.job.reference > docs/reference.md`."""

import inspect
import json
from collections.abc import Iterator
from pathlib import Path
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin

from pydantic import BaseModel
from pydantic.fields import FieldInfo
from pydantic_core import to_jsonable_python

from spongescrapy.job.mistakes import model_in
from spongescrapy.job.plugins import built_in_plugins
from spongescrapy.job.schema import Job, Options, PluginSpec

_HEAD = """\
# Job reference

Every key of a job, and every option of the built-in plugins. [Job files](jobs.md) tells how a job is read.
This page is generated: `python -m spongescrapy.job.reference > docs/reference.md`.
"""
_SCALARS = {bool: "boolean", int: "integer", float: "number", str: "text", Path: "text", PluginSpec: "plugin"}
_BOUNDS = {"ge": "≥", "gt": ">", "le": "≤", "lt": "<"}


def reference() -> str:
    shown: set[type] = {PluginSpec}
    lines = [_HEAD, "## Keys", "", *_table(Job), *_inner_tables(Job, "", "###", shown)]
    last_kind = None
    for kind, name, plugin in built_in_plugins():
        if kind != last_kind:
            lines += [f"## {kind.capitalize()}s", ""]
        last_kind = kind
        model = getattr(plugin, "Options", Options)
        summary = (inspect.getdoc(plugin) or "").partition("\n\n")[0].replace("\n", " ")
        lines += [f"### `{name}` {kind}", "", summary, "", *_table(model), *_inner_tables(model, "", "####", shown)]
    return "\n".join(lines)


def _inner_tables(model: type[BaseModel], prefix: str, heading: str, shown: set[type]) -> Iterator[str]:
    for name, field in model.model_fields.items():
        if (inner := model_in(field.annotation)) and inner not in shown:
            shown.add(inner)
            key = prefix + name + (".NAME" if get_origin(field.annotation) is dict else "")
            yield from (f"{heading} `{key}`", "", *_table(inner))
            yield from _inner_tables(inner, f"{key}.", heading, shown)


def _table(model: type[BaseModel]) -> Iterator[str]:
    if not model.model_fields:
        return
    yield from ("| Key | Type | Default | Meaning |", "|---|---|---|---|")
    for name, field in model.model_fields.items():
        bounds = [
            f"{sign} {getattr(rule, at)}"
            for rule in field.metadata
            for at, sign in _BOUNDS.items()
            if hasattr(rule, at)
        ]
        kind = ", ".join([_type_name(field.annotation), *bounds])
        cells = (f"`{field.alias or name}`", kind, _default(field), field.description or "")
        yield "| " + " | ".join(cell.replace("|", "\\|") for cell in cells) + " |"
    yield ""


def _default(field: FieldInfo) -> str:
    if field.is_required():
        return "required"
    default = field.get_default(call_default_factory=True)
    if default in (None, [], {}, ()) or isinstance(default, BaseModel):
        return ""
    return f"`{json.dumps(to_jsonable_python(default), ensure_ascii=False)}`"


def _type_name(annotation: Any) -> str:
    origin, inner = get_origin(annotation), get_args(annotation)
    if origin is Annotated:
        return _type_name(next((each.json_schema_input_type for each in inner[1:] if model_in(each)), inner[0]))
    if origin is Literal:
        return " or ".join(f"`{choice}`" for choice in inner)
    if origin in (Union, UnionType):
        return " or ".join(dict.fromkeys(_type_name(kind) for kind in inner if kind is not NoneType))
    if origin in (list, tuple):
        return f"list of {_type_name(inner[0])}"
    return _SCALARS.get(annotation, "object")


if __name__ == "__main__":
    print(reference(), end="")
