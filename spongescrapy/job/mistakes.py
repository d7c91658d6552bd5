"""Puts what pydantic finds into plain words, with the nearest key or choice. It never repeats a value."""

import json
import re
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, get_args

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

Mistake = tuple[str, str]
KeyPath = tuple[str | int, ...]

MAX_MISTAKES = 100

_KINDS = {
    "bool": "true or false",
    "int": "a whole number",
    "float": "a number",
    "finite": "a number",
    "decimal": "a number",
    "string": "text",
    "path": "text",
    "pattern": "a regular expression",
    "url": "a URL",
    "list": "a list",
    "tuple": "a list",
    "set": "a list",
    "dict": "an object",
    "model": "an object",
}
_RULES = {
    "missing": "is missing, and has no default. Add it.",
    "greater_than": "must be more than {gt}.",
    "greater_than_equal": "must be at least {ge}.",
    "less_than": "must be less than {lt}.",
    "less_than_equal": "must be at most {le}.",
    "too_short": "needs at least {min_length} entry(s).",
    "too_long": "takes at most {max_length} entry(s).",
    "string_too_short": "needs at least {min_length} character(s).",
    "string_too_long": "takes at most {max_length} character(s).",
    "string_pattern_mismatch": "must match the pattern {pattern}",
    "value_error": "{error}",
    "assertion_error": "{error}",
}


def dotted(path: Iterable[str | int]) -> str:
    return ".".join(map(str, path))


def quoted(text: str) -> str:
    return json.dumps(text if len(text) <= 100 else text[:100] + "...", ensure_ascii=False)


def nearest(word: str, choices: Iterable[str], cutoff: float = 0.7) -> str | None:
    import difflib

    by_letters = {_letters(choice): choice for choice in choices}
    letters = _letters(word[:100])
    close = difflib.get_close_matches(letters, by_letters, 1, cutoff)
    # In a short word, one slip leaves too little alike.
    close = close or [each for each in by_letters if _is_one_slip(letters, each)]
    return by_letters[close[0]] if close else None


def did_you_mean(word: str, choices: Iterable[str]) -> str:
    choice = nearest(word, choices)
    return f'Did you mean "{choice}"?' if choice else ""


def explain(error: ValidationError, model: type[BaseModel], given: Any) -> list[Mistake]:
    """One mistake for each key, where pydantic has one for each form that the key's value might have taken."""
    expected: dict[KeyPath, list[str]] = {}
    found: dict[tuple[KeyPath, str], None] = {}
    for details in error.errors(include_url=False):
        if len(found) > MAX_MISTAKES:
            break
        path = _path_in(given, details)
        if details["type"] not in _RULES and (kind := _expected_kind(details)):
            expected.setdefault(path, []).append(kind)
        else:
            found[path, _message(details, model, path)] = None
    explained = {path[:length] for path, _ in found for length in range(len(path) + 1)}
    explained |= {path[:length] for path in expected for length in range(len(path))}
    for path, kinds in expected.items():
        if path not in explained:
            either = " or ".join(dict.fromkeys(kinds))
            found[path, f"must be {either.replace(' or ', ', ', either.count(' or ') - 1)}."] = None
    return [(dotted(path), message) for path, message in found]


def _is_one_slip(typed: str, meant: str) -> bool:
    """Two letters are swapped, or one is wrong."""
    if len(typed) != len(meant) or len(meant) < 3:
        return False
    wrong = [pair for pair in zip(typed, meant, strict=True) if pair[0] != pair[1]]
    return len(wrong) == 1 or (len(wrong) == 2 and wrong[0] == wrong[1][::-1])


def _letters(word: str) -> str:
    return re.sub(r"[-_ ]", "", word.lower())


def _path_in(given: Any, details: ErrorDetails) -> KeyPath:
    """Leaves out what the user did not write: the names of a union's branches, and the list around a lone value."""
    path: list[str | int] = []
    for part in details["loc"]:
        in_list = isinstance(given, list) and isinstance(part, int) and part < len(given)
        if in_list or (isinstance(given, dict) and part in given):
            path.append(part)
            given = given[part]
    if details["type"] == "missing" and path[-1:] != list(details["loc"][-1:]):
        path.append(details["loc"][-1])
    return tuple(path)


def _expected_kind(details: ErrorDetails) -> str | None:
    if details["type"] in ("literal_error", "enum"):
        return str(details["ctx"]["expected"]).replace("'", '"')
    kind = _KINDS.get(details["type"].partition("_")[0])
    if kind and "number" in kind and details["type"].endswith("_parsing"):
        return f"{kind}, in plain digits with no unit"
    return kind


def _message(details: ErrorDetails, model: type[BaseModel], path: KeyPath) -> str:
    if details["type"] == "extra_forbidden":
        return f"is not a known key. {_cure_for_key(model, path)}"
    if rule := _RULES.get(details["type"]):
        facts = {name: _whole(fact) for name, fact in details.get("ctx", {}).items()}
        one = 1 in facts.values() and facts.get("min_length", facts.get("max_length")) == 1
        rule = rule.replace("(s)", "") if one else rule.replace("entry(s)", "entries").replace("(s)", "s")
        return rule.format_map(facts)
    return details["msg"].replace("Input should", "must")


def _whole(fact: Any) -> Any:
    return int(fact) if isinstance(fact, float) and fact.is_integer() else fact


def _cure_for_key(root: type[BaseModel], path: KeyPath) -> str:
    key, model, prefix = str(path[-1]), root, ""
    places = dict(_places(root, ""))
    for depth, part in enumerate(path[:-1], 1):
        field = model.model_fields.get(str(part))
        if field and (inner := model_in(field.annotation)):
            model = inner
        prefix = dotted(path[:depth]) + "."
        places |= dict(_places(model, prefix))  # The nearest place wins, as for a key in a host's entry.
    siblings = [field.alias or name for name, field in model.model_fields.items()]
    if "." in key and key.partition(".")[0] in siblings:
        outer, _, inner_key = key.partition(".")
        return f'Dots are for --set. In a file, write "{outer}": {{"{inner_key}": ...}}.'
    for cutoff in (1.0, 0.7):
        if sibling := nearest(key, siblings, cutoff):
            return f'Did you mean "{sibling}"?'
        if elsewhere := nearest(key, places, cutoff):
            return f'Did you mean "{places[elsewhere]}"?'
    return f"The keys here are {', '.join(siblings)}." if siblings else "Remove it: there are no options here."


def _places(model: type[BaseModel], prefix: str, above: Sequence[type] = ()) -> Iterator[tuple[str, str]]:
    """Each key's name and its dotted place, the outer ones last."""
    for name, field in model.model_fields.items():
        inner = model_in(field.annotation)
        if inner and inner not in above and inner in (field.annotation, *get_args(field.annotation)[:1]):
            yield from _places(inner, f"{prefix}{name}.", (*above, model))
    yield from ((name, prefix + name) for name in model.model_fields)


def model_in(annotation: Any) -> type[BaseModel] | None:
    if inner := get_args(getattr(annotation, "json_schema_input_type", annotation)):  # A validator may take more.
        return next(filter(None, map(model_in, inner)), None)
    return annotation if isinstance(annotation, type) and issubclass(annotation, BaseModel) else None
