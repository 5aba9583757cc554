"""A meeting as CSV: one row per runner and model."""

import polars as pl

from horse_pipeline.raceday.meeting import Meeting
from horse_pipeline.warehouse.schema import RACE_KEY
from horse_pipeline.warehouse.tables.predictions import PREDICTIONS

FORMULA_START = r"^(\s*[=+\-@]|[\t\r])"


def as_csv(meeting: Meeting) -> str:
    on_win = meeting.bets.filter(pool="WIN").select(
        *RACE_KEY, "model", horse_no=pl.col("combination").cast(pl.Int32), win_stake_hkd="stake_hkd"
    )
    rows = meeting.runners.join(on_win, on=[*RACE_KEY, "model", "horse_no"], how="left", maintain_order="left").select(
        *PREDICTIONS.schema,
        *("horse_no", "name", "jockey", "trainer", "draw", "fair_odds", "lowest_odds"),
        pl.col("win_odds").alias("current_odds"),
        "edge",
        pl.col("win_stake_hkd").fill_null(0),
        "official_rating",
        pl.col(r"^.*\.rating$").name.map(lambda name: name.replace(".", "_")),
        # Bare, a spreadsheet would read 3/1/12 as a date.
        pl.format("[{}]", "recent_form").alias("recent_form"),
        pl.col("reasons").list.join("; "),
        made_at=pl.lit(f"{meeting.made_at:%Y-%m-%d %H:%M:%S}"),
        is_simulated=meeting.is_simulated,
    )
    rows = rows.with_columns(pl.col(pl.List(pl.Float64)).cast(pl.List(pl.String)).list.join(" "))
    # A spreadsheet runs a cell that starts like a formula, unless an apostrophe comes first.
    return rows.with_columns(pl.col(pl.String).str.replace(FORMULA_START, "'$1")).write_csv()
