"""A day's ratings may depend on its cards and on earlier days, and on nothing else."""

import polars as pl
import pytest

from horse_pipeline.ratings.systems import SYSTEMS, rate
from horse_pipeline.warehouse.tables.runners import RUNNERS


def scrambled(fields, day):
    results = pl.col(RUNNERS.results)
    return fields.with_columns(pl.when(pl.col("date") < day).then(results).otherwise(results.shuffle(seed=1)))


def upcoming(fields, day):
    return fields.with_columns(pl.when(pl.col("date") < day).then(pl.col(RUNNERS.results)))


def early_card(fields, day):
    return upcoming(fields, day).with_columns(pl.when(pl.col("date") < day).then(pl.col("body_weight_lb", "going")))


def sees_the_future(rate_fields, fields):
    """The ways of hiding a day's results, with all later races deleted, that change the ratings up to that day."""
    days = fields["date"].unique().sort()
    day = days[len(days) * 2 // 3]
    is_known = pl.col("date") <= day
    expected = rate_fields(fields).filter(is_known)
    hidden = {hide.__name__: hide(fields.filter(is_known), day) for hide in (scrambled, upcoming, early_card)}
    return [name for name, rows in hidden.items() if not rate_fields(rows).equals(expected)]


@pytest.mark.parametrize("system", SYSTEMS)
def test_no_result_or_odds_reaches_its_own_day(simulated, system):
    assert sees_the_future(lambda fields: rate(system, fields), simulated.fields()) == []


@pytest.mark.parametrize("system", SYSTEMS)
def test_nor_on_real_races(real_history, system):
    fields = real_history.where(pl.col("date").is_between(pl.date(2016, 9, 1), pl.date(2017, 3, 1))).fields()
    assert sees_the_future(lambda fields: rate(system, fields), fields) == []


@pytest.mark.parametrize(
    "leak",
    [
        pl.col("win_odds").rank().over("date", "race_no"),
        pl.col("place").shift().over("date", "jockey"),
        pl.len().over("horse_id"),
    ],
    ids=["the day's odds", "the jockey's earlier ride that day", "the length of a career"],
)
def test_a_planted_leak_is_caught(simulated, leak):
    def leaky(fields):
        return rate("ability", fields.with_columns(official_rating=leak))

    assert sees_the_future(leaky, simulated.fields()) == ["scrambled", "upcoming", "early_card"]
