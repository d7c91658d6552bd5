"""${NAME} in a job's strings."""

import re
from collections.abc import Mapping
from typing import Any

from spongescrapy.job.mistakes import KeyPath, Mistake, dotted, quoted

_VARIABLE = re.compile(r"\$(?P<escape>\$)?\{(?P<name>[A-Za-z_][A-Za-z0-9_]*+)(?::-(?P<default>[^{}]*+))?\}")
_SURROGATE = re.compile("[\ud800-\udfff]")


class Variables:
    """Fills in one job, and remembers what it put where, so that messages can leave it out."""

    def __init__(self, environment: Mapping[str, str] | None) -> None:
        self._environment = environment
        self._used: list[tuple[str, str, str]] = []
        self.mistakes: list[Mistake] = []

    def expand(self, value: Any, path: KeyPath = ()) -> Any:
        if isinstance(value, str):
            return self._text(value, path)
        if isinstance(value, list):
            return [self.expand(item, (*path, index)) for index, item in enumerate(value)]
        if isinstance(value, dict):
            return {self.expand(key, (*path, key)): self.expand(item, (*path, key)) for key, item in value.items()}
        return value

    def hide(self, key: str, message: str) -> str:
        """Puts ${NAME} back into what is said of a key. A very short value could be any word of the message."""
        used = [(value, name) for place, value, name in self._used if place.startswith(key) or key.startswith(place)]
        for value, name in sorted(used, key=lambda pair: -len(pair[0])):
            if len(value) > 3:
                message = message.replace(value, name).replace(quoted(value)[1:-1], name)
        return message

    def _text(self, text: str, path: KeyPath) -> str:
        if "${" in text:
            text = _VARIABLE.sub(lambda match: self._value(match, path), text)
        # Arguments, variables and JSON can all hold what UTF-8 cannot, and pydantic fails on that.
        text, broken = _SURROGATE.subn("\ufffd", text)
        if broken:
            self.mistakes.append((dotted(path), "holds bytes that are no UTF-8, or half of a \\u pair. Type it again."))
        return text

    def _value(self, match: re.Match[str], path: KeyPath) -> str:
        name = match["name"]
        if match["escape"]:
            return match[0][1:]
        if self._environment is None:
            problem = f"${{{name}}} is refused: this job may not read the environment."
        elif value := self._environment.get(name):
            self._used.append((dotted(path), value, f"${{{name}}}"))
            return value
        elif match["default"] is not None or name in self._environment:
            return match["default"] or ""
        else:
            problem = f"the environment variable {name} is not set. Set it, or write $${{{name}}} for that very text."
        self.mistakes.append((dotted(path), problem))
        return match[0]
