"""A backtest's parent run in MLflow: one model over one test period, with each season's training under it."""

from collections.abc import Mapping
from datetime import date
from pathlib import Path

import polars as pl

from horse_pipeline.home import Home
from horse_pipeline.models import mlflow_store, tracking
from horse_pipeline.models.architecture import Architecture
from horse_pipeline.versions import fingerprint


def open_backtest(home: Home, architecture: Architecture, first: date, last: date, seed: int, key: str) -> str:
    """The id of the parent run. `key` must change when any race that is trained or tested on does."""
    client, experiment_id = mlflow_store.connect(home), mlflow_store.experiment_id(home)
    tags = {"kind": "backtest", "backtest": fingerprint(tracking.settings_key(architecture), first, last, seed, key)}
    if found := tracking.runs_with(home, experiment_id, tags):
        if found[0].info.status != "FINISHED":
            client.update_run(found[0].info.run_id, "RUNNING")
        return found[0].info.run_id
    name = f"{architecture.label}{f', seed {seed}' if seed else ''}, {first} to {last}"
    run = client.create_run(experiment_id, tags=tags, run_name=name)
    period = {"test_from": first, "test_to": last, "data_version": key}
    tracking.log(home, run, params=tracking.params_of(architecture, seed) | period)
    return run.info.run_id


def log_backtest(home: Home, run_id: str, runners: pl.DataFrame, extra: Mapping[str, float] | None = None) -> None:
    """Log the pooled figures and `extra` with the parent, and each season's with its child. None is ever replaced.

    `runners` is the model's predictions for the whole period, with `horse_no`, `place` and `win_odds`.
    """
    if not tracking.is_active(home, run_id):
        return
    for (model_version,), season in runners.group_by("model_version"):
        if child := tracking.child_run(home, run_id, str(model_version)):
            tracking.log_test(home, child, season)
    client = mlflow_store.connect(home)
    run = client.get_run(run_id)
    tracking.log_test(home, run, runners)
    tracking.log(home, run, extra)
    if run.info.status != "FINISHED":
        client.set_terminated(run_id)


def attach_report(home: Home, run_id: str, page: Path) -> None:
    """Keep a copy of the page with the run, unless it has one of that name."""
    if not tracking.is_active(home, run_id):
        return
    client = mlflow_store.connect(home)
    if page.name not in [each.path for each in client.list_artifacts(run_id)]:
        client.log_artifact(run_id, str(page))
