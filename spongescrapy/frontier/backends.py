"""Opens the frontier that a crawl directory names."""

from pathlib import Path
from typing import Any

from spongescrapy.frontier.contract import Frontier

SQLITE_FILE = "frontier.sqlite"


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
    return frontier
