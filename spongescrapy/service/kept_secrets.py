"""A job as it was written but with its secrets masked, and the way back from an edit of that.

Whoever has the token may edit a job, and must not learn its secrets by it. So a mask stands for a secret only under the
same key, and only while the secret would be sent to no new place.
"""

import copy
import json
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any, NamedTuple

from spongescrapy.errors import JobError
from spongescrapy.job import datasponge
from spongescrapy.job.masks import MASK, redact_key
from spongescrapy.job.mistakes import MAX_MISTAKES, KeyPath, dotted
from spongescrapy.job.plugins import BUILT_IN
from spongescrapy.job.schema import PLUGIN_LISTS
from spongescrapy.job.secrets import masked_form
from spongescrapy.job.values import host_name, with_scheme
from spongescrapy.job.variables import Variables
from spongescrapy.service.errors import SOURCE
from spongescrapy.terminal import one_line
from spongescrapy.web.urls import host_of, normalize, origin_of

RETYPE = f"Type the secret in place of {MASK}."
NO_SUCH_SECRET = "the job has no secret under this key, or has it for another URL."
_AMBIGUOUS = "the job has several secrets that it could stand for."
_NEW_PLACE = "a kept secret goes only where it went before, and this edit changes its host, URL, proxy or TLS check."

_A_MASK = re.compile(r"(?<![\w*])\*{3}(?![\w*])")
_PROBE = "5e1ec7ab1e"
_PLUGINS = (*PLUGIN_LISTS, "frontier")

Json = dict[str, Any]


class _Secret(NamedTuple):
    path: KeyPath
    value: Any
    masked: Any


def editable(raw: Json, stored: Json) -> Json:
    """The job to show to one who edits it: native keys, no defaults and no secrets."""
    job = _native(raw)
    # Where a ${NAME} is part of a key or a type, only the stored form knows which values are secrets.
    is_unclear = any(
        "${" in dotted(path) or (path[-1] == "type" and "${" in str(value)) for path, value in _leaves(job)
    )
    return stored if is_unclear else masked_form(job)


def with_secrets(
    edit: Json, earlier: Json, environment: Mapping[str, str] | None, absent: str = NO_SUCH_SECRET
) -> Json:
    """`edit` with the secrets of `earlier` in place of its masks. `absent` is said of a mask that has none."""
    if MASK not in json.dumps(edit):
        return edit
    job, before = _listed(edit), _native(earlier)
    if not earlier or not (masks := list(_masks(job))):
        _refuse_masks(job, environment, absent)
        return edit
    by_identity: dict[str, list[_Secret]] = {}
    for secret in _secrets(before):
        by_identity.setdefault(_identity(before, secret), []).append(secret)
    shown, shown_before = masked_form(job), masked_form(before)
    kept, causes = {}, {}
    for mask in masks:
        candidates = by_identity.get(_identity(job, mask), []) if mask.value == mask.masked else []
        if not candidates:
            causes[mask.path] = absent
        elif found := _choose(mask, candidates, shown, shown_before):
            kept[mask.path] = found
        else:
            causes[mask.path] = _AMBIGUOUS
        if len(causes) >= MAX_MISTAKES:
            break
    for path, secret in kept.items():
        _at(job, path[:-1])[path[-1]] = secret.value
    now, then = (_Destinations(Variables(environment).expand(each)) for each in (job, before))
    causes |= {path: _NEW_PLACE for path, secret in kept.items() if not now.of(path) <= then.of(secret.path)}
    _refuse(causes)
    _refuse_masks(job, environment, absent)
    return job


def _refuse_masks(job: Json, environment: Mapping[str, str] | None, cause: str) -> None:
    """Also those that only show once each ${NAME} is filled in. Among other characters, stars may be a real secret."""
    masks = _masks(Variables(environment).expand(job))
    _refuse({mask.path: cause for mask in masks if mask.value == mask.masked})


def _refuse(causes: dict[KeyPath, str]) -> None:
    if causes:
        found = [(one_line(redact_key(dotted(path))), f"is masked, but {why} {RETYPE}") for path, why in causes.items()]
        raise JobError(SOURCE, found[:MAX_MISTAKES])


def _native(raw: Json) -> Json:
    """Only for a job that has passed its check, since translating compiles its patterns."""
    return _listed(datasponge.translate(raw).job if datasponge.is_data_sponge(raw) else raw)


def _listed(raw: Json) -> Json:
    """A copy with a list around each lone seed or plugin."""
    job = copy.deepcopy(raw)
    return job | {key: [job[key]] for key in ("start_urls", *PLUGIN_LISTS) if isinstance(job.get(key), str | dict)}


def _at(value: Any, path: KeyPath) -> Any:
    """None where the path leads nowhere."""
    try:
        for step in path:
            value = value[step]
    except (LookupError, TypeError):
        return None
    return value


def _leaves(value: Any, path: KeyPath = ()) -> Iterator[tuple[KeyPath, Any]]:
    if isinstance(value, dict | list):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _leaves(item, (*path, key))
    elif path:
        yield path, value


def _secrets(job: Json) -> Iterator[_Secret]:
    for path, masked in _leaves(masked_form(job)):
        if (value := _at(job, path)) != masked:
            yield _Secret(path, value, masked)


def _masks(job: Json) -> Iterator[_Secret]:
    """The values with a mask where a secret would be. Elsewhere, as in a pattern, three stars are just text."""
    probe = copy.deepcopy(job)
    starred = {path: value for path, value in _leaves(job) if isinstance(value, str) and _A_MASK.search(value)}
    for path, value in starred.items():
        _at(probe, path[:-1])[path[-1]] = _A_MASK.sub(_PROBE, value)
    masked = masked_form(probe) if starred else {}
    for path, value in starred.items():
        if (hidden := str(_at(masked, path))).count(_PROBE) < len(_A_MASK.findall(value)):
            yield _Secret(path, value, hidden.replace(_PROBE, MASK))


def _holder(path: KeyPath) -> KeyPath:
    """The seed or the plugin that a value is in."""
    return path[:1] if path[0] == "frontier" else path[:2]


def _identity(job: Json, secret: _Secret) -> str:
    """What a mask shares with its secret, wherever in its list a seed or a plugin has moved."""
    path, masked = secret.path, secret.masked
    if path[0] == "start_urls":
        return json.dumps([path[0], _url(masked) or masked])
    if path[0] in _PLUGINS:
        holder = _holder(path)
        kind, url = (_at(job, (*holder, key)) for key in ("type", "url"))
        server = masked_form({"frontier": {"type": kind, "url": url}})
        return json.dumps([path[0], server, path[len(holder) :], masked])
    if path[0] == "hosts":
        path = (path[0], _host(path[1]), *path[2:])
    return json.dumps([path, masked])


def _choose(mask: _Secret, candidates: list[_Secret], shown: Json, shown_before: Json) -> _Secret | None:
    """Of secrets that look alike, the one whose seed or plugin is unchanged. Among twins, the order tells."""
    if len(candidates) == 1 or not isinstance(mask.path[1], int):
        return candidates[0]
    own = _at(shown, _holder(mask.path))
    twins = [each for each in candidates if _at(shown_before, _holder(each.path)) == own]
    places = [index for index, each in enumerate(shown[str(mask.path[0])]) if each == own]
    if len(twins) == len(places):
        return twins[places.index(int(mask.path[1]))]
    return candidates[0] if all(each.value == candidates[0].value for each in candidates) else None


def _host(name: object) -> str:
    with suppress(ValueError):
        return host_name(str(name))
    return str(name)


def _url(written: Any) -> str | None:
    """A seed or a URL as the job reads it, which takes more for a host than a list of URLs does."""
    return normalize(with_scheme(str(written.get("url") if isinstance(written, dict) else written)))


def _object(value: Any) -> Json:
    return value if isinstance(value, dict) else {}


def _virtual_hosts(holder: Json) -> list[Any]:
    """A `Host` header can lead a request to another site on the same server."""
    return [value for name, value in _object(holder.get("headers")).items() if name.strip().lower() == "host"]


class _Destinations:
    """Where a job's secrets are sent, and by which way. The job's ${NAME}s are filled in."""

    def __init__(self, job: Json) -> None:
        self._job = job
        self._hosts = {_host(name): _object(_at(own, ("http",))) for name, own in _object(job.get("hosts")).items()}
        seeds = job["start_urls"] if isinstance(job.get("start_urls"), list) else []
        self._origins = {(host_of(url), origin_of(url)) for url in map(_url, seeds) if url}
        self._way = json.dumps(sorted(self._detours(), key=str))

    def of(self, path: KeyPath) -> set[str]:
        return {json.dumps(each) for each in self._places(path)}

    def _detours(self) -> Iterator[list[Any]]:
        """What lets another than a request's host see it. For the whole job, as a login may lead to any host."""
        for host, http in {"": _object(self._job.get("http")), **self._hosts}.items():
            shown = masked_form({"http": http})["http"]
            usual = {} if host else {"verify_tls": True}
            for key in ("proxy", "verify_tls", "ca_file", "browser"):
                if shown.get(key) not in (None, usual.get(key)):
                    yield [host, key, shown[key]]
            yield from ([host, "Host", name] for name in _virtual_hosts(http))
        yield from (list(each) for each in _object(self._job.get("handlers")).items())

    def _places(self, path: KeyPath) -> Iterator[Any]:
        if path[0] in _PLUGINS:
            yield self._server(str(path[0]), _object(_at(self._job, _holder(path))))
            return
        yield self._way
        if path[0] == "start_urls":  # The URL is the place, but its password also goes to its host's other seeds.
            own = host_of(_url(_at(self._job, path)) or "")
            yield from (origin for name, origin in self._origins if name == own and origin.startswith("http:"))
            return
        host = _host(path[1]) if path[0] == "hosts" else None
        key = path[1 if host is None else 3]
        if key == "login":
            http = _object(self._job.get("http")) if host is None else self._hosts.get(host, {})
            url = str(_at(http, ("login", "url")))
            yield _url(url) or url
        for name, origin in self._origins if key != "proxy" else ():
            is_inherited = host is None and self._hosts.get(name, {}).get(str(key)) is None
            is_downgraded = name == host and origin.startswith("http:")  # Only a seed can ask for that.
            if is_inherited or is_downgraded:
                yield origin

    @staticmethod
    def _server(key: str, spec: Json) -> Any:
        if spec.get("type") in BUILT_IN[PLUGIN_LISTS.get(key, "frontier")]:
            return [spec.get("url"), spec.get("ca_file"), _virtual_hosts(spec)]
        return sorted(masked_form({"frontier": spec})["frontier"].items())  # Any of its options may name its server.
