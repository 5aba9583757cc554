"""Runs a job in this process, recorded in the home's Dagster instance so that it shows in the UI."""

import logging
import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from importlib.resources import files
from typing import Any

import dagster as dg

from horse_pipeline.errors import UserError
from horse_pipeline.files import write_text
from horse_pipeline.home import Home

COMMAND_LINE = {"door": "command line"}
QUIET = {"loggers": {"console": {"config": {"log_level": "CRITICAL"}}}}
NEARLY_FULL_BYTES = 200_000_000


def instance_of(home: Home) -> dg.DagsterInstance:
    settings = home.dagster / "dagster.yaml"
    if not settings.exists():
        write_text(settings, files("horse_pipeline.assets").joinpath("dagster.yaml").read_text(encoding="utf-8"))
    logging.getLogger("alembic").setLevel(logging.ERROR)
    return dg.DagsterInstance.from_config(str(home.dagster))


def run_job(home: Home, name: str, config: Mapping[str, Any] | None = None) -> dg.ExecuteInProcessResult:
    """`config` is what the launchpad would take. A failure is raised."""
    from horse_pipeline.definitions import defs

    run_config = dict(config or {}) | QUIET
    run_config["resources"] = {**run_config.get("resources", {}), "home": {"config": {"path": str(home.root)}}}
    with _blaming_a_full_disk(home), home.lock("run"), instance_of(home) as instance:
        # Only the holder of the lock can be running, so any other was killed.
        for run in instance.get_runs(dg.RunsFilter(statuses=[dg.DagsterRunStatus.STARTED], tags=COMMAND_LINE)):
            instance.report_run_failed(run, "Its process was killed.")
        for draft in home.work.glob(".*.draft"):
            draft.unlink(missing_ok=True)
        try:
            return defs.resolve_job_def(name).execute_in_process(run_config, instance, tags=COMMAND_LINE)
        except dg.DagsterExecutionInterruptedError:
            raise KeyboardInterrupt from None


@contextmanager
def _blaming_a_full_disk(home: Home) -> Iterator[None]:
    """SQLite, Polars and MLflow each have an error of their own for it."""
    try:
        yield
    except Exception as error:
        if not home.root.is_dir() or shutil.disk_usage(home.root).free > NEARLY_FULL_BYTES:
            raise
        raise UserError(
            f"The disk that holds {home.root} is full or nearly so. Nothing stored was lost: free some space and try "
            f"again. The run stopped with: {str(error).partition(chr(10))[0]}"
        ) from error
