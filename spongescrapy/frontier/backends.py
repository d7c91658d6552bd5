"""Opens the frontier that a crawl directory names."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from spongescrapy.frontier.contract import Frontier

SQLITE_FILE = "frontier.sqlite"

_OPENER = "_opener"


def open_backend(backend: dict[str, Any] | None, state: Path) -> Frontier:
    """None is the SQLite store in `state`. Any other has a plugin's `type`, `name`, `folder` and `options`."""
    if backend is None:
        from spongescrapy.frontier.sqlite import SqliteFrontier

        return SqliteFrontier(state / SQLITE_FILE)

    from spongescrapy.job.plugins import load_plugin
    from spongescrapy.job.schema import PluginSpec

    spec = PluginSpec(type=backend["type"], **backend.get("options", {}))
    plugin, options = load_plugin("frontier", spec, Path(backend.get("folder", ".")))
    frontier: Frontier = plugin(options, name=backend["name"], state=state)
    vars(frontier)[_OPENER] = partial(open_backend, backend, state)
    return frontier


def opener_of(frontier: Frontier) -> Callable[[], Frontier] | None:
    """Opens a plugin's store again in another process, with the password that the crawl directory does not keep."""
    return vars(frontier).get(_OPENER)
