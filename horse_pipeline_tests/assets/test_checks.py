"""Each check of a derived asset passes on sound rows and fails on broken ones."""

import polars as pl
import pytest

from horse_pipeline.assets import checks
from horse_pipeline.warehouse.schema import RACE_KEY, RUNNER_KEY

IS_LAST_DAY = pl.col("date") == pl.max("date")
IS_FIRST_ROW = pl.int_range(pl.len()) == 0


@pytest.fixture(scope="module")
def predictions(simulated_features):
    return simulated_features.select(
        *RUNNER_KEY,
        model=pl.lit("form"),
        win_probability=1 / pl.len().over(RACE_KEY),
        trained_through=pl.min("date").dt.offset_by("-1d"),
    )


def test_a_table_that_is_one_meeting_old_fails(simulated, simulated_features):
    assert checks.covers_every_runner(simulated_features, simulated) is None
    complaint = checks.covers_every_runner(simulated_features.filter(~IS_LAST_DAY), simulated)
    assert str(simulated_features["date"].max()) in complaint
    assert checks.covers_every_runner(pl.concat([simulated_features, simulated_features.head(1)]), simulated)


@pytest.mark.parametrize("value", [None, float("nan"), float("inf")])
def test_a_runner_without_a_rating_fails(simulated_features, value):
    ratings = simulated_features.select(*RUNNER_KEY, rating="ability.rating")
    assert checks.rates_every_runner(ratings) is None
    assert checks.rates_every_runner(ratings.with_columns(rating=pl.when(IS_FIRST_ROW).then(value).otherwise("rating")))


def test_a_feature_that_has_stopped_being_filled_is_named(simulated_features):
    assert checks.recent_races_are_filled(simulated_features) is None
    emptied = simulated_features.with_columns(pl.when(~IS_LAST_DAY).then("ability.rating"))
    assert "ability.rating (0%, usually 100%)" in checks.recent_races_are_filled(emptied)
    assert checks.recent_races_are_filled(simulated_features.filter(IS_LAST_DAY)) is None


@pytest.mark.parametrize("value", [None, float("nan"), 0.5])
def test_probabilities_that_do_not_sum_to_one_fail(predictions, value):
    assert checks.probabilities_sum_to_one(predictions) is None
    wrong = pl.when(IS_FIRST_ROW).then(value).otherwise("win_probability")
    assert checks.probabilities_sum_to_one(predictions.with_columns(win_probability=wrong))


def test_a_part_of_a_field_and_a_race_that_was_trained_on_fail(simulated, predictions):
    assert checks.covers_whole_fields(predictions, simulated) is None
    assert checks.covers_whole_fields(predictions.filter(~IS_FIRST_ROW), simulated)
    assert checks.is_out_of_sample(predictions) is None
    assert checks.is_out_of_sample(predictions.with_columns(trained_through=pl.min("date")))
