"""${NAME} in a job's strings."""

import re
from collections.abc import Mapping
from typing import Any

from spongescrapy.job.mistakes import KeyPath, Mistake, dotted

_VARIABLE = re.compile(r"\$(?P<escape>\$)?\{(?P<name>[A-Za-z_][A-Za-z0-9_]*+)(?::-(?P<default>[^{}]*+))?\}")


class Variables:
    """Fills in one job, and remembers what it put where, so that messages can leave it out."""

    def __init__(self, environment: Mapping[str, str] | None) -> None:
        self._environment = environment
        self._used: dict[str, str] = {}
        self.mistakes: list[Mistake] = []

    def expand(self, value: Any, path: KeyPath = ()) -> Any:
        if isinstance(value, str):
            return _VARIABLE.sub(lambda match: self._value(match, path), value) if "${" in value else value
        if isinstance(value, list):
            return [self.expand(item, (*path, index)) for index, item in enumerate(value)]
        if isinstance(value, dict):
            return {self.expand(key, (*path, key)): self.expand(item, (*path, key)) for key, item in value.items()}
        return value

    def hide(self, message: str) -> str:
        """Puts ${NAME} back. A very short value is no secret, and could be any word of the message."""
        for value in sorted(self._used, key=len, reverse=True):
            if len(value) > 3:
                message = message.replace(value, self._used[value])
        return message

    def _value(self, match: re.Match[str], path: KeyPath) -> str:
        name = match["name"]
        if match["escape"]:
            return match[0][1:]
        if self._environment is None:
            problem = f"${{{name}}} is refused: this job may not read the environment."
        elif value := self._environment.get(name):
            self._used[value] = f"${{{name}}}"
            return value
        elif match["default"] is not None or name in self._environment:
            return match["default"] or ""
        else:
            problem = f"the environment variable {name} is not set. Set it, or write $${{{name}}} for that very text."
        self.mistakes.append((dotted(path), problem))
        return match[0]
