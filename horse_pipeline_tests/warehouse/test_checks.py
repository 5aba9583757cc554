from datetime import datetime

import polars as pl
import pytest

from horse_pipeline.errors import UserError
from horse_pipeline.warehouse.checks import CHECKS, require_valid
from horse_pipeline.warehouse.history import History
from horse_pipeline.warehouse.tables import TABLES
from horse_pipeline_tests.warehouse.meetings import DAY, card, result

SAMPLES = {pl.Date: DAY, pl.Datetime: datetime(2024, 7, 14, 12), pl.String: "1"}


def sample_row(table):
    """A key that every column allows, so that a new table needs no edit here."""
    columns = map(table.column, table.key)
    return {c.name: (c.values or c.bounds or [SAMPLES.get(c.dtype.base_type(), 1)])[0] for c in columns}


def not_allowed(table):
    column = next(column for column in table.columns if column.allowed)
    return {column.name: "XX" if column.values else column.bounds[0] - 1}


GOOD = History.of(**{name: rows if rows.height else [sample_row(TABLES[name])] for name, rows in result().items()})


def broken(history):
    return {(rule.table, rule.name) for rule in CHECKS if rule.complaint(history)}


def with_last_row(table, **values):
    *rows, last = getattr(GOOD, table).to_dicts()
    return GOOD.replace(**{table: TABLES[table].conform([*rows, last | values])})


def with_second_start():
    again = {
        name: pl.concat([rows, rows.with_columns(race_no=pl.lit(2, pl.Int32))])
        for name, rows in GOOD.items()
        if name in ("races", "runners")
    }
    return GOOD.replace(**again)


FAULTS = {
    **{(name, "keys"): GOOD.replace(**{name: pl.concat([rows, rows.tail(1)])}) for name, rows in GOOD.items()},
    **{(c.table, c.name): with_last_row(c.table, **not_allowed(TABLES[c.table])) for c in CHECKS if c.name == "ranges"},
    ("runners", "ranges"): with_last_row("runners", win_odds=float("nan")),
    ("odds", "combinations"): with_last_row("odds", combination="1 2"),
    ("runners", "race_exists"): GOOD.replace(races=GOOD.races.clear()),
    ("runners", "horse_exists"): with_last_row("runners", horse_id="UNKNOWN"),
    ("dividends", "race_exists"): with_last_row("dividends", race_no=2),
    ("runners", "cancelled"): with_last_row("races", cancellation="ABANDONED"),
    ("runners", "numbers"): with_last_row("runners", horse_no=1),
    ("runners", "draws"): with_last_row("runners", draw=1),
    ("runners", "one_start"): with_second_start(),
    ("runners", "finishers"): with_last_row("runners", status="PU"),
    ("runners", "whole_result"): with_last_row("runners", status=None, place=None),
    ("runners", "winner"): result((2, 3, 4, 5)),
    ("runners", "placings"): result((1, 2, 3, 9)),
    ("runners", "dead_heats"): GOOD.replace(runners=GOOD.runners.with_columns(pl.col("place").replace(2, 1))),
    ("dividends", "amounts"): with_last_row("dividends", dividend_hkd=None),
    ("dividends", "combinations"): with_last_row("dividends", combination="1 2"),
}


@pytest.mark.parametrize("rule", CHECKS, ids=lambda rule: f"{rule.table}.{rule.name}")
def test_every_rule_catches_its_fault_and_passes_good_rows(rule):
    assert rule.complaint(GOOD) is None
    assert rule.meaning in rule.complaint(FAULTS[rule.table, rule.name])


@pytest.mark.parametrize(
    "history",
    [History.of(), card(), result((1, 1, 3, 4)), result((1, 2, "PU", "WV")), result((1, 2, 3, "DISQ"))],
    ids=["empty", "card", "dead heat", "non-finishers", "disqualified"],
)
def test_what_racing_does_is_allowed(history):
    assert broken(history) == set()


def test_a_reserve_may_take_a_withdrawn_horses_number_and_stall():
    assert broken(with_last_row("runners", horse_no=1, draw=1, status="WV", place=None)) == set()


def test_the_refusal_names_rows_and_values():
    with pytest.raises(UserError, match="2024-07-14, race_no 1, horse_id H4, column draw, value 77, allowed 1 to 30"):
        require_valid(with_last_row("runners", draw=77))


def test_a_long_list_of_rows_is_cut_short(simulated):
    with pytest.raises(UserError, match=f"and {simulated.races.height - 5:,} more"):
        require_valid(simulated.replace(races=simulated.races.with_columns(distance_m=1)))


def test_the_real_history_passes_with_all_its_oddities(real_history):
    assert broken(real_history) == set()
