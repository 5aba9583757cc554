"""Serves the Dagster UI, with the daemon that runs the schedules, and the MLflow UI."""

import os
import signal
import socket
import subprocess
import sys
import time
from contextlib import ExitStack, suppress
from pathlib import Path

import dagster as dg

from horse_pipeline.errors import UserError
from horse_pipeline.home import HOME_VARIABLE, Home
from horse_pipeline.models import mlflow_store
from horse_pipeline.orchestration.instance import COMMAND_LINE, instance_of


def serve(home: Home, host: str, dagster_port: int, mlflow_port: int) -> None:
    """Runs until it is interrupted, or until one of the servers stops."""
    commands = {"Dagster": ["dagster", "dev", "-m", "horse_pipeline.definitions", "-h", host, "-p", str(dagster_port)]}
    ports = {"Dagster": dagster_port}
    if not mlflow_store.server_url():
        store = ["--backend-store-uri", mlflow_store.tracking_uri(home), "--no-serve-artifacts"]
        commands["MLflow"] = ["mlflow", "ui", *store, "--workers", "1", "--host", host, "--port", str(mlflow_port)]
        ports["MLflow"] = mlflow_port
    for name, port in ports.items():
        _require_free(host, port, f"--{name.lower()}-port")
    environment = os.environ | {
        HOME_VARIABLE: str(home.root),
        mlflow_store.PORT_VARIABLE: str(mlflow_port),
        "DAGSTER_HOME": str(home.dagster),
        "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false",
    }
    # A background job ignores SIGINT. Dagster would inherit that, and then ignore SIGTERM too.
    for stop in (signal.SIGINT, signal.SIGTERM):
        signal.signal(stop, signal.default_int_handler)
    with home.lock("ui"), suppress(KeyboardInterrupt), ExitStack() as running:
        _fail_abandoned_runs(home)
        mlflow_store.connect(home)
        servers = {name: _start(running, command, _log(home, name), environment) for name, command in commands.items()}
        starting = dict(ports)
        while not (stopped := [name for name, server in servers.items() if server.poll() is not None]):
            for name in [name for name, port in starting.items() if _is_listening(host, port)]:
                print(f"{name}: http://127.0.0.1:{starting.pop(name)}", flush=True)
                if not starting:
                    print("The schedules run while this does. Stop it with Ctrl-C.", flush=True)
            time.sleep(0.5)
        raise UserError(f"{stopped[0]} stopped. Its log is {_log(home, stopped[0])}.")


def _start(running: ExitStack, command: list[str], log: Path, environment: dict[str, str]) -> subprocess.Popen:
    with log.open("w") as output:
        server = subprocess.Popen(
            [sys.executable, "-m", *command],
            cwd=log.parent,
            env=environment,
            stdout=output,
            stderr=output,
            start_new_session=True,
        )
    running.callback(_stop, server)
    return server


def _stop(server: subprocess.Popen) -> None:
    """Each server has children of its own, so its whole group is told."""
    with suppress(ProcessLookupError, subprocess.TimeoutExpired):
        os.killpg(server.pid, signal.SIGTERM)
        server.wait(timeout=20)
    with suppress(ProcessLookupError):
        os.killpg(server.pid, signal.SIGKILL)


def _fail_abandoned_runs(home: Home) -> None:
    """Runs that a killed UI left in progress would hold their places in the queue for ever."""
    in_progress = [dg.DagsterRunStatus.STARTING, dg.DagsterRunStatus.STARTED, dg.DagsterRunStatus.CANCELING]
    with instance_of(home) as instance:
        for run in instance.get_runs(dg.RunsFilter(statuses=in_progress)):
            if not COMMAND_LINE.items() <= run.tags.items():
                instance.report_run_failed(run, "The UI that ran it was stopped.")


def _require_free(host: str, port: int, option: str) -> None:
    try:
        socket.create_server((host, port)).close()
    except OSError as error:
        raise UserError(f"Cannot listen on {host}:{port}: {error.strerror}. Choose another with {option}.") from error


def _is_listening(host: str, port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex((host, port)) == 0


def _log(home: Home, name: str) -> Path:
    return home.dagster / f"{name.lower()}.log"
