"""Puts the routes, the UI's files and the guard together."""

from collections.abc import Collection
from pathlib import Path
from typing import Any

from fastapi import FastAPI, Response
from fastapi.responses import FileResponse
from starlette.types import ASGIApp

from spongescrapy import __version__
from spongescrapy.service.auth import AuthMiddleware
from spongescrapy.service.error_responses import explain_errors
from spongescrapy.service.errors import NotFoundError
from spongescrapy.service.models import Fault
from spongescrapy.service.routes import audit, datasponge, feed, job_list, jobs, operations, output, queue
from spongescrapy.service.routes.common import Service

_STATIC = Path(__file__).with_name("static")
# Stated, since FastAPI would otherwise give an error the media type of the route's own answer.
_FAULT = {"model": Fault, "content": {"application/json": {"schema": {"$ref": "#/components/schemas/Fault"}}}}
_FAULTS: dict[int | str, dict[str, Any]] = {
    "4XX": _FAULT | {"description": "The request is wrong or refused."},
    503: _FAULT | {"description": "A store cannot be used."},
}
_SCHEMES = {"bearer": {"type": "http", "scheme": "bearer"}, "basic": {"type": "http", "scheme": "basic"}}


class _Api(FastAPI):
    def openapi(self) -> dict[str, Any]:
        description = super().openapi()
        description["components"]["securitySchemes"] = _SCHEMES
        description["security"] = [{name: []} for name in _SCHEMES]
        return description


def make_app(service: Service, token: str, host_names: Collection[str]) -> ASGIApp:
    # FastAPI's own documentation pages load their scripts from another site.
    app = _Api(
        title="SpongeScrapy",
        version=__version__,
        docs_url=None,
        redoc_url=None,
        redirect_slashes=False,
        responses=_FAULTS,
        generate_unique_id_function=lambda route: route.name,
    )
    app.state.service = service
    explain_errors(app)
    for module in (jobs, job_list, queue, feed, output, audit, operations, datasponge):
        app.include_router(module.router)
    for path in ("/", "/{name}"):
        app.add_api_route(path, _ui_file, include_in_schema=False)
    return AuthMiddleware(app, token, host_names)


def _ui_file(name: str = "index.html") -> Response:
    path = next((path for path in _STATIC.glob("*.*") if path.name == name), None)
    if path is None:
        raise NotFoundError("There is no such route.")
    return FileResponse(path, media_type="text/javascript" if path.suffix == ".js" else None)
