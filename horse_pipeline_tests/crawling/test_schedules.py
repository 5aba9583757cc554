"""The schedules, and their jobs run as the daemon runs them, against the replica."""

from datetime import timedelta

import dagster as dg
import polars as pl
import pytest

from horse_pipeline.assets.commands import run_crawl
from horse_pipeline.definitions import defs
from horse_pipeline.orchestration.instance import instance_of
from horse_pipeline.sources.archive.health import crawl_health
from horse_pipeline.warehouse.schema import HAS_RUN
from horse_pipeline.warehouse.store import add_history, data_version, read_history, read_table
from horse_pipeline_tests.crawling.support import WEEK, assert_same, days_of, season
from scrapy_project.state import CrawlState, chosen_site

JOBS = ["weekly_refresh", "daily_refresh"]


def tick(job):
    context = dg.build_schedule_context(repository_def=defs.get_repository_def())
    return defs.resolve_schedule_def(f"{job}_schedule").evaluate_tick(context)


def run_scheduled(home, site, job):
    """Returns the run's status as the UI would show it, the assets that it built, and the checks that failed."""
    assert chosen_site(home, None) == site.url
    (request,) = tick(job).run_requests
    with instance_of(home) as instance:
        result = defs.resolve_job_def(job).execute_in_process(request.run_config, instance, raise_on_error=False)
        built = {event.asset_key.to_user_string() for event in result.get_asset_materialization_events()}
        failed = {check.check_name for check in result.get_asset_check_evaluations() if not check.passed}
        return instance.get_run_by_id(result.run_id).status, built, failed


def champions(home):
    from horse_pipeline.models.live import current

    return {name: current(home, name).predictor.trained_through for name in ("form", "blend")}


@pytest.mark.parametrize(("job", "weekdays"), [("weekly_refresh", "1"), ("daily_refresh", "*")])
def test_a_schedule_is_on_by_default_in_hong_kong_time(job, weekdays):
    schedule = defs.resolve_schedule_def(f"{job}_schedule")
    assert schedule.default_status == dg.DefaultScheduleStatus.RUNNING
    assert (schedule.job_name, schedule.execution_timezone) == (job, "Asia/Hong_Kong")
    assert schedule.cron_schedule.split()[2:] == ["*", "*", weekdays]


@pytest.mark.parametrize("job", JOBS)
def test_it_skips_with_a_reason_until_the_home_has_been_crawled(home, job):
    add_history(home, season(), "simulated")
    skipped = tick(job)
    assert not skipped.run_requests and f"{home.root} has never been crawled" in skipped.skip_message
    CrawlState("http://127.0.0.1", "simulated", days_of(season())[-1]).save(home)
    assert len(tick(job).run_requests) == 1


@pytest.mark.slow
def test_refreshes_catch_up_retrain_and_survive_a_failure(home, serve, subtests):
    history = season()
    days = days_of(history)
    add_history(home, history.where(pl.col("date") < days[54]), "simulated")
    site = serve(history, days[54])
    run_crawl(home, site=site.url)

    def assert_up_to_date():
        past = pl.col("date") < site.today
        assert_same(read_history(home).where(past), history.where(past), ["races", "runners", "dividends"])
        known = history.as_of(site.today)
        assert_same(read_history(home).where(past), known, ["trials", "incidents", "comments"])

    with subtests.test("the weekly refresh catches up three missed weeks, retrains and renews the report"):
        site.today = days[60]
        assert site.today - days[54] >= 3 * WEEK
        status, built, _ = run_scheduled(home, site, "weekly_refresh")
        assert status == dg.DagsterRunStatus.SUCCESS and {"trained_models", "backtest_report", "forecast"} <= built
        assert_up_to_date()
        assert champions(home) == {"form": days[59], "blend": days[59]}
        assert read_table(home, "predictions")["date"].max() == days[59]
        assert days[60] in read_table(home, "forecasts")["date"]

    report = home.reports / "backtest.html"
    version, page = data_version(home), report.read_bytes()
    models, forecasts = champions(home), read_table(home, "forecasts")
    site.today = days[61] + timedelta(days=1)

    with subtests.test("a refresh that is refused shows as failed, and leaves the history, models and report"):
        site.fail("", 403)
        assert run_scheduled(home, site, "weekly_refresh")[:2] == (dg.DagsterRunStatus.FAILURE, set())
        assert data_version(home) == version and report.read_bytes() == page and champions(home) == models
        assert "Crawls are failing" in crawl_health(home).warning

    with subtests.test("an odd meeting fails a check, and the refresh still prices the next card"):
        site.rules.clear()
        site.today = days[62]
        site.fail(f"{days[61]:%Y/%m/%d}", lambda html: html.replace("Finish Time", "Clock"))
        status, _, failed_checks = run_scheduled(home, site, "daily_refresh")
        assert status == dg.DagsterRunStatus.SUCCESS and "pages_are_sound" in failed_checks
        assert days[62] in read_table(home, "forecasts")["date"]
        assert f"result/{days[61]}" in crawl_health(home).warning

    with subtests.test("the daily refresh fetches results and cards without retraining or rewriting a forecast"):
        site.rules.clear()
        status, built, failed_checks = run_scheduled(home, site, "daily_refresh")
        assert "pages_are_sound" not in failed_checks and crawl_health(home).warning is None
        assert status == dg.DagsterRunStatus.SUCCESS and not {"trained_models", "live_models"} & built
        assert_up_to_date()
        assert champions(home) == models
        assert days[62] in read_history(home).fields().filter(~HAS_RUN)["date"]
        assert read_table(home, "forecasts").filter(date=days[60]).equals(forecasts.filter(date=days[60]))
        assert days[62] in read_table(home, "forecasts")["date"]
