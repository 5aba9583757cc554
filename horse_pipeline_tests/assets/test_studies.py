"""`study` as users run it: in one process, and on a Dask cluster."""

import shutil
from concurrent.futures import ThreadPoolExecutor

import dagster as dg
import dask
import pytest
from distributed import Client
from horse_pipeline.assets.running import instance_of
from horse_pipeline.studies.cluster import DASK_VARIABLE
from horse_pipeline.studies.storage import outcome_of
from mlflow import MlflowClient
from polars.testing import assert_frame_equal

from horse_pipeline.assets.studies import run_study
from horse_pipeline.errors import UserError
from horse_pipeline.home import Home
from horse_pipeline.models.mlflow_store import SERVER_VARIABLE, connect
from horse_pipeline.sources.simulator import simulate
from horse_pipeline.studies.catalogue import STUDIES
from horse_pipeline.warehouse.store import add_history
from horse_pipeline_tests.studies.cluster import LOOPBACK, Cluster, free_port, wait_until
from horse_pipeline_tests.studies.tiny import TINY_ABLATION as TINY

EVERY_RUN = sorted((cell.name, str(seed)) for cell, seed in TINY.runs)


@pytest.fixture(scope="module")
def local(tmp_path_factory):
    """A home in which the tiny study has run."""
    home = Home.at(tmp_path_factory.mktemp("local"))
    add_history(home, simulate(2, 14, seed=3), "simulated")
    with pytest.MonkeyPatch.context() as patch:
        patch.setitem(STUDIES, TINY.name, TINY)
        run_study(home, TINY.name)
    return home


@pytest.fixture
def copied(local, home, monkeypatch):
    monkeypatch.setitem(STUDIES, TINY.name, TINY)
    shutil.copytree(local.root, home.root)
    return home


@pytest.fixture
def cluster(tmp_path, monkeypatch):
    cluster = Cluster(tmp_path)
    monkeypatch.setenv(DASK_VARIABLE, cluster.scheduler)
    monkeypatch.setenv(SERVER_VARIABLE, cluster.mlflow)
    try:
        cluster.start()
        yield cluster
    finally:
        cluster.close()


def runs(client, status="FINISHED"):
    experiment = client.get_experiment_by_name(f"study {TINY.name}")
    return client.search_runs([experiment.experiment_id], f"status = '{status}'") if experiment else []


def cells_of(runs):
    return sorted((run.data.params["cell"], run.data.params["seed"]) for run in runs)


def test_every_cell_is_an_asset_with_a_partition_for_each_seed():
    from horse_pipeline.definitions import defs

    graph = defs.resolve_asset_graph()
    for study in STUDIES.values():
        nodes = [graph.get(key) for key in graph.get(dg.AssetKey([study.identifier, "report"])).parent_keys]
        assert sum(len(node.partitions_def.get_partition_keys()) for node in nodes) == len(study.runs)


@pytest.mark.slow
def test_a_study_goes_on_from_where_it_stopped(copied, capsys):
    client, page = connect(copied), copied.reports / "study-tiny.html"
    before, html = runs(client), page.read_text()
    assert cells_of(before) == EVERY_RUN and all("test_r2" in run.data.metrics for run in before)
    client.set_terminated(before[0].info.run_id, "KILLED")
    page.unlink()
    run_study(copied, TINY.name)
    kept = {run.info.run_id for run in runs(client)} & {run.info.run_id for run in before}
    assert cells_of(runs(client)) == EVERY_RUN and len(kept) == len(before) - 1
    assert page.read_text() == html and f"Report: {page}" in capsys.readouterr().out


@pytest.mark.slow
def test_one_partition_can_be_launched_as_the_ui_would(copied):
    from horse_pipeline.definitions import defs

    key, study = dg.AssetKey(["ablation", "whole"]), STUDIES["ablation"]
    defs.resolve_implicit_global_asset_job_def().execute_in_process(asset_selection=[key], partition_key="2")
    assert outcome_of(copied, study, study.cells[0], 2).runners["win_probability"].is_between(0, 1).all()


@pytest.mark.slow
def test_a_cluster_gives_the_same_results_and_a_killed_worker_loses_no_finished_cell(local, copied, cluster):
    for folder in (copied.work / "studies", copied.dagster, copied.reports):
        shutil.rmtree(folder)
    server = MlflowClient(cluster.mlflow)
    with Client(cluster.scheduler, set_as_default=False) as scheduler:
        threaded = cluster.add_worker(threads=2)
        scheduler.wait_for_workers(1)
        with pytest.raises(UserError, match="--nthreads 1"):
            run_study(copied, TINY.name)
        cluster.kill(threaded)
        victim, _ = cluster.add_worker(), cluster.add_worker()
        wait_until(lambda: list(scheduler.nthreads().values()) == [1, 1])

    def kill_when_both_are_training():
        wait_until(lambda: len(runs(server)) >= 2 and len(runs(server, "RUNNING")) == 2)
        cluster.kill(victim)
        return {run.info.run_id for run in runs(server)}

    with ThreadPoolExecutor() as pool:
        killing = pool.submit(kill_when_both_are_training)
        run_study(copied, TINY.name)
    assert killing.result() < {run.info.run_id for run in runs(server)}
    assert cells_of(runs(server)) == EVERY_RUN
    for cell, seed in TINY.runs:
        here, there = (outcome_of(home, TINY, cell, seed) for home in (local, copied))
        assert_frame_equal(here.runners, there.runners, check_exact=True)
        assert there.facts["url"].startswith(cluster.mlflow)
    with instance_of(copied) as instance:
        assert instance.get_materialized_partitions(dg.AssetKey(["tiny", "whole"])) == {"0", "1"}

    (copied.work / "studies").rename(copied.work / "aside")
    (copied.work / "studies").touch()
    with pytest.raises(UserError, match=r"(?s)failed on the cluster.*Not a directory.*run the study again"):
        run_study(copied, TINY.name)


def test_a_cluster_that_cannot_be_used_is_refused_before_any_work(home, monkeypatch):
    monkeypatch.setenv(DASK_VARIABLE, f"tcp://{LOOPBACK}:{free_port()}")
    with pytest.raises(UserError, match=f"set {SERVER_VARIABLE}"):
        run_study(home, "ablation")
    monkeypatch.setenv(SERVER_VARIABLE, f"http://{LOOPBACK}:{free_port()}")
    with (
        dask.config.set({"distributed.comm.timeouts.connect": "1s"}),
        pytest.raises(UserError, match="No Dask scheduler"),
    ):
        run_study(home, "ablation")
    assert not home.root.exists()


def test_an_empty_home_says_what_to_do(home):
    with pytest.raises(UserError, match="horse-pipeline import"):
        run_study(home, "ablation")
