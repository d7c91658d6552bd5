"""The service from its start to its end."""

import argparse
import logging
import signal
import socket
from contextlib import ExitStack, closing
from pathlib import Path
from types import FrameType

import uvicorn

from spongescrapy.errors import UsageError
from spongescrapy.service.app import make_app
from spongescrapy.service.crawls import CrawlManager
from spongescrapy.service.jobs import JobManager
from spongescrapy.service.reconciler import Reconciler
from spongescrapy.service.root import FolderRegistry, ServiceRoot
from spongescrapy.service.routes.common import Service
from spongescrapy.service.trust import TrustPolicy

logger = logging.getLogger(__name__)


class _Server(uvicorn.Server):
    def __init__(self, config: uvicorn.Config, service: Service) -> None:
        super().__init__(config)
        self._service = service
        self.exit_code = 0

    def handle_exit(self, sig: int, frame: FrameType | None) -> None:
        """Unlike uvicorn's, this does not raise the signal again, so the crawls are stopped in good order."""
        self._service.closing.set()
        self.should_exit, self.exit_code = True, 128 + sig


def serve(args: argparse.Namespace, given_token: str | None) -> int:
    trust = TrustPolicy(args.allow_code, args.allow_files, args.allow_private, args.allow_env)
    with ExitStack() as cleanup:
        ensemble = None
        if args.redis:
            from spongescrapy.service.ensemble import RedisRegistry

            ensemble = RedisRegistry(args.redis)
        root = cleanup.enter_context(closing(ServiceRoot(Path(args.root), ensemble=ensemble is not None)))
        listener = cleanup.enter_context(_listen(args.host, args.port))
        registry, crawls = ensemble or FolderRegistry(root), CrawlManager(root, trust, ensemble)
        reconciler = cleanup.enter_context(closing(Reconciler(crawls, registry, args.max_jobs)))
        service = Service(JobManager(crawls, registry, reconciler), round(args.max_upload * (1 << 20)))
        service.jobs.adopt(args.jobs)
        token = given_token or root.token()
        config = uvicorn.Config(
            make_app(service, token, [args.host, *args.allow_host]),
            log_config=None,
            access_log=False,  # The link that opens the UI holds the token.
            server_header=False,
            lifespan="off",
            ws="none",
            timeout_graceful_shutdown=3,
        )
        server = _Server(config, service)
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, server.handle_exit)
        reconciler.start()
        _announce(listener, None if given_token else token)
        server.run([listener])
    return server.exit_code


def _listen(host: str, port: int) -> socket.socket:
    try:
        return socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        raise UsageError(f"Cannot listen on {host}:{port}: {error.strerror}. Try another --port.") from error


def _announce(listener: socket.socket, own_token: str | None) -> None:
    """The operator's own token is not repeated, since this line may go to a log."""
    host, port = listener.getsockname()[:2]
    shown = {"0.0.0.0": "127.0.0.1", "::": "[::1]"}.get(host, f"[{host}]" if ":" in host else host)
    logger.info("Serving on http://%s:%d/%s", shown, port, f"?token={own_token}" if own_token else "")
    if not host.startswith(("127.", "::1")):
        logger.warning("Other machines can reach this service, and it has no TLS. Put a proxy with TLS before it.")
