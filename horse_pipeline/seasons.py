"""Hong Kong's racing year. A season is named by the year it opens in: 2023 is 2023/24, from 1 August."""

from datetime import date, datetime
from zoneinfo import ZoneInfo

import polars as pl

HONG_KONG = ZoneInfo("Asia/Hong_Kong")
FIRST_MONTH = 8

SEASON = (pl.col("date").dt.year() - (pl.col("date").dt.month() < FIRST_MONTH).cast(pl.Int32)).alias("season")


def season_of(day: date) -> int:
    return day.year - (day.month < FIRST_MONTH)


def season_start(season: int) -> date:
    return date(season, FIRST_MONTH, 1)


def season_label(season: int) -> str:
    return f"{season}/{(season + 1) % 100:02d}"


def now() -> datetime:
    """The time in Hong Kong."""
    return datetime.now(HONG_KONG)
