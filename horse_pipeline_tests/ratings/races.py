"""Small fields written by hand or by hypothesis."""

from datetime import date, timedelta

import polars as pl
from hypothesis import strategies as st

from horse_pipeline.ratings.systems import rate
from horse_pipeline.warehouse.history import History
from horse_pipeline.warehouse.schema import FINISHED, RACE_KEY

FIRST_DAY = date(2015, 9, 1)
ORDER_SYSTEMS = ["glicko", "trueskill", "elo_mmr"]


def fields_of(*races):
    """A race is a day's number and each horse's outcome: a place, a status, or None before the race is run."""
    keys = [{"date": FIRST_DAY + timedelta(day), "race_no": 1 + i % 20} for i, (day, _) in enumerate(races)]
    runners = [
        key | {"horse_id": horse} | ({"status": FINISHED, "place": end} if isinstance(end, int) else {"status": end})
        for key, (_, outcomes) in zip(keys, races, strict=True)
        for horse, end in outcomes.items()
    ]
    return History.of(races=keys, runners=runners).fields()


def rated_on(day, system, *races):
    """Each horse's row on a card of all of them, after these races."""
    card = (day, dict.fromkeys(horse for _, outcomes in races for horse in outcomes))
    ratings = rate(system, fields_of(*races, card))
    today = ratings.filter(pl.col("date") == pl.col("date").max()).drop(RACE_KEY)
    return today.rows_by_key("horse_id", named=True, unique=True)


@st.composite
def careers(draw, outcomes=st.integers(1, 6) | st.just("PU")):  # noqa: B008
    """Up to twelve races among eight horses, with ties, non-finishers, walkovers and long breaks."""
    gaps = draw(st.lists(st.sampled_from([1, 7, 30, 900]), min_size=1, max_size=12))
    field = st.dictionaries(st.sampled_from("ABCDEFGH"), outcomes, min_size=1)
    return [(sum(gaps[: i + 1]), draw(field)) for i in range(len(gaps))]
