"""Checks of the options that writers to servers have in common."""

from importlib.util import find_spec
from urllib.parse import urlsplit

from spongescrapy.errors import install_command


def check_url(url: str, schemes: tuple[str, ...], example: str) -> str:
    try:
        parts = urlsplit(url)
        is_sound = parts.scheme in schemes and parts.port != 0 and bool(parts.hostname or parts.scheme == "unix")
    except ValueError:
        is_sound = False
    if not is_sound:
        raise ValueError(f"must be a URL such as {example}, with any / ? # in its password percent-encoded")
    return url


def check_installed(module: str, extra: str) -> None:
    if find_spec(module) is None:
        raise ValueError(f"needs {module}: run `{install_command(extra)}`")
