import shutil

import duckdb
import pytest

from horse_pipeline.home import Home
from horse_pipeline.models import mlflow_store
from horse_pipeline.sources.simulator import simulate
from horse_pipeline.warehouse.store import add_history
from horse_pipeline_tests.processes import cli

DEMO_SIZE = (2, 30)
"""Seasons and meetings: just enough races for a champion."""
SMALL_DEMO = ("demo", "--seasons", DEMO_SIZE[0], "--meetings", DEMO_SIZE[1])


def ask(home, sql):
    with duckdb.connect(home.warehouse, read_only=True) as database:
        return database.execute(sql).fetchall()


def mlflow_runs(home):
    """Newest first."""
    return mlflow_store.connect(home).search_runs([mlflow_store.experiment_id(home)])


def trainings(home):
    return [run for run in mlflow_runs(home) if "fingerprint" in run.data.tags]


@pytest.fixture(scope="session")
def demo(tmp_path_factory):
    """A home in which a small demo has run, and what it printed. Tests that change it take `finished`."""
    home = Home.at(tmp_path_factory.mktemp("demo") / "a home [1]")
    return home, cli(home, *SMALL_DEMO)


@pytest.fixture
def finished(demo, home):
    shutil.copytree(demo[0].root, home.root)
    return home


@pytest.fixture
def imported(home):
    add_history(home, simulate(2, 16), "simulated")
    return home
