"""What must hold of any stored history. Each rule gives the rows that break it."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import polars as pl

from horse_pipeline.errors import UserError
from horse_pipeline.warehouse.schema import (
    FINISHED,
    HAS_RUN,
    IS_IN_FIELD,
    RACE_KEY,
    TABLES,
    VOID,
    Column,
    History,
    Table,
)

ROWS_NAMED = 5
DEAD_HEAT_TOLERANCE_S = 0.1
POOL_SIZES = {"WIN": 1, "PLACE": 1, "QUINELLA": 2, "QUINELLA PLACE": 2, "FORECAST": 2}
POOL_SIZES |= {"TRIO": 3, "TIERCE": 3, "FIRST 4": 4, "QUARTET": 4}

PLACE = pl.col("place")
SKIPS_NO_PLACE = (PLACE.rank("dense") == PLACE).all()


@dataclass(frozen=True)
class Rule:
    name: str
    """Unique within its table."""
    table: str
    meaning: str
    offenders: Callable[[History], pl.DataFrame]
    """The rows that break the rule: their key, and the values at fault."""

    def complaint(self, history: History) -> str | None:
        """The rule with the first rows that break it, or None if it holds."""
        rows = self.offenders(history)
        if rows.is_empty():
            return None
        lines = [
            ", ".join(f"{name} {'empty' if value is None else value}" for name, value in row.items())
            for row in rows.head(ROWS_NAMED).iter_rows(named=True)
        ]
        if rows.height > ROWS_NAMED:
            lines.append(f"and {rows.height - ROWS_NAMED:,} more")
        return "\n    ".join([f"{self.table}: {self.meaning}. Not so in:", *lines])


def _broken_where(table: str, name: str, meaning: str, is_wrong: pl.Expr, *shown: str) -> Rule:
    return Rule(name, table, meaning, lambda h: getattr(h, table).filter(is_wrong).select(*TABLES[table].key, *shown))


def _keys(table: Table) -> Rule:
    is_wrong = pl.any_horizontal(pl.col(table.key).is_null()) | (pl.len().over(table.key) > 1)
    return _broken_where(table.name, "keys", f"Each row has its own {', '.join(table.key)}", is_wrong)


def _is_out_of_range(column: Column) -> pl.Expr:
    value = pl.col(column.name)
    return ~value.is_between(*column.bounds) if column.bounds else ~value.is_in(column.values or ())


def _ranges(table: Table) -> Rule:
    def offenders(history: History) -> pl.DataFrame:
        rows = getattr(history, table.name)
        return pl.concat(
            rows.filter(_is_out_of_range(column)).select(
                *table.key,
                column=pl.lit(column.name),
                value=pl.col(column.name).cast(pl.String),
                allowed=pl.lit(column.allowed),
            )
            for column in table.columns
            if column.allowed
        )

    return Rule("ranges", table.name, "Each value is one that its column allows", offenders)


def _reference(table: str, name: str, meaning: str, parent: str) -> Rule:
    def offenders(history: History) -> pl.DataFrame:
        rows = getattr(history, table).select(TABLES[table].key)
        return rows.join(getattr(history, parent), on=TABLES[parent].key, how="anti", maintain_order="left")

    return Rule(name, table, meaning, offenders)


def _unique_in_field(column: str) -> pl.Expr:
    """A withdrawn horse does not count, since a reserve takes its number and stall."""
    return IS_IN_FIELD & pl.col(column).is_not_null() & (IS_IN_FIELD.sum().over(*RACE_KEY, column) > 1)


def _misplaced() -> pl.Expr:
    """The real results include one race that skips no place after a shared one, and one that lacks a finisher."""
    skipped = PLACE - PLACE.rank("min").cast(pl.Int32)
    return (~skipped.is_between(0, 1) & ~SKIPS_NO_PLACE).over(RACE_KEY)


def _false_dead_heat() -> pl.Expr:
    time = pl.col("finish_time_s")
    is_apart = (time.max() - time.min() > DEAD_HEAT_TOLERANCE_S).over(*RACE_KEY, "place")
    return PLACE.is_not_null() & is_apart & ~SKIPS_NO_PLACE.over(RACE_KEY)


def _results_of_cancelled_races(history: History) -> pl.DataFrame:
    cancelled = history.races.select(*RACE_KEY, "cancellation").drop_nulls()
    starters = history.runners.filter(HAS_RUN).join(cancelled, on=RACE_KEY, maintain_order="left")
    return starters.select(*RACE_KEY, "horse_id", "status", "cancellation")


def _racing_rules() -> Iterator[Rule]:
    status = pl.col("status")
    yield _reference("runners", "race_exists", "Each runner's race is in races", "races")
    yield _reference("runners", "horse_exists", "Each runner's horse is in horses", "horses")
    yield _reference("dividends", "race_exists", "Each dividend's race is in races", "races")
    yield Rule("cancelled", "runners", "An abandoned or void race has no result", _results_of_cancelled_races)
    for name, meaning, is_wrong, *shown in (
        ("numbers", "No two horses in a field have one number", _unique_in_field("horse_no"), "horse_no"),
        ("draws", "No two horses in a field have one stall", _unique_in_field("draw"), "draw"),
        ("one_start", "A horse starts once a day", HAS_RUN & (HAS_RUN.sum().over("date", "horse_id") > 1), "status"),
        (
            "finishers",
            "Every finisher has a place, and no other horse has",
            status.eq_missing(FINISHED) != PLACE.is_not_null(),
            "status",
            "place",
        ),
        (
            "whole_result",
            "In a race with a result every horse has a place or a status, and either all starters are VOID or none",
            (status.is_null() | (status == VOID)) & HAS_RUN.any().over(RACE_KEY),
            "status",
        ),
        (
            "winner",
            "A race with a result has a winner",
            HAS_RUN & ~(PLACE == 1).any().over(RACE_KEY),
            "status",
            "place",
        ),
        ("placings", "Places count up from 1, and skip one after a dead heat", _misplaced(), "place"),
        ("dead_heats", "Horses in a dead heat have the same time", _false_dead_heat(), "place", "finish_time_s"),
    ):
        yield _broken_where("runners", name, meaning, is_wrong, *shown)
    yield _broken_where("dividends", "amounts", "Each dividend has an amount", pl.col("dividend_hkd").is_null())
    size = pl.col("pool").replace_strict(POOL_SIZES, default=None, return_dtype=pl.Int64)
    combination = pl.col("combination")
    yield _broken_where(
        "dividends",
        "combinations",
        "A combination has as many horse numbers as its pool takes",
        (combination.str.count_matches(" ") + 1 != size) & ~combination.str.contains("[A-Z]"),
    )


KEY_RULES = tuple(_keys(table) for table in TABLES.values())
RULES = (*KEY_RULES, *(_ranges(table) for table in TABLES.values()), *_racing_rules())


def require_valid(history: History, rules: tuple[Rule, ...] = RULES) -> None:
    """Raise a UserError that names each broken rule and its rows."""
    if complaints := [complaint for rule in rules if (complaint := rule.complaint(history))]:
        raise UserError(
            "\n  ".join(["The data does not hold together. Correct these rows and try again.", *complaints])
        )
