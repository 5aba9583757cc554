import numpy as np
import polars as pl
import pytest

from horse_pipeline.betting.drift import Drift, blur, fit_drift
from horse_pipeline.warehouse.schema import RACE_KEY
from horse_pipeline_tests.betting.races import predictions_of


def test_the_fit_recovers_the_drift_that_blurred_the_odds(simulated):
    form = predictions_of(simulated, noise=0.4)
    form = form.with_columns(forecast_odds=1 / predictions_of(simulated, noise=0.4, seed=1)["win_probability"])
    drawn = blur(simulated.fields(), drift=Drift((0.8, -0.3, 0.4), 0.3), form=form)
    fitted = fit_drift(drawn.rename({"early_odds": "gate_odds"}), form)
    assert (*fitted.weights, fitted.noise_sd) == pytest.approx((0.8, -0.3, 0.4, 0.3), abs=0.03)


def test_blurring_keeps_the_takeout_and_gives_a_race_the_same_draw_in_any_company(simulated):
    blurred = blur(simulated.fields())
    books = blurred.group_by(RACE_KEY).agg(pl.col("win_odds", "early_odds").pow(-1).sum())
    assert np.median(abs(books["win_odds"] - books["early_odds"])) < 1e-9
    alone = blur(simulated.fields().filter(race_no=3).reverse()).reverse()
    assert np.allclose(alone["early_odds"], blurred.filter(race_no=3)["early_odds"])
