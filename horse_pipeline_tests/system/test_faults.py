"""After each fault nothing stored is lost, and the next run needs no cleaning up."""

import os
import shutil
import subprocess
import sys
import threading
from contextlib import suppress
from datetime import timedelta

import duckdb
import pytest
from horse_pipeline.assets.running import instance_of

from horse_pipeline.home import Home
from horse_pipeline.models import live
from horse_pipeline.warehouse.store import data_version, read_table
from horse_pipeline_tests.crawling.support import days_of, opening, settled
from horse_pipeline_tests.processes import cli, finish, start, wait_until
from horse_pipeline_tests.system.conftest import ask, trainings

pytestmark = pytest.mark.slow

ANOTHER_RUN = ("run", "--model", "form", "--seed", 1)


def stored(home):
    return data_version(home), read_table(home, "predictions").to_dicts(), live.live_model(home, "form").version


def statuses(home):
    with instance_of(home) as instance:
        return [run.status.value for run in instance.get_runs()]


def test_a_kill_during_training(finished):
    before = stored(finished)
    run = start(finished, *ANOTHER_RUN)
    wait_until(lambda: trainings(finished)[0].info.status == "RUNNING")
    run.kill()
    finish(run, -9)
    assert stored(finished) == before
    cli(finished, *ANOTHER_RUN)
    assert stored(finished)[1] != before[1]
    assert [run.info.status for run in trainings(finished)[:2]] == ["FINISHED", "KILLED"]
    assert statuses(finished)[:2] == ["SUCCESS", "FAILURE"]


@pytest.fixture
def small_disk(tmp_path):
    disk = tmp_path / "disk"
    disk.mkdir()
    if subprocess.run(["mount", "-t", "tmpfs", "-o", "size=150m", "tmpfs", disk], capture_output=True).returncode:
        pytest.skip("needs the right to mount a small disk")
    yield disk
    subprocess.run(["umount", "--lazy", disk], check=True)


def test_a_full_disk(finished, small_disk):
    before = stored(finished)
    home, filler = Home.at(shutil.copytree(finished.root, small_disk / "home")), small_disk / "filler"
    for room in (0, 300_000, 3_000_000):
        filler.unlink(missing_ok=True)
        with suppress(OSError):
            filler.write_bytes(bytes(shutil.disk_usage(small_disk).free - room))
        output = cli(home, *ANOTHER_RUN, code=1)
        assert "space" in output.splitlines()[-1], output
        filler.unlink()
        assert stored(home) == before
    cli(home, *ANOTHER_RUN)
    assert stored(home)[1] != before[1]


def test_two_runs_at_once_train_each_model_once(imported):
    outputs = [finish(run) for run in [start(imported, "run", "--model", "form") for _ in range(2)]]
    assert sorted("Nothing has changed" in output for output in outputs) == [False, True]
    assert len(trainings(imported)) == 2


def test_a_command_waits_for_a_scheduled_run(home, serve):
    history = opening(3)
    first, second, third = days_of(history)
    site, may_answer = serve(history, second + timedelta(1)), threading.Event()
    cli(home, "crawl", "--from", first, "--site", site.url)
    site.today = settled(history)
    site.fail(f"{third:%Y/%m/%d}", lambda html: may_answer.wait(120) and html, times=1)
    job = ("-m", "dagster", "job", "execute", "-m", "horse_pipeline.definitions", "-j", "daily_refresh")
    scheduled = subprocess.Popen([sys.executable, *job], env=os.environ | {"DAGSTER_HOME": str(home.dagster)})
    wait_until(lambda: not site.rules[0].times)

    command = start(home, "crawl")
    assert "Waiting for another command" in command.stdout.readline()
    may_answer.set()
    assert scheduled.wait() == 0
    assert "Nothing changed" in finish(command)
    assert ask(home, "select count(distinct date) from runners where place = 1") == [(3,)]


def test_an_open_duckdb_client_blocks_no_run(finished):
    with duckdb.connect(finished.warehouse) as client:
        cli(finished, *ANOTHER_RUN)
        assert client.execute("select count(distinct model) from predictions").fetchone() == (2,)
    assert ask(finished, "select distinct model from predictions") == [("form",)]
