from datetime import date

import numpy as np
import polars as pl
import pytest
from scipy.optimize import minimize_scalar
from scipy.special import log_softmax

from horse_pipeline.errors import UserError
from horse_pipeline.ratings import elo_mmr
from horse_pipeline.ratings.fit import Choices
from horse_pipeline.ratings.systems import SYSTEMS, rate
from horse_pipeline.ratings.tuning import TUNED_THROUGH, Space, tune
from horse_pipeline_tests.ratings.races import fields_of

EVERY_RACE = pl.lit(True)


def test_the_loss_is_that_of_the_best_scaled_softmax():
    rng = np.random.default_rng(0)
    score = rng.normal(size=(200, 5))
    order = (-(0.7 * score + rng.gumbel(size=score.shape))).argsort(1).argsort(1) + 1
    fields = fields_of(*((day, dict(zip("ABCDE", places, strict=True))) for day, places in enumerate(order.tolist())))
    best = minimize_scalar(lambda scale: -log_softmax(scale * score, axis=1)[order == 1].sum())
    winners = Choices.place(fields, EVERY_RACE, 1)
    assert winners.loss(1500 + 100 * score.ravel()) == pytest.approx(best.fun)
    assert winners.r2(score.ravel()) == pytest.approx(1 - best.fun / (200 * np.log(5)))


def test_a_dead_heat_shares_its_place_and_leaves_no_second():
    fields = fields_of((0, {"A": 1, "B": 1, "C": 3, "D": "PU"}))
    assert Choices.place(fields, EVERY_RACE, 1).share.tolist() == [0.5, 0.5, 0, 0]
    assert Choices.place(fields, EVERY_RACE, 2).share.tolist() == []
    assert Choices.place(fields, EVERY_RACE, 3).share.tolist() == [1, 0]


@pytest.mark.parametrize("system", SYSTEMS)
def test_each_default_lies_inside_its_range(system):
    kind = SYSTEMS[system].module.Parameters
    assert [name for name, (low, high) in Space(kind).ranges.items() if not low < getattr(kind(), name) < high] == []


def test_tuning_beats_the_textbook_and_reads_nothing_after_its_last_day(simulated):
    fields = simulated.fields()
    earlier = fields.filter(pl.col("date") <= TUNED_THROUGH)
    assert len(earlier) < len(fields)
    tuned = tune("elo_mmr", fields)
    assert tuned == tune("elo_mmr", earlier)
    market = Choices.market(earlier, pl.col("date") > date(2016, 8, 1))
    before, after = (market.loss(rate("elo_mmr", earlier, p)["rating"].to_numpy()) for p in (elo_mmr.TEXTBOOK, tuned))
    assert after < before


def test_tuning_on_a_few_meetings_is_refused(simulated):
    with pytest.raises(UserError, match="too few races"):
        tune("glicko", simulated.fields(), through=date(2015, 10, 1))


@pytest.mark.parametrize("system", ["glicko", "elo_mmr"])
def test_the_defaults_are_what_the_search_finds(real_history, system):
    assert tune(system, real_history.fields()) == pytest.approx(SYSTEMS[system].module.Parameters(), rel=0.02)
