"""The scope that all workers share: rules in the frontier's notes, and a counter that moves when there are more."""

import hashlib

from spongescrapy.frontier.contract import RUN_SPACE, Frontier
from spongescrapy.frontier.model import Batch
from spongescrapy.web.scope import Scope

COUNTER = "scope"

_LASTING_SPACE = "scope"
_RUN_SPACE = f"{RUN_SPACE}scope"
_CHUNK = 5000


def widen(batch: Batch, rules: list[str], *, lasting: bool = False) -> None:
    """Shares `rules` when the batch is committed, for this run or for good."""
    for start in range(0, len(rules), _CHUNK):
        chunk = rules[start : start + _CHUNK]
        # Named by its content, so that workers need not agree on numbers and a repeat takes no room.
        name = hashlib.blake2b("\n".join(chunk).encode(errors="replace"), digest_size=10).hexdigest()
        batch.notes.setdefault(_LASTING_SPACE if lasting else _RUN_SPACE, {})[name] = chunk
        batch.counters[COUNTER] = batch.counters.get(COUNTER, 0) + 1


class SharedScope:
    """Keeps a scope up to date with the rules that other workers have added."""

    def __init__(self, scope: Scope, frontier: Frontier) -> None:
        self._scope = scope
        self._frontier = frontier
        self._loaded: set[str] = set()

    def refresh(self) -> bool:
        """Loads the rules that it has not yet, and says whether the scope changed."""
        changed = False
        for space in (_LASTING_SPACE, _RUN_SPACE):
            for name in self._frontier.note_keys(space):
                if name not in self._loaded:
                    self._loaded.add(name)
                    for rule in self._frontier.notes(space, [name]).get(name, ()):
                        changed |= self._scope.add(rule)
        return changed
