"""A home that a released commit has filled opens whole with today's code, and its work goes on."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import polars as pl
import pytest
from polars.testing import assert_frame_equal

from horse_pipeline.home import Home
from horse_pipeline.models import mlflow_store
from horse_pipeline.warehouse.history import History
from horse_pipeline.warehouse.store import read_history, read_table
from horse_pipeline_tests.conftest import REPOSITORY
from horse_pipeline_tests.processes import cli
from horse_pipeline_tests.releases import code_of
from horse_pipeline_tests.system.conftest import ask

pytestmark = pytest.mark.slow

RELEASES = {"format_1": "8730619"}
"""The script that fills a home, and the commit that it runs on."""


@pytest.fixture(scope="module", params=RELEASES)
def released(request, tmp_path_factory):
    """A folder with the release's `code`, the `home` that it filled, and the simulated `history`."""
    folder = tmp_path_factory.mktemp(request.param)
    if not (REPOSITORY / ".git").exists():
        pytest.skip("needs the project's git history")
    code_of(RELEASES[request.param], folder)
    (folder / "history").mkdir()
    script = Path(__file__).with_name(f"{request.param}.py")
    environment = os.environ | {"PYTHONPATH": str(folder / "code")}
    subprocess.run(
        [sys.executable, script, folder / "home", folder / "history"], cwd=folder / "code", env=environment, check=True
    )
    return folder


@pytest.fixture
def opened(released, home):
    shutil.copytree(released / "home", home.root)
    return home


def stored_by_release(released):
    tables = released / "home" / "tables"
    files = json.loads((tables / "manifest.json").read_text())["files"]
    return {name: pl.read_parquet(tables / file) for name, file in files.items()}


def files_under(folder):
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def champion(home, name):
    return mlflow_store.connect(home).get_model_version_by_alias(name, "champion").run_id


def test_every_row_is_there_and_published(released, opened):
    stored = stored_by_release(released)
    assert {"runners", "weather", "predictions", "forecasts", "forecast_bets", "strategy_trials"} <= set(stored)
    read_history(opened)
    for name, rows in stored.items():
        assert rows.height
        assert_frame_equal(read_table(opened, name).select(rows.columns), rows)
        assert ask(opened, f"select count(*) from {name}") == [(rows.height,)]


def test_predict_crawl_run_and_record_go_on(released, opened, serve):
    stored, old = stored_by_release(released), Home.at(released / "home")
    models = {name: champion(opened, name) for name in ("form", "blend")}
    history = History.of(**{path.stem: pl.read_parquet(path) for path in released.glob("history/*.parquet")})
    *_, day, next_day = history.races["date"].unique().sort()

    cli(opened, "predict", "--odds", released / "history" / "odds.csv")
    new_forecasts = read_table(opened, "forecasts").slice(stored["forecasts"].height)
    assert set(new_forecasts["model"]) == {"form", "blend"}
    assert not set(new_forecasts["model_version"]) & set(models.values()), "a model of other features was served"

    cli(opened, "crawl", "--site", serve(history, next_day).url)
    runners = read_history(opened).runners
    assert runners.filter(date=day, place=1).height >= 3
    assert runners.filter(date=next_day).height
    assert runners.filter(body_weight_lb=999).height == stored["runners"].filter(body_weight_lb=999).height > 0

    cli(opened, "run")
    assert read_table(opened, "predictions")["date"].max() == day
    cli(opened, "record")

    for name in ("forecasts", "forecast_bets", "strategy_trials"):
        assert_frame_equal(
            read_table(opened, name).select(stored[name].columns).head(stored[name].height), stored[name]
        )
    assert files_under(old.mlflow / "artifacts").items() <= files_under(opened.mlflow / "artifacts").items()
    assert [mlflow_store.connect(opened).get_run(run).info.lifecycle_stage for run in models.values()] == ["active"] * 2
    assert {path for path in files_under(old.pages) if len(path.parts) > 1} <= set(files_under(opened.pages))
