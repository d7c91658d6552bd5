"""Keeps the warnings that a run logs, so that its summary has them."""

import hashlib
import logging
from collections import Counter
from collections.abc import Sequence
from typing import Any

from spongescrapy.frontier.contract import RUN_SPACE, Frontier
from spongescrapy.frontier.model import Batch
from spongescrapy.job.masks import redact_urls_in
from spongescrapy.terminal import one_line

MAX_OF_A_KIND = 5
"""From one line of code, so that a warning for each page leaves room for the others."""
MAX_WARNINGS = 50
MAX_CHARACTERS = 600
MORE = "There were more warnings, which only the log has."

_OF_THE_JOB = f"{RUN_SPACE}job warnings"
_LOGGED = f"{RUN_SPACE}warnings"
"""Notes: a warning's kind and digest, to its time and its text."""
_PACKAGE = logging.getLogger("spongescrapy")


class WarningCollector(logging.Handler):
    """Holds this process's warnings, from any thread, until they are saved with the run."""

    def __init__(self) -> None:
        super().__init__(logging.WARNING)
        self._pending: dict[str, dict[str, float]] = {}
        """By kind, each text with its time."""

    def start(self) -> None:
        _PACKAGE.addHandler(self)

    def stop(self) -> None:
        _PACKAGE.removeHandler(self)

    def emit(self, record: logging.LogRecord) -> None:
        if record.levelno == logging.WARNING:
            texts = self._pending.setdefault(f"{record.name}:{record.lineno}", {})
            if len(texts) <= MAX_OF_A_KIND:  # One too many, by which `save` knows that there are more.
                texts.setdefault(_fit(record.getMessage()), record.created)

    def save(self, frontier: Frontier) -> None:
        if not self._pending:
            return
        stored = frontier.notes(_LOGGED)
        self.acquire()
        pending, self._pending = self._pending, {}
        self.release()
        counts = Counter(key.partition(" ")[0] for key in stored)
        new: dict[str, Any] = {}
        for kind, texts in pending.items():
            for text, at in texts.items():
                if (key := f"{kind} {hashlib.sha1(text.encode()).hexdigest()}") not in stored:
                    counts[kind] += 1
                    new |= {key: [at, text]} if counts[kind] <= MAX_OF_A_KIND else {MORE: [at, MORE]}
        if new.keys() - stored.keys():
            frontier.commit(None, Batch(notes={_LOGGED: new}))


def save_job_warnings(frontier: Frontier, warnings: Sequence[tuple[str, str]]) -> None:
    """They replace those of the job as it was before an edit."""
    texts = [_fit(f"{key}: {message}") for key, message in warnings[: MAX_WARNINGS // 2]]
    if texts != _job_warnings(frontier):
        frontier.commit(None, Batch(notes={_OF_THE_JOB: {"texts": texts}}))


def forget_warnings(frontier: Frontier, logger: logging.Logger) -> None:
    """Removes those that this logger gave earlier in the run."""
    if keys := [key for key in frontier.notes(_LOGGED) if key.startswith(f"{logger.name}:")]:
        frontier.commit(None, Batch(notes={_LOGGED: dict.fromkeys(keys)}))


def warnings_of(frontier: Frontier) -> list[str]:
    """Of the latest run: the job's own, then the others from the oldest on."""
    logged = (text for _, text in sorted(frontier.notes(_LOGGED).values()))
    texts = list(dict.fromkeys([*_job_warnings(frontier), *logged]))
    shown = [text for text in texts if text != MORE][:MAX_WARNINGS]
    return shown + [MORE] * (len(shown) < len(texts))


def _job_warnings(frontier: Frontier) -> list[str]:
    texts: list[str] = frontier.notes(_OF_THE_JOB).get("texts", [])
    return texts


def _fit(text: str) -> str:
    text = one_line(redact_urls_in(text))
    return text if len(text) <= MAX_CHARACTERS else f"{text[: MAX_CHARACTERS - 1]}…"
