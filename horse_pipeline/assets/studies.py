"""The studies: an asset for each cell, partitioned by seed, and one for each report."""

import os
from collections.abc import Sequence
from typing import Any
from uuid import uuid4

import dagster as dg
from pydantic import Field

from horse_pipeline.assets.keeping import read_kept
from horse_pipeline.assets.running import COMMAND_LINE, QUIET, instance_of, run_job
from horse_pipeline.errors import UserError
from horse_pipeline.files import write_text
from horse_pipeline.home import Home
from horse_pipeline.models.mlflow_store import SERVER_VARIABLE, server_url
from horse_pipeline.progress import say
from horse_pipeline.studies.catalogue import STUDIES, study_named
from horse_pipeline.studies.cluster import scheduler_address
from horse_pipeline.studies.grid import Cell, Study
from horse_pipeline.studies.storage import keep
from horse_pipeline.warehouse.store import read_history


class SharedHome(dg.ConfigurableResource):
    """The home folder without its lock, so that cells can run side by side."""

    path: str = Field(default="", description="Empty for HORSE_PIPELINE_HOME, or else the default home.")
    mlflow: str = Field(default="", description=f"The tracking server, for a worker that has no {SERVER_VARIABLE}.")

    def get(self) -> Home:
        if self.mlflow:
            os.environ[SERVER_VARIABLE] = self.mlflow
        return Home.at(self.path)


def _cell_asset(study: Study, cell: Cell) -> dg.AssetsDefinition:
    @dg.asset(
        key=[study.identifier, cell.name],
        description=f"{cell.label}: one MLflow run for each seed, and its forecasts of the study's test races.",
        partitions_def=dg.StaticPartitionsDefinition([str(seed) for seed in range(cell.seeds)]),
        deps=["features"],
        group_name="studies",
        kinds={"pytorch", "mlflow"},
    )
    def trained_cell(context: dg.AssetExecutionContext, shared_home: SharedHome) -> dg.MaterializeResult:
        from horse_pipeline.studies.running import run_cell

        home, seed = shared_home.get(), int(context.partition_key)
        outcome = run_cell(home, read_kept(home, "features"), study, cell, seed)
        keep(home, study, cell, seed, outcome)
        facts = outcome.facts
        run = {"mlflow_run": dg.MetadataValue.url(facts["url"]), "best_epoch": facts["best_epoch"]} if facts else {}
        return dg.MaterializeResult(metadata={"dagster/row_count": outcome.runners.height, **run})

    return trained_cell


def _report_asset(study: Study) -> dg.AssetsDefinition:
    @dg.asset(
        key=[study.identifier, "report"],
        description=f"{study.title}: the page, from every cell and seed.",
        deps=[dg.AssetKey([study.identifier, cell.name]) for cell in study.cells],
        group_name="studies",
    )
    def report(shared_home: SharedHome) -> dg.MaterializeResult:
        from horse_pipeline.studies.results import Results

        home = shared_home.get()
        page = Results.read(home, study).page()
        path = write_text(home.reports / f"study-{study.name}.html", page.html)
        return dg.MaterializeResult(metadata={"report": dg.MetadataValue.path(path), "findings": page.findings})

    return report


study_assets = [
    asset
    for study in STUDIES.values()
    for asset in (*(_cell_asset(study, cell) for cell in study.cells), _report_asset(study))
]


def run_study(home: Home, name: str) -> None:
    """What `horse-pipeline study` does. Cells that have finished before are not trained again."""
    study, address = study_named(name), scheduler_address()
    settings = QUIET | {
        "resources": {"shared_home": {"config": {"path": str(home.root), "mlflow": server_url() or ""}}}
    }
    with home.lock("run"):
        read_history(home)
        run_job(home, "build_features")
        with instance_of(home) as instance:
            for seeds in sorted({cell.seeds for cell in study.cells}):
                for seed in range(seeds):
                    say(f"Seed {seed + 1} of {seeds}" + (f", on {address}" if address else ""))
                    _run_cells(instance, [name, seeds], str(seed), settings, address)
            job = _job([_report_asset(study)], f"{study.identifier}_report")
            (made,) = job.execute_in_process(settings, instance).get_asset_materialization_events()
    metadata = made.materialization.metadata
    print(f"{metadata['findings'].value}\nReport: {metadata['report'].value}")


def cells_job(study_name: str, seeds: int, suffix: str = "") -> dg.JobDefinition:
    """The cells that have this many seeds: a run takes one partition of them all. A `suffix` makes it a Dask job."""
    study = study_named(study_name)
    assets = [_cell_asset(study, cell) for cell in study.cells if cell.seeds == seeds]
    if not suffix:
        return _job(assets, f"{study.identifier}_cells")
    from dagster_dask import dask_executor

    return _job(assets, f"{study.identifier}_cells_{suffix}", dask_executor)


def _job(
    assets: Sequence[dg.AssetsDefinition], name: str, executor: dg.ExecutorDefinition = dg.in_process_executor
) -> dg.JobDefinition:
    job = dg.define_asset_job(name, assets, executor_def=executor)
    resources = {"shared_home": SharedHome.configure_at_launch()}
    return dg.Definitions(assets, jobs=[job], resources=resources).resolve_job_def(name)


def _run_cells(
    instance: dg.DagsterInstance, which: list[Any], seed: str, settings: dict[str, Any], address: str | None
) -> None:
    if not address:
        cells_job(*which).execute_in_process(settings, instance, seed, tags=COMMAND_LINE)
        return
    # Dask knows a task by its job and step alone, and would answer one run with the results of another.
    job = dg.build_reconstructable_job(__name__, cells_job.__name__, (*which, uuid4().hex[:8]))
    config = settings | {"execution": {"config": {"cluster": {"existing": {"address": address}}}}}
    with dg.execute_job(job, instance, run_config=config, tags=COMMAND_LINE | {"dagster/partition": seed}) as result:
        for failure in result.filter_events(lambda event: event.is_failure):
            raise UserError(f"{_cause(failure)}\nFinished cells are kept: run the study again to go on.")


def _cause(failure: dg.DagsterEvent) -> str:
    error = failure.event_specific_data.error
    while error and error.cause:
        error = error.cause
    return (
        f"{failure.step_key or 'The run'} failed on the cluster. {error.message.strip() if error else failure.message}"
    )
