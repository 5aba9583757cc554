"""Where MLflow keeps runs and models: SQLite in the home, or a tracking server."""

import logging
import os
import sqlite3
from contextlib import closing
from typing import TYPE_CHECKING

from horse_pipeline.files import replacing, write_text
from horse_pipeline.home import Home

if TYPE_CHECKING:
    from mlflow import MlflowClient

SERVER_VARIABLE = "HORSE_PIPELINE_MLFLOW"
PORT_VARIABLE = "HORSE_PIPELINE_MLFLOW_PORT"
ABSOLUTE_PATHS = {
    "experiments": "artifact_location",
    "runs": "artifact_uri",
    "logged_models": "artifact_location",
    "model_versions": "storage_location",
}


def server_url() -> str | None:
    return os.environ.get(SERVER_VARIABLE) or None


def tracking_uri(home: Home) -> str:
    return server_url() or f"sqlite:///{home.mlflow / 'mlflow.db'}"


def artifact_root(home: Home) -> str:
    return (home.mlflow / "artifacts").as_uri()


def ui_url() -> str:
    return server_url() or f"http://127.0.0.1:{os.environ.get(PORT_VARIABLE, 5000)}"


def connect(home: Home) -> "MlflowClient":
    """A client for the home's store, which also becomes the one that MLflow's own functions use."""
    import mlflow

    logging.getLogger("mlflow").setLevel(logging.ERROR)
    mlflow.config.set_registry_uri(tracking_uri(home))
    mlflow.set_tracking_uri(tracking_uri(home))
    if not server_url():
        with home.lock("mlflow"):
            _create(home)
            _follow_move(home)
    return mlflow.MlflowClient()


def _create(home: Home) -> None:
    """MLflow builds its database in many steps and cannot resume them, so it is built aside."""
    from mlflow.store.tracking.sqlalchemy_store import SqlAlchemyStore

    if not (home.mlflow / "mlflow.db").exists():
        with replacing(home.mlflow / "mlflow.db") as draft:
            SqlAlchemyStore(f"sqlite:///{draft}", artifact_root(home)).engine.dispose()


def _follow_move(home: Home) -> None:
    """MLflow stores absolute paths, which would tie a moved or copied home to its old place."""
    note, new = home.mlflow / "artifact-root.txt", artifact_root(home)
    old = note.read_text(encoding="utf-8") if note.exists() else ""
    if old == new:
        return
    if old:
        with closing(sqlite3.connect(home.mlflow / "mlflow.db")) as database, database:
            for table, column in ABSOLUTE_PATHS.items():
                database.execute(f"update {table} set {column} = replace({column}, ?, ?)", (f"{old}/", f"{new}/"))
    write_text(note, new)
