"""Reads `-a` arguments as the flags of `sponge crawl`."""

import argparse
import difflib

from scrapy.settings import Settings

from spongescrapy.engine.scrapy_settings import overrides_from
from spongescrapy.errors import UsageError

_SWITCHES = {"continue": "carry_on", "new_run": "new_run", "full": "full", "join": "join", "quiet": "quiet"}
_VALUES = ("job", "dir", "redis", "run_key", "workers", "set")
_YES, _NO = ("1", "true", "yes", "on", ""), ("0", "false", "no", "off")


def flags_from(arguments: list[str], settings: Settings) -> argparse.Namespace:
    flags = argparse.Namespace(job=None, dir=settings.get("JOBDIR"), redis=None, run_key=None, workers=1)
    vars(flags).update(dict.fromkeys(_SWITCHES.values(), False), set=overrides_from(settings))
    for argument in arguments:
        name, _, value = argument.partition("=")
        if not name.startswith("_"):  # scrapyd's own.
            _take(flags, name, value)
    if not flags.job:
        raise UsageError("Name a job: scrapy crawl sponge -a job=JOB, with a path, a name in jobs/ or the JSON itself.")
    return flags


def _take(flags: argparse.Namespace, given: str, value: str) -> None:
    name = given.replace("-", "_")
    if name in _SWITCHES and value.lower() in _YES + _NO:
        setattr(flags, _SWITCHES[name], value.lower() in _YES)
    elif name in _SWITCHES or (name == "workers" and not value.isdecimal()):
        raise UsageError(f"-a {given} takes {'a number' if name == 'workers' else 'true or false'}, not {value!r}.")
    elif name == "set":
        flags.set.append(value)
    elif name.startswith("set."):  # scrapyd keeps one value for each name.
        flags.set.append(f"{given.removeprefix('set.')}={value}")
    elif name in _VALUES:
        setattr(flags, name, int(value) if name == "workers" else value)
    else:
        near = difflib.get_close_matches(name, [*_SWITCHES, *_VALUES], 1)
        hint = f"Did you mean {near[0]}?" if near else f"For a key of the job, write -a set={given}=VALUE."
        raise UsageError(f"The spider has no argument {given!r}. {hint}")
