"""Dagster's webserver, which here also serves the assets' links and notices imports.

It takes the options of `dagster-webserver`: `python -m horse_pipeline.orchestration.webserver -m MODULE -p PORT`.
"""

import threading
from collections.abc import Callable
from functools import partial
from typing import Any
from urllib.parse import urlsplit

import dagster as dg
from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import RedirectResponse
from starlette.routing import Mount, Route
from starlette.staticfiles import StaticFiles
from starlette.types import ASGIApp, Receive, Scope, Send

from horse_pipeline.errors import UserError
from horse_pipeline.home import Home
from horse_pipeline.models import mlflow_store
from horse_pipeline.orchestration.metadata import MLFLOW_PATH, REPORTS_PATH
from horse_pipeline.orchestration.observation import RECORDS, observe
from horse_pipeline.warehouse import store
from horse_pipeline.warehouse.tables import TABLES


class Observing:
    """Middleware that records changed tables before a query is answered, so that no page shows a stale "synced"."""

    def __init__(self, app: ASGIApp, home: Home, instance: dg.DagsterInstance) -> None:
        self.app, self.home, self.instance = app, home, instance
        self.seen, self.lock = "", threading.Lock()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "http" and scope["path"].endswith("/graphql"):
            await run_in_threadpool(self.look)
        await self.app(scope, receive, send)

    def look(self) -> None:
        with self.lock:
            try:
                version = store.data_version(self.home, *TABLES, *RECORDS)
            except UserError:  # A damaged store is reported by the next run.
                return
            if version != self.seen and observe(self.home, self.instance):
                self.seen = version


def to_mlflow(request: Request) -> RedirectResponse:
    """MLflow's pages are named by the fragment, which the browser keeps through a redirect."""
    here = request.url.replace(port=urlsplit(mlflow_store.ui_url()).port, path="/", query="")
    return RedirectResponse(mlflow_store.server_url() or str(here))


def extended(create: Callable[..., Starlette], workspace: Any, *arguments: Any, **options: Any) -> Starlette:
    app, home = create(workspace, *arguments, **options), Home.at()
    home.reports.mkdir(parents=True, exist_ok=True)
    app.router.routes[:0] = [
        Mount(REPORTS_PATH, StaticFiles(directory=home.reports)),
        Route(f"{MLFLOW_PATH}/", to_mlflow),
    ]
    app.add_middleware(Observing, home=home, instance=workspace.instance)
    return app


if __name__ == "__main__":
    from dagster_webserver import cli

    # The webserver has no hook for further routes.
    cli.create_app_from_workspace_process_context = partial(extended, cli.create_app_from_workspace_process_context)
    cli.main()
