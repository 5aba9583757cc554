"""What a table declares about itself, and the keys and columns that tables share. The tables are in `tables/`."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from datetime import date
from typing import Any, Literal, NamedTuple

import polars as pl

FORMAT_VERSION = 1

RACE_KEY = ["date", "race_no"]
RUNNER_KEY = [*RACE_KEY, "horse_id"]

FINISHED = "FINISHED"
LOSING_STATUSES = ("PU", "UR", "FE", "DNF", "TNP", "DISQ")
WITHDRAWN_STATUSES = ("W", "WV", "WV-A", "WX", "WX-A", "WXNR", "WR")
VOID = "VOID"
POOLS = ("WIN", "PLACE", "QUINELLA", "QUINELLA PLACE", "FORECAST", "TRIO", "TIERCE", "FIRST 4", "QUARTET")

HAS_RUN = pl.col("status").is_in([FINISHED, *LOSING_STATUSES]).fill_null(False)
"""A runner that started a race with a result."""
IS_IN_FIELD = HAS_RUN | pl.col("status").is_null()
"""A runner that started, or that is declared for a race with no result yet."""
IS_DECIDED = HAS_RUN | pl.col("status").eq_missing(VOID)
"""A runner whose race is over."""

SAME_DAY = pl.col("date")
NEXT_DAY = pl.col("date") + pl.duration(days=1)

Tables = Mapping[str, pl.DataFrame]


@dataclass(frozen=True, eq=False)
class Column:
    name: str
    dtype: type[pl.DataType] | pl.DataType
    meaning: str
    header: str | None = None
    """Its name in users' files, where that differs."""
    bounds: tuple[float, float] | None = None
    values: tuple[str, ...] | None = None
    is_result: bool = False
    """Known only once the race is run."""
    known_from: pl.Expr | None = None
    """The first race day whose forecasts may read it, where that is later than for the rest of its row."""

    @property
    def allowed(self) -> str:
        """Its bounds or values in words; empty if it takes anything."""
        return "{:,.0f} to {:,.0f}".format(*self.bounds) if self.bounds else ", ".join(self.values or ())


@dataclass(frozen=True)
class Rule:
    """Something that must hold of a table's rows."""

    name: str
    """Unique within its table."""
    meaning: str
    offenders: Callable[["Table", Tables], pl.DataFrame]
    """The rows that break the rule: their key, and the values at fault."""
    parent: str | None = None
    """The table that the rows must refer to, if that is the rule."""


class Merging(NamedTuple):
    """What a table's merge rule is given."""

    old: Tables
    new: Tables
    merged: Callable[[str], pl.DataFrame]
    """Another table's outcome."""


@dataclass(frozen=True, eq=False)
class Table:
    name: str
    meaning: str
    key: tuple[str, ...]
    columns: tuple[Column, ...]
    role: Literal["history", "record", "derived"] = "history"
    """History is imported and crawled. A record, such as a bet, is the user's too. Derived tables can be rebuilt."""
    rules: tuple[Rule, ...] = ()
    """Its checks, besides unique keys and the columns' ranges."""
    known_from: pl.Expr | None = SAME_DAY
    """The first race day whose forecasts may read a row. None for undated rows."""
    has_happened: pl.Expr | None = None
    """The rows that report an event, and so cannot be dated in the future."""
    complete: Callable[[pl.DataFrame], pl.DataFrame] | None = None
    """Fills in what new rows imply."""
    merge: Callable[[Merging], pl.DataFrame] | None = None
    """By default a new value replaces the stored one, and an empty cell erases nothing."""
    follows: tuple[str, ...] = ()
    """The other tables whose new rows can change this one."""
    rank: int = 100
    """Tables are listed by rank, and then by name."""

    @property
    def schema(self) -> pl.Schema:
        return pl.Schema({column.name: column.dtype for column in self.columns})

    @property
    def results(self) -> list[str]:
        return [column.name for column in self.columns if column.is_result]

    def conform(self, rows: pl.DataFrame | Sequence[Mapping[str, Any]] = ()) -> pl.DataFrame:
        """The rows with exactly this table's columns and types, in key order. Absent columns are empty."""
        if not isinstance(rows, pl.DataFrame):
            rows = pl.DataFrame(rows, schema=self.schema)
        absent = [pl.lit(None).alias(name) for name in self.schema if name not in rows.columns]
        return rows.with_columns(absent).select(self.schema.names()).cast(self.schema).sort(self.key)

    def as_of(self, rows: pl.DataFrame, day: date) -> pl.DataFrame:
        """The rows and cells that were known before the races of `day`."""
        late = {column.name: NEXT_DAY if column.is_result else column.known_from for column in self.columns}
        known = rows if self.known_from is None else rows.filter(self.known_from <= day)
        return known.with_columns(
            pl.when(first <= day).then(name).alias(name) for name, first in late.items() if first is not None
        )


DATE = Column("date", pl.Date, "Race day, in Hong Kong")
RACE_NO = Column("race_no", pl.Int32, "Number of the race on its day", bounds=(1, 20))
HORSE_ID = Column("horse_id", pl.String, "The Club's id, such as HK_2022_H447")
VENUE = Column("venue", pl.String, "ST (Sha Tin), HV (Happy Valley) or CH (Conghua)", values=("ST", "HV", "CH"))
