"""Small races and made-up predictions for the tests of betting."""

from datetime import date

import numpy as np
import polars as pl
from hypothesis import strategies as st

from horse_pipeline.betting.drift import blur
from horse_pipeline.warehouse.schema import HAS_RUN, RACE_KEY
from horse_pipeline.warehouse.tables.predictions import PREDICTIONS

DAY = date(2020, 1, 1)
EXPONENTS = [1.0, 0.8, 0.65, 0.55]

fields = st.lists(st.floats(0.01, 1), min_size=2, max_size=14).map(lambda weights: np.array(weights) / sum(weights))


def simulated_orders(win, exponents, count, places=4):
    """The first places of `count` races, drawn one place at a time."""
    random, is_left, order = np.random.default_rng(0), np.ones((count, len(win)), bool), []
    for place in range(min(places, len(win))):
        weights = np.cumsum(is_left * np.asarray(win) ** exponents[min(place, len(exponents) - 1)], axis=1)
        order.append((weights < random.random((count, 1)) * weights[:, -1:]).sum(axis=1))
        is_left[np.arange(count), order[-1]] = False
    return np.column_stack(order)


def race(chances, odds, race_no=1, day=DAY, votes=1.0, race_class="Class 4"):
    """One model's rows for one race, numbered from 1."""
    rows = pl.DataFrame({"win_probability": chances, "win_odds": pl.Series(odds, dtype=pl.Float64)})
    return rows.with_columns(
        date=day,
        race_no=pl.lit(race_no, pl.Int32),
        horse_no=pl.int_range(1, pl.len() + 1, dtype=pl.Int32),
        order_exponents=pl.lit(EXPONENTS),
        votes=votes,
        race_class=pl.lit(race_class),
    )


def predictions_of(history, noise=0.0, foresight=0.0, seed=0, model="form"):
    """The market's probabilities, blurred by `noise`. With `foresight` they favour the winner, and so have an edge."""
    runners = blur(history.fields().filter(HAS_RUN))
    luck = np.random.default_rng(seed).lognormal(0, noise, runners.height)
    weight = pl.lit(luck) / pl.col("win_odds") * (1 + foresight * (pl.col("place") == 1).fill_null(False))
    rows = runners.with_columns(weight=weight, model=pl.lit(model), votes=1.0, order_exponents=pl.lit(EXPONENTS))
    chance = pl.col("weight") / pl.col("weight").sum().over(RACE_KEY)
    return PREDICTIONS.conform(rows.with_columns(win_probability=chance, early_probability=chance))
