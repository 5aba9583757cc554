"""Where MLflow keeps runs and models: SQLite in the home, or a tracking server.

MLflow takes seconds to import, so only the functions that return its objects import it.
"""

import json
import logging
import os
import sqlite3
import tempfile
from collections.abc import Iterator
from contextlib import closing, contextmanager
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import quote, urlparse
from urllib.request import url2pathname

from horse_pipeline.errors import UserError
from horse_pipeline.files import replacing
from horse_pipeline.home import Home

if TYPE_CHECKING:
    from mlflow import MlflowClient
    from mlflow.entities import Run

EXPERIMENT = "horse-pipeline"
SERVER_VARIABLE = "HORSE_PIPELINE_MLFLOW"
PORT_VARIABLE = "HORSE_PIPELINE_MLFLOW_PORT"
ABSOLUTE_PATHS = {
    "experiments": "artifact_location",
    "runs": "artifact_uri",
    "logged_models": "artifact_location",
    "model_versions": "storage_location",
}
BUSY_TIMEOUT_S = 60
TRAINING_MENUS = "workflowType=machine_learning"
"""Without this in its address, the UI shows its menus for language models."""
VIEW = "results"
VIEW_METRICS = (
    *("test_r2", "r2_gain", "test_r2_low", "test_r2_high", "r2_gain_low", "r2_gain_high", "held_out_r2"),
    *("tuning_loss", "tuning_r2"),
)


def server_url() -> str | None:
    return os.environ.get(SERVER_VARIABLE) or None


def database_path(home: Home) -> Path:
    return home.mlflow / "mlflow.db"


def tracking_uri(home: Home) -> str:
    return server_url() or f"sqlite:///{database_path(home)}"


def artifact_root(home: Home) -> str:
    return (home.mlflow / "artifacts").as_uri()


def ui_url() -> str:
    return (server_url() or f"http://127.0.0.1:{os.environ.get(PORT_VARIABLE, 5000)}").rstrip("/")


def run_url(home: Home, run_id: str) -> str:
    return url_of(connect(home).get_run(run_id))


def url_of(run: "Run") -> str:
    return f"{ui_url()}/#/experiments/{run.info.experiment_id}/runs/{run.info.run_id}?{TRAINING_MENUS}"


def runs_page(home: Home, experiment: str = EXPERIMENT) -> str:
    """What to put after the UI's address, to open it on an experiment's runs with their figures."""
    return f"/#/experiments/{experiment_id(home, experiment)}/runs?{TRAINING_MENUS}&viewStateShareKey={VIEW}"


def connect(home: Home) -> "MlflowClient":
    """A client for the home's store, which also becomes the one that MLflow's own functions use."""
    import mlflow

    logging.getLogger("mlflow").setLevel(logging.ERROR)
    os.environ.setdefault("MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT", "true")
    mlflow.config.set_registry_uri(tracking_uri(home))
    mlflow.set_tracking_uri(tracking_uri(home))
    if not server_url():
        _create(home)
        with opened(home):
            _check_once(home, database_path(home).stat().st_ino)
    return mlflow.MlflowClient()


def experiment_id(home: Home, name: str = EXPERIMENT) -> str:
    """Of the experiment of that name, which is created if it is missing."""
    client, view_tag, view = connect(home), f"mlflow.sharedViewState.{VIEW}", _saved_view()
    with home.lock("mlflow"):
        found = client.get_experiment_by_name(name)
        if found and found.lifecycle_stage == "active":
            if found.tags.get(view_tag) != view:
                client.set_experiment_tag(found.experiment_id, view_tag, view)
            return found.experiment_id
        if found:  # A deleted experiment keeps its name. Restoring it would bring back the runs that the user deleted.
            client.restore_experiment(found.experiment_id)
            client.rename_experiment(found.experiment_id, f"{name} (deleted, {found.experiment_id})")
            client.delete_experiment(found.experiment_id)
        location = None if server_url() else f"{artifact_root(home)}/{quote(name)}"
        tags = {"mlflow.experimentKind": "custom_model_development", view_tag: view}
        return client.create_experiment(name, location, tags)


def _saved_view() -> str:
    """In the form in which MLflow's UI stores one. The UI's own default table shows no metric."""
    name, metrics = "attributes.`Run Name`", [f"metrics.`{metric}`" for metric in VIEW_METRICS]
    state = {
        "selectedColumns": metrics,
        "columnOrder": [name, "attributes.start_time", *metrics],
        "columnWidths": {name: 380},
    }
    return json.dumps({"name": "Results", "createdAt": 0, "state": json.dumps(state)})


@contextmanager
def opened(home: Home) -> Iterator[sqlite3.Connection]:
    """The home's existing MLflow database, with its paths pointing into this home."""
    with _reporting_damage(home), closing(sqlite3.connect(database_path(home), BUSY_TIMEOUT_S)) as database:
        _follow_move(home, database)
        yield database


@contextmanager
def artifacts_at(uri: str) -> Iterator[Path]:
    """A folder with the files of an artifact location: its own, or a temporary copy from the tracking server."""
    if not server_url():
        yield Path(url2pathname(urlparse(uri).path))
        return
    import mlflow

    with tempfile.TemporaryDirectory() as folder:
        is_there = mlflow.artifacts.list_artifacts(uri)  # a download cannot tell lost files from a lost connection
        yield Path(mlflow.artifacts.download_artifacts(uri, dst_path=folder) if is_there else folder)


def _create(home: Home) -> None:
    """MLflow builds its database in many steps and cannot resume them, so it is built aside."""
    from mlflow.store.tracking.sqlalchemy_store import SqlAlchemyStore

    with home.lock("mlflow"):
        if not database_path(home).exists():
            with replacing(database_path(home)) as draft:
                SqlAlchemyStore(f"sqlite:///{draft}", artifact_root(home)).engine.dispose()


def _follow_move(home: Home, database: sqlite3.Connection) -> None:
    """MLflow stores absolute paths, which would tie a moved or copied home to its old place.

    The built-in experiment 0, whose files are in `ROOT/0`, tells which root the database holds.
    """
    (location,) = database.execute("select artifact_location from experiments where experiment_id = 0").fetchone()
    old, new = location.removesuffix("0"), f"{artifact_root(home)}/"
    if old == new:
        return
    with database:
        database.execute("begin immediate")
        if database.execute("select 1 from experiments where artifact_location = ?", [location]).fetchone():
            for table, column in ABSOLUTE_PATHS.items():
                database.execute(f"update {table} set {column} = replace({column}, ?, ?)", (old, new))


@cache
def _check_once(home: Home, file_id: int) -> None:
    """Read every page, so that damage is reported here and not as a traceback from deep inside MLflow."""
    with opened(home) as database:
        if (verdict := database.execute("pragma quick_check(1)").fetchone()[0]) != "ok":
            raise sqlite3.DatabaseError(verdict.splitlines()[-1])


@contextmanager
def _reporting_damage(home: Home) -> Iterator[None]:
    try:
        yield
    except sqlite3.DatabaseError as error:
        path = database_path(home)
        if isinstance(error, sqlite3.OperationalError) and "no such table" not in str(error):
            raise UserError(f"Cannot use MLflow's database {path}: {error}.") from error
        raise UserError(
            f"MLflow's database {path} is damaged ({error}). Stop `horse-pipeline ui` if it is running. Then restore "
            "the file from a backup, or rename it and use `horse-pipeline run`, which trains the models again. The "
            "file holds only the record of trainings: your history, forecasts and bets are not in it."
        ) from error
