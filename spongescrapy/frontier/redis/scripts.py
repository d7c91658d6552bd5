"""The Lua of `lua/`, joined into the scripts that Redis runs."""

import hashlib
from functools import cache
from importlib import resources
from typing import NamedTuple

_PARTS = (
    "store",
    "entries",
    "hosts",
    "queue",
    "workers",
    "notes",
    "history",
    "runs",
    "commit",
    "lease",
    "reads",
    "main",
)
"""Each uses only those before it."""

# Redis reads a script's flags before it runs a line, so one that is full or a replica refuses a write whole.
_FLAGS = dict.fromkeys(
    ("identify", "get", "scan", "read", "status", "due_entries", "due_keys", "due_count"), " flags=no-writes"
) | {"leave": " flags=allow-oom"}


class Script(NamedTuple):
    source: bytes
    sha: str


def script_for(call: str) -> Script:
    """The script that runs a call of the frontier."""
    return load_script(*_PARTS, first_line=f"#!lua{_FLAGS.get(call, '')}\n")


@cache
def load_script(*parts: str, first_line: str = "") -> Script:
    folder = resources.files(__package__) / "lua"
    source = first_line.encode() + b"\n".join((folder / f"{part}.lua").read_bytes() for part in parts)
    return Script(source, hashlib.sha1(source, usedforsecurity=False).hexdigest())
