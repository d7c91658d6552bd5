"""The `script` enhancer."""

from pathlib import Path
from typing import Any

from pydantic import Field, ValidationInfo, field_validator

from spongescrapy.enhancers.base import Enhancer, EnhancerOptions
from spongescrapy.extractors.usercode import checked_script, script_function


class ScriptEnhancerOptions(EnhancerOptions):
    path: Path = Field(description="A Python file with `enhance(record)`, which returns the record or None.")

    @field_validator("path")
    @classmethod
    def _loads(cls, path: Path, info: ValidationInfo) -> Path:
        return checked_script(path, info, "enhance")


class ScriptEnhancer(Enhancer):
    """Changes or drops records with a function in a Python file."""

    Options = ScriptEnhancerOptions

    def __init__(self, options: ScriptEnhancerOptions) -> None:
        super().__init__(options)
        self._enhance = script_function(options.path, "enhance")

    def enhance(self, record: dict[str, Any]) -> dict[str, Any] | None:
        enhanced: dict[str, Any] | None = self._enhance(record)
        return enhanced
