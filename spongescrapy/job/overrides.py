"""`--set KEY=VALUE`."""

import json
import re
from typing import Any, NamedTuple

from spongescrapy.job.schema import PLUGIN_LISTS, HostOverrides, Http, Job, Politeness, Traps

_LISTS = {"start_urls", "allowed_domains", "include", "exclude", "accept", "fail_on", *PLUGIN_LISTS}
_FREE_KEYS = (["http", "headers"], ["login", "fields"])


class Override(NamedTuple):
    key: str
    text: str
    value: Any

    @classmethod
    def parse(cls, setting: str) -> "Override":
        key, equals, text = setting.partition("=")
        if not equals or not all(key.strip().split(".")):
            raise ValueError("takes KEY=VALUE, such as politeness.delay=1.")
        return cls(key.strip(), text, _as_json(text))

    def as_text(self) -> "Override":
        return self._replace(value=self.text)

    def apply(self, job: dict[str, Any]) -> dict[str, Any]:
        """A copy of the job with this key set."""
        changed: dict[str, Any] = _with(job, _split(self.key, self.value), self.value, [])
        return changed


def _as_json(text: str) -> Any:
    try:
        value = json.loads(text, parse_constant=str)
    except (ValueError, RecursionError):
        return text
    # A password such as 1.50 must keep its spelling, and a key that wants a number takes it as text too.
    return text if isinstance(value, float) and str(value) != text else value


def _split(key: str, value: Any) -> list[str]:
    parts = key.split(".")
    if parts[0] == "hosts" and len(parts) > 2:
        end = _end_of_host(parts, value)
        parts = ["hosts", ".".join(parts[1:end]).lower(), *parts[end:]]
    for end in range(2, len(parts)):
        if parts[end - 2 : end] in _FREE_KEYS:
            return [*parts[:end], ".".join(parts[end:])]
    return parts


def _end_of_host(parts: list[str], value: Any) -> int:
    """Where a host's name, which has dots of its own, stops and its keys begin."""
    inner = {*Politeness.model_fields, *Http.model_fields}
    starts = [index for index in range(2, len(parts)) if parts[index] in HostOverrides.model_fields]
    fitting = [index for index in starts if inner.issuperset(parts[index + 1 : index + 2])]
    whole_entry = value is None or isinstance(value, dict)
    return (fitting or starts or [len(parts) if whole_entry else len(parts) - 1])[0]


def _with(holder: Any, path: list[str], value: Any, above: list[str]) -> Any:
    if not path:
        return value
    key, is_index = path[0], re.fullmatch(r"[0-9]{1,9}", path[0]) and above != ["hosts"]
    holder = _long_form(holder, above)
    if is_index and not isinstance(holder, dict | list):
        holder = [] if holder is None else [holder]
    if not isinstance(holder, list):
        entries = holder if isinstance(holder, dict) else {}
        if above == ["hosts"]:
            key = next((host for host in entries if host.lower() == key), key)
        return entries | {key: _with(entries.get(key), path[1:], value, [*above, key])}
    if not is_index or int(key) > len(holder):
        raise ValueError(f"{'.'.join(above)} is a list, so a number from 0 to {len(holder)} must follow it.")
    index = int(key)
    item = _with(holder[index] if index < len(holder) else None, path[1:], value, [*above, key])
    return [*holder[:index], *([] if item is None else [item]), *holder[index + 1 :]]


def _long_form(value: Any, path: list[str]) -> Any:
    """What a default or a short form stands for, so that a key can reach into it."""
    if len(path) == 1 and path[0] in _LISTS and not isinstance(value, list):
        return [value] if value is not None else Job().model_dump(include={path[0]})[path[0]]
    if isinstance(value, str) and (path == ["frontier"] or (len(path) == 2 and path[0] in PLUGIN_LISTS)):
        return {"type": value}
    if isinstance(value, str) and len(path) == 2 and path[0] == "start_urls":
        return {"url": value}
    if path == ["traps"] and value is False:
        return dict.fromkeys(Traps.model_fields, False)
    return value
