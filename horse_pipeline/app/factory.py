"""Puts the app together."""

from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager

from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException
from starlette.responses import JSONResponse, Response

from horse_pipeline.app.pages import AppState, page
from horse_pipeline.app.routes import api, guide, home, ledger, meetings, race_changes
from horse_pipeline.app.security import Guard
from horse_pipeline.errors import UserError
from horse_pipeline.home import Home


def create_app(at: Home, secret: str | None = None, tools: Mapping[str, str] | None = None) -> FastAPI:
    """`tools` are other sites to link to, by name."""
    site = AppState(at, dict(tools or {}))

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        with site.upkeep.running():
            yield

    # FastAPI's own documentation pages would load scripts from the internet.
    app = FastAPI(openapi_url=None, lifespan=lifespan)
    app.state.site = site
    app.middleware("http")(Guard(secret))
    for module in (home, meetings, race_changes, guide, ledger, api):
        app.include_router(module.router)
    for error in (UserError, HTTPException, RequestValidationError):
        app.add_exception_handler(error, _explain)
    return app


def _explain(request: Request, error: Exception) -> Response:
    status, message = 422, str(error)
    if isinstance(error, HTTPException):
        status, message = error.status_code, error.detail
    elif isinstance(error, RequestValidationError):
        faults = ((" ".join(map(str, each["loc"][1:])).replace("_", " "), each["msg"]) for each in error.errors())
        message = " ".join(f"{name.capitalize() or 'The request'}: {fault.lower()}." for name, fault in faults)
    if request.url.path.startswith("/api/"):
        return JSONResponse({"error": message}, status)
    return page(request, "error.html", status, message=message)
