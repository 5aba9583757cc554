"""A meeting as CSV: its runners, and its tickets."""

import polars as pl

from horse_pipeline.raceday.meeting import Meeting
from horse_pipeline.reports.spreadsheet import safe_csv
from horse_pipeline.warehouse.schema import RACE_KEY
from horse_pipeline.warehouse.tables.predictions import PREDICTIONS


def runners_csv(meeting: Meeting) -> str:
    """One row for each runner and model."""
    on_win = meeting.suggestions.filter(pool="WIN").select(
        *RACE_KEY, "model", horse_no=pl.col("combination").cast(pl.Int32), win_stake_hkd="stake_hkd"
    )
    runners = meeting.runners.join(on_win, on=[*RACE_KEY, "model", "horse_no"], how="left", maintain_order="left")
    seen = {n: meeting.state.races[n].odds_seen_at for n in meeting.forecasts}
    records = {model.predictor.name: model.record for model in meeting.models}
    rows = runners.select(
        *(name if name in runners else pl.lit(None).alias(name) for name in PREDICTIONS.schema),
        *("horse_no", "name", "jockey", "trainer", "draw", "fair_odds", "lowest_odds", "current_odds", "edge"),
        pl.col("win_stake_hkd").fill_null(0),
        r"^.*_rating$",
        # Bare, a spreadsheet would read 3/1/12 as a date.
        pl.format("[{}]", "recent_form").alias("recent_form"),
        pl.col("reasons").list.join("; "),
        *_stamps(meeting),
        r"^expected_odds.*$",
        pl.col("race_no").replace_strict(seen, return_dtype=pl.Datetime("us")).alias("seen_at"),
        "name_zh",
        pl.col("jockey", "trainer")
        .replace_strict(meeting.people, default=None, return_dtype=pl.String)
        .name.suffix("_zh"),
        pl.col("model").replace_strict(records).alias("model_record"),
        _warnings(meeting),
    )
    lists = (name for name, dtype in rows.schema.items() if dtype == pl.List)
    return safe_csv(rows.with_columns(pl.col(name).cast(pl.List(pl.String)).list.join(" ") for name in lists))


def tickets_csv(meeting: Meeting) -> str:
    """The tickets that were asked for, or else each pool's likeliest, with any that are staked."""
    key = [*RACE_KEY, "pool", "combination"]
    stakes = meeting.suggestions.filter(pl.col("race_no").is_in(list(meeting.forecasts)))
    tickets = meeting.lines
    if tickets is None:
        tickets = pl.concat(forecast.tickets() for forecast in meeting.forecasts.values())
        others = stakes.join(tickets, on=key, how="anti")["race_no", "pool", "combination"].rows()
        tickets = pl.concat([tickets, *(meeting.forecasts[n].line(pool, text) for n, pool, text in others)])
    rows = tickets.join(stakes.select(*key, "stake_hkd"), on=key, how="left", maintain_order="left").select(
        *key,
        "probability",
        (1 / pl.col("probability")).alias("fair_odds"),
        "current_odds",
        pl.col("price").alias("expected_odds"),
        "is_estimate",
        "edge",
        pl.col("stake_hkd").fill_null(0),
        *_stamps(meeting),
        _warnings(meeting),
    )
    return safe_csv(rows)


def _stamps(meeting: Meeting) -> list[pl.Expr]:
    return [pl.lit(meeting.made_at).alias("made_at"), pl.lit(meeting.is_simulated).alias("is_simulated")]


def _warnings(meeting: Meeting) -> pl.Expr:
    notes = {n: " ".join([*forecast.notes, *meeting.notes]) for n, forecast in meeting.forecasts.items()}
    return pl.col("race_no").replace_strict(notes, return_dtype=pl.String).alias("warnings")
