"""A schedule fired by the clock: Dagster's own daemon, against the replica."""

import os
import subprocess
import sys
from datetime import timedelta

import dagster as dg
import pytest

from horse_pipeline.assets.commands import run_crawl
from horse_pipeline.orchestration.instance import ENDED, instance_of
from horse_pipeline_tests.conftest import REPOSITORY
from horse_pipeline_tests.crawling.support import days_of, opening, settled
from horse_pipeline_tests.processes import stop_family, wait_until
from horse_pipeline_tests.system.conftest import ask

pytestmark = pytest.mark.slow


def test_the_daemon_starts_a_refresh_when_its_minute_comes(home, serve):
    history = opening(2)
    first, _ = days_of(history)
    site = serve(history, first + timedelta(1))
    run_crawl(home, first, site=site.url)
    site.today = settled(history)
    assert ask(home, "select count(distinct date) from runners where place = 1") == [(1,)]

    command = [sys.executable, "-m", "horse_pipeline.orchestration.daemon", "run", "-m", f"{__package__}.every_minute"]
    # gRPC would take the replica for its proxy too.
    environment = os.environ | {"DAGSTER_HOME": str(home.dagster), "no_grpc_proxy": "localhost,127.0.0.1"}
    daemon = subprocess.Popen(command, cwd=REPOSITORY, env=environment)
    try:
        with instance_of(home) as instance:
            scheduled = dg.RunsFilter(tags={"dagster/schedule_name": "daily_refresh_schedule"}, statuses=ENDED)
            *_, run = wait_until(lambda: instance.get_runs(scheduled), 600, pause=1)
    finally:
        stop_family(daemon)
    assert run.is_success
    assert ask(home, "select count(distinct date) from runners where place = 1") == [(2,)]
