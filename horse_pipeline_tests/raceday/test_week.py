"""A week on the replica site, through the jobs that the schedules run."""

from datetime import timedelta

import numpy as np
import polars as pl
import pytest

from horse_pipeline.assets.commands import run_crawl
from horse_pipeline.assets.registry import run_job
from horse_pipeline.orchestration.outputs import read_output
from horse_pipeline.raceday.predict import predict
from horse_pipeline.raceday.record import read_record
from horse_pipeline.sources.simulator import simulate
from horse_pipeline.warehouse.schema import RUNNER_KEY
from horse_pipeline.warehouse.store import add_history, read_table
from horse_pipeline_tests.files import write_odds
from horse_pipeline_tests.raceday.support import before, moment
from horse_pipeline_tests.reports.pages import words

STRATEGIES = [{"rule": "kelly"}, {"pool": "trio", "rule": "value", "thresholds": [0.1, 0.3]}]
BACKTEST = {"ops": {"strategy_backtest": {"config": {"flat_hkd": 20, "strategies": STRATEGIES}}}}


@pytest.mark.slow
def test_card_forecast_results_refresh_and_track_record(home, serve, clock, tmp_path):
    history = simulate(1, 60, 3, seed=2)
    *_, eve, day, next_day = history.races["date"].unique().sort()
    add_history(home, before(day, history), "simulated")
    site = serve(history, day)

    # The card comes out. With no model yet, the daily job does nothing and does not fail.
    clock.time = moment(day, 6)
    run_crawl(home, site=site.url)
    run_job(home, "daily_refresh")
    assert read_record(home)[0].is_empty()

    # The weekly job trains, backtests and forecasts; the daily one then has nothing to add.
    run_job(home, "weekly_refresh", BACKTEST)
    assert read_table(home, "strategy_backtest")["strategy"].to_list() == ["kelly", "value (0.1, 0.3)"] * 2
    first = read_record(home)[0]
    assert first.filter(date=day)["horse_id"].to_list() != []
    assert first["model", "trained_through"].unique().rows() == [("form", eve)]
    run_job(home, "daily_refresh")
    assert read_record(home)[0].equals(first)

    # The user prices it with odds and asks for stakes. The daily job leaves that page alone.
    odds = write_odds(history, day, tmp_path / "odds.csv")
    pl.read_csv(odds).with_columns(pl.col("odds") * 1.4).write_csv(odds)
    meeting = predict(home, odds=odds, stake="flat")
    assert meeting.bets.height
    run_job(home, "daily_refresh")
    assert "not advice" in words(meeting.page.read_text())
    made = read_record(home)[0]

    # The results arrive, with the next card, and the refresh retrains on them.
    site.today = next_day
    clock.time = moment(next_day, 6) - timedelta(minutes=1)
    run_job(home, "weekly_refresh", BACKTEST)
    forecasts = read_record(home)[0]
    assert forecasts.head(made.height).equals(made)
    assert forecasts.filter(date=next_day)["trained_through"][-1] == day
    assert read_table(home, "strategy_backtest")["tried"][0] == read_table(home, "strategy_trials").height

    blend = read_output(home, "track_record").filter(model="blend").row(0, named=True)
    run = meeting.runners.filter(model="blend").drop("place").join(history.runners[*RUNNER_KEY, "place"], on=RUNNER_KEY)
    losses = -np.log(run.filter(place=1)["win_probability"]).sum(), np.log(run["race_no"].unique_counts()).sum()
    paid = meeting.bets.join(history.dividends, on=["date", "race_no", "pool", "combination"])["dividend_hkd"].sum()
    assert (blend["is_in_time"], blend["races"], blend["bets"]) == (True, 3, meeting.bets.height)
    assert blend["r2"] == pytest.approx(1 - losses[0] / losses[1])
    assert blend["profit_hkd"] == pytest.approx(paid - 10 * meeting.bets.height)
    assert "Races scored 3 Awaiting a result 3" in words((home.reports / "track-record.html").read_text())
