import numpy as np
import polars as pl
import pytest

from horse_pipeline.betting.drift import GATE_DRIFT, Drift, blur, fit_drift
from horse_pipeline.warehouse.schema import RACE_KEY
from horse_pipeline_tests.benchmarks.drift import read_early_odds


def test_the_fit_recovers_the_drift_that_blurred_the_odds(simulated):
    fitted = fit_drift(blur(simulated.fields(), drift=Drift(0.8, 0.3)).rename({"early_odds": "gate_odds"}))
    assert (fitted.slope, fitted.noise_sd) == pytest.approx((0.8, 0.3), abs=0.02)


def test_blurring_keeps_the_takeout_and_gives_a_race_the_same_draw_in_any_company(simulated):
    blurred = blur(simulated.fields())
    books = blurred.group_by(RACE_KEY).agg(pl.col("win_odds", "early_odds").pow(-1).sum())
    assert np.median(abs(books["win_odds"] - books["early_odds"])) < 1e-9
    alone = blur(simulated.fields().filter(race_no=3).reverse()).reverse()
    assert np.allclose(alone["early_odds"], blurred.filter(race_no=3)["early_odds"])


def test_the_shipped_drift_is_what_the_real_gate_odds_give(shared):
    fitted = fit_drift(read_early_odds(shared / "data/hkjc"))
    assert (fitted.slope, fitted.noise_sd) == pytest.approx((GATE_DRIFT.slope, GATE_DRIFT.noise_sd), abs=0.001)
