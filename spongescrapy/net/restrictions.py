"""The environment variables with which the service restricts a job that it does not trust."""

import os
from collections.abc import Mapping

PUBLIC_ONLY = "SPONGE_PUBLIC_ONLY"
NO_FILES = "SPONGE_NO_FILES"


def is_restricted(variable: str, environment: Mapping[str, str] | None = None) -> bool:
    return (os.environ if environment is None else environment).get(variable, "") not in ("", "0")
