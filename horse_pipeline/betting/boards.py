"""Tote boards: which odds a pool could pay, and how long before the race they were seen."""

import polars as pl

from horse_pipeline.warehouse.history import History
from horse_pipeline.warehouse.schema import RACE_KEY

WIN_OVERROUND = 1.227
"""The usual sum of 1/odds on a win board. The takeout gives 1.212, and the board rounds each price down."""
LEAST_OVERROUND, MOST_OVERROUND = 1.1, 1.35
LEAST_AFTER_WITHDRAWAL = 1.17
"""After a withdrawal, a low sum means that the odds are from before it, and not that they were copied loosely."""
POOL_TOLERANCE = 0.12
"""How far the sum of 1/odds in another pool may lie from what its takeout gives."""
BOARD_CAP = 999
"""The board shows no longer price, so such a price is only a lower bound."""
MOST_OVER_ESTIMATE = 5
"""A price this many times its estimate is a slip, such as a dividend for HK$10 given as odds."""
BOARD = pl.Schema({"pool": pl.String, "combination": pl.String, "odds": pl.Float64, "minutes_left": pl.Float64})

_IS_HOLIDAY = pl.col("date").dt.strftime("%m-%d").is_in(["01-01", "05-01", "07-01", "10-01", "12-26"])
_WEEKDAY = pl.col("date").dt.weekday()
_IS_NIGHT = pl.col("is_night").fill_null(
    pl.when(venue="HV").then(_WEEKDAY != 7).otherwise((_WEEKDAY == 3) & ~_IS_HOLIDAY)
)
_FIRST_RACE = pl.when(_IS_NIGHT).then(18 * 60 + 45).otherwise(13 * 60)
POST_TIME = pl.coalesce(
    pl.col("date").dt.combine(pl.col("post_time")),
    pl.col("date").cast(pl.Datetime("us")) + pl.duration(minutes=_FIRST_RACE + 30 * (pl.col("race_no") - 1)),
)
"""For a row of `races`: its post time, or else the usual one. Race 1 is at 13:00 by day and at 18:45 by night."""
LATEST_START = -2
"""In minutes left. A race may go off a little after its post time, but a later board may be the final one."""
LATEST_BY_TIMETABLE = 45
"""The same where the post time is not on record. Some meetings start earlier than usual."""


def boards_before_the_race(history: History) -> pl.DataFrame:
    """The rows of the table `odds` that were seen while betting was open, with `minutes_left`."""
    latest = pl.when(pl.col("post_time").is_null()).then(LATEST_BY_TIMETABLE).otherwise(LATEST_START)
    starts = history.races.select(*RACE_KEY, starts_at=POST_TIME, latest=latest)
    left = (pl.col("starts_at") - pl.col("seen_at")).dt.total_seconds() / 60
    timed = history.odds.join(starts, on=RACE_KEY).with_columns(minutes_left=left)
    return timed.filter(pl.col("minutes_left") >= pl.col("latest")).drop("starts_at", "latest")
