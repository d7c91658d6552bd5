"""Ties a crawl directory to the store of its frontier."""

import logging
import os
from typing import Any

from scrapy.settings import BaseSettings

from spongescrapy.crawl.invocation import Invocation
from spongescrapy.errors import UsageError
from spongescrapy.frontier import contract
from spongescrapy.frontier.contract import Frontier
from spongescrapy.job.schema import PluginSpec
from spongescrapy.job.secrets import stored_form

logger = logging.getLogger(__name__)


def check_backend(invocation: Invocation) -> None:
    """Call it with the directory's lock held, and before the frontier is opened."""
    if timeout := os.environ.get("SPONGE_WORKER_TIMEOUT"):
        contract.WORKER_TIMEOUT = float(timeout)
    directory, backend = invocation.directory, invocation.backend
    before, now = (directory.backend or {}).get("type"), (backend or {}).get("type")
    if before != now and (directory.run_numbers() or (before is None and any(directory.state.glob("*.sqlite")))):
        where = f"in {before}" if before else "in the directory itself"
        raise UsageError(
            f"{directory.path} keeps its frontier and history {where}. Crawl as before, or use another --dir "
            "(`sponge history import` carries the history over)."
        )


def prepare_directory(invocation: Invocation, frontier: Frontier, settings: BaseSettings) -> None:
    """Notes where the frontier is, for `sponge status` and the other questions."""
    if not invocation.worker_number and invocation.directory.backend != (stored := _stored_backend(invocation)):
        invocation.directory.use_backend(stored)
    if settings.getdict("FEEDS") and (run := frontier.status().run) and not run.ended and not invocation.new_run:
        logger.warning("-o and -O get only what is crawled from now on. The job's writers get the whole run.")


def _stored_backend(invocation: Invocation) -> dict[str, Any] | None:
    backend = invocation.backend
    if backend is None:
        return None
    job = invocation.job.model_copy(update={"frontier": PluginSpec(type=backend["type"], **backend["options"])})
    return backend | {"options": {key: value for key, value in stored_form(job)["frontier"].items() if key != "type"}}
