from datetime import date, timedelta

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from horse_pipeline.features.past import Past
from horse_pipeline.warehouse.history import History

START = date(2020, 1, 1)


def answer(runs, ask):
    """`runs` are (day, horse, value); a value of None is a race not yet run."""
    rows = pl.DataFrame(
        [(START + timedelta(day), horse, value, None if value is None else "FINISHED") for day, horse, value in runs],
        schema={"date": pl.Date, "horse_id": pl.String, "value": pl.Float64, "status": pl.String},
        orient="row",
    )
    card = rows.select("date", "horse_id")
    return card.select(ask(Past(card, rows))).to_series().to_list()


def test_the_last_run_is_on_an_earlier_day_and_has_a_result():
    runs = [(0, "a", 1.0), (0, "b", 5.0), (7, "a", 2.0), (9, "a", None), (14, "a", None)]
    assert answer(runs, lambda past: past.last("value")) == [None, None, 1, 2, 2]
    assert answer(runs, lambda past: past.last("value", 2)) == [None, None, None, 1, 1]


def test_weights_halve_by_days_and_shrink_towards_zero():
    runs = [(0, "a", 4.0), (10, "a", 1.0), (20, "a", None)]
    means = answer(runs, lambda past: past.average(["horse_id"], ["value"], days=10, shrink=1)["value"])
    assert means == pytest.approx([0, 2 / 1.5, (1 + 0.5) / 1.75])


@given(st.lists(st.tuples(st.integers(0, 6), st.sampled_from("abc"), st.floats(-9, 9)), min_size=1, max_size=25))
def test_an_average_is_the_mean_of_strictly_earlier_days(runs):
    runs = sorted(runs)
    means = answer(runs, lambda past: past.average(["horse_id"], ["value"])["value"])
    counts = answer(runs, lambda past: past.total(["horse_id"]))
    for (day, horse, _), mean, count in zip(runs, means, counts, strict=True):
        earlier = [value for before, other, value in runs if other == horse and before < day]
        assert count == len(earlier)
        assert mean == (pytest.approx(sum(earlier) / count, abs=1e-4) if earlier else None)


@given(
    st.lists(
        st.tuples(st.integers(0, 20), st.sampled_from("ab"), st.none() | st.integers(1, 9)),
        unique_by=lambda row: row[:2],
    )
)
def test_another_tables_rows_count_from_the_day_that_it_declares(rows):
    comments = [
        {"date": START + timedelta(day), "race_no": 1, "horse_id": horse, "comment": "x"}
        | {"seen_on": seen and START + timedelta(day + seen)}
        for day, horse, seen in rows
    ]
    card = pl.DataFrame({"date": [START + timedelta(day) for day in range(30)], "horse_id": "a"})
    past = Past(card, card.with_columns(status=pl.lit(None, pl.String)), History.of(comments=comments).tables)
    known = [day + min(seen or 8, 8) for day, horse, seen in rows if horse == "a"]
    counts = card.select(past.table("comments").total(["horse_id"])).to_series().to_list()
    assert counts == [sum(first <= day for first in known) for day in range(30)]
