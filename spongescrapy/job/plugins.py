"""Finds a plugin's class by its `type`, and checks its options."""

import hashlib
import importlib
import importlib.util
import os
import sys
import traceback
from contextlib import nullcontext, redirect_stdout
from pathlib import Path
from types import ModuleType
from typing import Any

from pydantic import BaseModel, ValidationError

from spongescrapy.errors import JobError, SpongeError, UsageError
from spongescrapy.job.mistakes import did_you_mean, explain, quoted
from spongescrapy.job.schema import Options, PluginSpec
from spongescrapy.job.schema import PluginKind as PluginKind

BUILT_IN: dict[PluginKind, tuple[str, ...]] = {
    "extractor": (
        "page",
        "links",
        "text",
        "chunks",
        "pdf",
        "search",
        "fields",
        "metadata",
        "feed",
        "directory",
        "script",
    ),
    "enhancer": ("dedup", "script"),
    "writer": (
        *("jsonl", "csv", "urls", "print", "sql", "redis", "stomp", "webhook", "files", "warc"),
        *("mirror", "markdown", "index", "opensearch", "meilisearch"),
    ),
    "frontier": ("redis",),
}


class LoadError(UsageError, ValueError):
    """A user's code cannot be found or imported. Raised in an option's validator, it is that option's mistake."""


def load_plugin(kind: PluginKind, spec: PluginSpec, folder: Path) -> tuple[type[Any], Any]:
    """The class, and its validated `Options`."""
    source = f"The {kind} {quoted(spec.type)}"
    try:
        plugin = plugin_class(kind, spec.type, folder)
    except LoadError as error:
        raise JobError(source, [("type", str(error))]) from error
    model = getattr(plugin, "Options", Options)
    if not (isinstance(model, type) and issubclass(model, BaseModel)):
        raise JobError(source, [("type", "its Options must be a subclass of spongescrapy.job.schema.Options.")])
    try:
        return plugin, model.model_validate(spec.options, context={"folder": folder})
    except ValidationError as error:
        raise JobError(source, explain(error, model, spec.options)) from None
    except Exception as error:
        raise JobError(source, [("", _describe(error))]) from error


def plugin_class(kind: PluginKind, name: str, folder: Path) -> type[Any]:
    if name in BUILT_IN[kind]:
        package = "frontier" if kind == "frontier" else f"{kind}s"
        reference = f"spongescrapy.{package}.{name}:{name.capitalize()}{kind.capitalize()}"
    else:
        reference = reference_of(kind, name)
    plugin = import_object(reference, folder)
    if not isinstance(plugin, type):
        raise LoadError(f'{quoted(name)} is no class. Name a class, as in "my_plugins.py:My{kind.capitalize()}".')
    return plugin


def built_in_plugins() -> list[tuple[PluginKind, str, type[Any]]]:
    """Imports them all, which a crawl never needs to."""
    return [(kind, name, plugin_class(kind, name, Path())) for kind, names in BUILT_IN.items() for name in names]


def import_object(reference: str, folder: Path) -> Any:
    """Takes `package.module.Name`, `package.module:Name`, or `file.py:Name` beside the job."""
    place, _, name = reference.rpartition(":" if ":" in reference else ".")
    if not place or reference.endswith(".py") or not all(part.isidentifier() for part in name.split(".")):
        raise LoadError(f'{quoted(reference)} names no class. Write "package.module.Class" or "file.py:Class".')
    found: Any = load_script(folder / place) if place.endswith(".py") else _import_module(place, folder)
    for part in name.split("."):
        if not hasattr(found, part):
            raise LoadError(f"{place} has no {part}. {did_you_mean(part, dir(found))}".rstrip())
        found = getattr(found, part)
    return found


def load_script(path: Path) -> ModuleType:
    """Runs a file once for each version of its text, and leaves no __pycache__ beside it."""
    try:
        source = path.read_bytes()
    except (OSError, ValueError) as error:
        cause = getattr(error, "strerror", error)
        raise LoadError(f"cannot read {path}: {cause}. A relative path starts at the job file's folder.") from error
    name = "sponge_script_" + hashlib.sha256(os.fsencode(path.resolve()) + source).hexdigest()[:16]
    if name in sys.modules:
        return sys.modules[name]
    # Dataclasses, pydantic and pickle look a class's module up by its name.
    module = sys.modules[name] = ModuleType(name)
    module.__file__ = str(path)
    try:
        with redirect_stdout(sys.stderr):  # Standard output is for records.
            exec(compile(source, path, "exec"), module.__dict__)
    except (Exception, SystemExit) as error:
        del sys.modules[name]
        lines = [line for frame, line in traceback.walk_tb(error.__traceback__) if frame.f_globals is vars(module)]
        where = f", line {lines[-1]}" if lines else ""
        raise LoadError(f"cannot load {path}{where}: {_describe(error)}") from error
    return module


def _import_module(name: str, folder: Path) -> ModuleType:
    top = name.partition(".")[0]
    if not all(part.isidentifier() for part in name.split(".")):
        raise LoadError(f'{quoted(name)} is no module\'s name. For a file, write "file.py:Class".')
    try:
        beside_job = os.path.isfile(folder / f"{top}.py") or os.path.isdir(folder / top)
        if beside_job and top not in sys.modules and importlib.util.find_spec(top) is None:
            sys.path.append(str(folder))  # Last, so that the job's folder hides no installed module.
        # Our own modules print nothing, and may be imported while other threads use standard output.
        with nullcontext() if top == "spongescrapy" or name in sys.modules else redirect_stdout(sys.stderr):
            return importlib.import_module(name)
    except (Exception, SystemExit) as error:
        hint = ". Install it, or put it beside the job." if isinstance(error, ModuleNotFoundError) else ""
        raise LoadError(f"cannot import {name}: {_describe(error)}{hint}") from error


def reference_of(kind: PluginKind, name: str) -> str:
    """Where the class of a plugin that is not built in would be. It imports nothing."""
    if "." in name or ":" in name:
        return name
    from importlib.metadata import entry_points

    installed = entry_points(group=f"spongescrapy.{kind}s")
    if name in installed.names:
        return f"{installed[name].module}:{installed[name].attr}"
    known = [*BUILT_IN[kind], *sorted(installed.names)]
    hint = did_you_mean(name, known) or f'Choose from {", ".join(known)}, or name your own as "file.py:Class".'
    if other := next((other for other, names in BUILT_IN.items() if name in names), None):
        hint = f'It belongs in "{other}s". {hint}'
    raise LoadError(f"{quoted(name)} is not a known {kind}. {hint}")


def _describe(error: BaseException) -> str:
    return str(error) if isinstance(error, SpongeError) else f"{type(error).__name__}: {error}"
