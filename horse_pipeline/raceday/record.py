"""Every forecast and its bets, stored with the time and the model version. Rows are added and never rewritten."""

from datetime import date

import polars as pl

from horse_pipeline.home import Home
from horse_pipeline.raceday.advice import BETS
from horse_pipeline.seasons import now
from horse_pipeline.versions import fingerprint
from horse_pipeline.warehouse import store
from horse_pipeline.warehouse.schema import RACE_KEY
from horse_pipeline.warehouse.tables.runners import RUNNERS

FORECAST_TABLE, BET_TABLE = "forecasts", "forecast_bets"
FORECAST_KEY = [*RACE_KEY, "made_at"]
FORECASTS = pl.Schema(
    {name: RUNNERS.schema[name] for name in (*RUNNERS.key, "horse_no")}
    | {"model": pl.String, "model_version": pl.String, "trained_through": pl.Date}
    | dict.fromkeys(("win_probability", "place_probability", "current_odds"), pl.Float64)
    | {"starts_at": pl.Datetime("us"), "made_at": pl.Datetime("us"), "digest": pl.String}
)
"""Times are Hong Kong's. `digest` is the same for two forecasts of a race that say the same."""

_EARLIEST_HOUR = pl.when(pl.col("is_night")).then(18).otherwise(12)
STARTS_AT = pl.coalesce(
    pl.col("date").dt.combine(pl.col("post_time")),
    pl.col("date").cast(pl.Datetime("us")) + pl.duration(hours=_EARLIEST_HOUR, minutes=30 * (pl.col("race_no") - 1)),
)
"""The post time, or else the earliest at which a race of that number goes off."""
HAS_ODDS = pl.col("current_odds").is_not_null()


def read_record(home: Home) -> tuple[pl.DataFrame, pl.DataFrame]:
    """The forecasts, and their bets."""
    forecasts, bets = store.read_table(home, FORECAST_TABLE), store.read_table(home, BET_TABLE)
    return (
        FORECASTS.to_frame() if forecasts is None else forecasts,
        pl.Schema({**BETS, "made_at": FORECASTS["made_at"]}).to_frame() if bets is None else bets,
    )


def record(home: Home, runners: pl.DataFrame, bets: pl.DataFrame) -> int:
    """Store the races whose forecast has changed since their last one of its kind, with or without odds; say how many.

    `runners` are a meeting's, and they and `bets` have `made_at`.
    """
    rows = runners.with_columns(current_odds="win_odds", starts_at=STARTS_AT).select(FORECASTS.names()[:-1])
    digests = {
        race_no: fingerprint(*(_content(part.filter(race_no=race_no)) for part in (rows, bets)))
        for race_no in rows["race_no"].unique()
    }
    rows = rows.with_columns(digest=pl.col("race_no").replace_strict(digests)).cast(FORECASTS)
    with home.lock(store.LOCK):
        new = rows.join(latest(read_record(home)[0], HAS_ODDS), on=[*RACE_KEY, "digest"], how="anti")
        # Bets count only through their forecast, so those of a command killed in between are never read.
        for name, added in ((BET_TABLE, bets.join(new, on=RACE_KEY, how="semi")), (FORECAST_TABLE, new)):
            if added.height:
                store.append_rows(home, name, added)
    return new.n_unique(RACE_KEY)


def latest(forecasts: pl.DataFrame, *of_each: pl.Expr | str) -> pl.DataFrame:
    return forecasts.filter(pl.col("made_at") == pl.col("made_at").max().over(*RACE_KEY, *of_each))


def standing_bets(forecasts: pl.DataFrame, bets: pl.DataFrame) -> pl.DataFrame:
    """The bets of each race's last forecast with odds, which replace those of earlier ones."""
    return bets.join(latest(forecasts.filter(HAS_ODDS)), on=FORECAST_KEY, how="semi", maintain_order="left")


def staked_elsewhere(home: Home, day: date, races: pl.Series) -> float:
    """What stands on the day's other races, and so counts against the day's cap."""
    others = standing_bets(*read_record(home)).filter(~pl.col("race_no").is_in(races.implode()), date=day)
    return float(others["stake_hkd"].sum())


def has_odds_today(home: Home, day: date) -> bool:
    """Whether the meeting of `day` has been priced with odds today."""
    return read_record(home)[0].filter(HAS_ODDS, pl.col("made_at").dt.date() == now().date(), date=day).height > 0


def _content(rows: pl.DataFrame) -> list[tuple]:
    """A network's last digits depend on the number of threads."""
    return rows.drop("made_at").with_columns(pl.col(pl.Float64).round(5)).rows()
