"""Full ids for horses given by brand code alone. K019 is HK_2008_K019 in 2014, and another horse in 2025."""

import polars as pl

from horse_pipeline.errors import UserError
from horse_pipeline.seasons import SEASON
from horse_pipeline.warehouse.history import History
from horse_pipeline.warehouse.tables.horses import HORSES

BRAND = "[A-Z][0-9]{3}"
LETTERS = "ABCDEGHJKLMNPSTV"
"""The letter of each season's imports from 2000 on. They come round again after sixteen years."""
FIRST_YEAR = 2000


def with_full_ids(history: History, known: pl.DataFrame | None = None) -> History:
    """The history with ids for brand codes: a `known` horse's if one fits, else the one that the letter implies."""
    horse_id = pl.col("horse_id")
    is_brand = horse_id.str.contains(f"^[{LETTERS}][0-9]{{3}}$")
    if history.runners.filter(is_brand).is_empty() and history.horses.filter(is_brand).is_empty():
        return history
    # A few horses run in the season before the one that their letter stands for.
    latest = SEASON + 1
    turn = horse_id.str.head(1).replace_strict({letter: at for at, letter in enumerate(LETTERS)}, default=None)
    implied_year = latest - (latest - FIRST_YEAR - turn) % len(LETTERS)
    stored = (HORSES.conform() if known is None else known).select(
        horse_id.str.extract(f"^HK_[0-9]{{4}}_({BRAND})$"),
        known_year=horse_id.str.extract("^HK_([0-9]{4})_").cast(pl.Int64),
    )
    runners = history.runners.with_columns(year=pl.when(is_brand).then(implied_year))
    # The year in an id is now and then one off its letter's.
    ids = (
        runners.select("horse_id", "year")
        .drop_nulls()
        .unique()
        .join(stored, on="horse_id", how="left")
        .group_by("horse_id", "year")
        .agg(pl.col("known_year").filter((pl.col("known_year") - pl.col("year")).abs() <= 2).min())
        .select("horse_id", "year", full_id=pl.format("HK_{}_{}", pl.coalesce("known_year", "year"), horse_id))
    )
    only_bearer = ids.filter(pl.len().over("horse_id") == 1).drop("year")
    horses = history.horses.join(only_bearer, on="horse_id", how="left")
    for brand in horses.filter(is_brand, pl.col("full_id").is_null())["horse_id"].head(1):
        raise UserError(
            f"Brand code {brand} is no id by itself, since codes are reused, and the runners given with it do not tell "
            "which horse is meant. Give the full id, such as HK_2022_H447."
        )
    runners = runners.join(ids, on=["horse_id", "year"], how="left")
    renamed = {
        name: rows.with_columns(horse_id=pl.coalesce("full_id", "horse_id"))
        for name, rows in (("runners", runners), ("horses", horses))
    }
    named = History.of(**renamed)
    return history.replace(runners=named.runners, horses=named.horses)
