"""Runs a job in this process, recorded in the home's Dagster instance so that it shows in the UI."""

import logging
from collections.abc import Mapping
from importlib.resources import files
from typing import Any

import dagster as dg

from horse_pipeline.files import write_text
from horse_pipeline.home import Home

COMMAND_LINE = {"door": "command line"}


def instance_of(home: Home) -> dg.DagsterInstance:
    settings = home.dagster / "dagster.yaml"
    if not settings.exists():
        write_text(settings, files("horse_pipeline.assets").joinpath("dagster.yaml").read_text(encoding="utf-8"))
    logging.getLogger("alembic").setLevel(logging.ERROR)
    return dg.DagsterInstance.from_config(str(home.dagster))


def run_job(home: Home, name: str, config: Mapping[str, Any] | None = None) -> dg.ExecuteInProcessResult:
    """`config` is what the launchpad would take. A failure is raised."""
    from horse_pipeline.definitions import defs

    run_config = dict(config or {}) | {"loggers": {"console": {"config": {"log_level": "CRITICAL"}}}}
    run_config["resources"] = {**run_config.get("resources", {}), "home": {"config": {"path": str(home.root)}}}
    with home.lock("run"), instance_of(home) as instance:
        # Only the holder of the lock can be running, so any other was killed.
        for run in instance.get_runs(dg.RunsFilter(statuses=[dg.DagsterRunStatus.STARTED], tags=COMMAND_LINE)):
            instance.report_run_failed(run, "Its process was killed.")
        return defs.resolve_job_def(name).execute_in_process(run_config, instance, tags=COMMAND_LINE)
