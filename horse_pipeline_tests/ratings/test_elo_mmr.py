from datetime import timedelta

import elo_mmr_py
import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from horse_pipeline.ratings.elo_mmr import TEXTBOOK, Parameters, replay
from horse_pipeline.ratings.runs import Runs
from horse_pipeline.warehouse.schema import FINISHED
from horse_pipeline_tests.benchmarks.ratings import contests_of
from horse_pipeline_tests.ratings.races import FIRST_DAY, careers, fields_of

REFERENCES = {
    "default": {},
    "split_ties": {"tie_weight": 1.0},
    "drift": {"variance_per_day": 30.0},
    "rho_0p25": {"transfer_speed": 0.25},
    "tuned": {
        "weight_limit": 0.1,
        "deviation_limit": 60.0,
        "first_race_weight": 0.6,
        "second_race_weight": 0.8,
        "variance_per_day": 10.0,
        "start_deviation": 200.0,
    },
}


def after_each_run(fields, parameters):
    """A race that is not rated repeats the earlier values."""
    result = replay(Runs.of(fields), parameters)
    rows = fields.with_columns(
        rating=result.rating_after, deviation=np.sqrt(result.variance_after), performance=result.performance
    )
    return rows.with_columns(pl.col("rating", "deviation").fill_nan(None).forward_fill().over("horse_id"))


@pytest.mark.parametrize("name", REFERENCES)
def test_it_matches_the_reference_files(shared, name):
    history = pl.read_csv(shared / "data/elo-mmr/history.csv").rename({"race": "race_no", "horse": "horse_id"})
    fields = history.with_columns(date=pl.lit(FIRST_DAY) + pl.col("day") * timedelta(1), status=pl.lit(FINISHED))
    reference = pl.read_csv(shared / f"data/elo-mmr/ratings_{name}.csv")
    ours = after_each_run(fields, TEXTBOOK._replace(**REFERENCES[name]))
    both = ours.join(reference, left_on=["race_no", "horse_id"], right_on=["race", "horse"])
    assert len(both) == 599
    np.testing.assert_allclose(both["rating"], both["mu"], rtol=0, atol=1e-6)
    np.testing.assert_allclose(both["deviation"], both["sigma"], rtol=0, atol=1e-6)
    rated = both.filter(pl.col("race_no") != 45)
    np.testing.assert_allclose(rated["performance"], rated["performance_rounded"], rtol=0, atol=0.5)


@given(careers(st.integers(1, 6)), st.floats(0.05, 1), st.floats(0, 500), st.booleans())
def test_it_matches_the_authors_code_on_any_races(races, weight, drift, splits_ties):
    fields = fields_of(*races)
    config = elo_mmr_py.EloMmrConfig(weight_limit=weight, drift_per_day=drift, split_ties=splits_ties)
    theirs = elo_mmr_py.rate_latest(contests_of(fields), config)
    parameters = TEXTBOOK._replace(weight_limit=weight, variance_per_day=drift, tie_weight=2.0 - splits_ties)
    last = after_each_run(fields, parameters).drop_nulls("rating").unique("horse_id", keep="last")
    assert set(last["horse_id"]) == set(theirs)
    for horse, rating, deviation in last.select("horse_id", "rating", "deviation").rows():
        assert (rating, deviation) == pytest.approx((theirs[horse].mu, theirs[horse].sig), abs=1e-6)


@given(careers())
def test_a_better_place_is_a_better_performance(races):
    rows = after_each_run(fields_of(*races), Parameters()).filter(pl.col("performance").is_not_nan())
    pairs = rows.with_columns(pl.col("place").fill_null(99)).pipe(lambda rows: rows.join(rows, on="date"))
    lead = (pairs["performance"] - pairs["performance_right"]).round(6)
    assert lead.sign().to_list() == (pairs["place_right"] - pairs["place"]).sign().to_list()
