"""The embedded frontier: one SQLite file that the processes of one machine share."""

from spongescrapy.frontier.sqlite.store import SqliteFrontier

__all__ = ["SqliteFrontier"]
