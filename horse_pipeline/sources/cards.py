"""The race-day readers under their former names, until `predict` calls those in `sources.files`."""

from pathlib import Path

import polars as pl

from horse_pipeline.errors import UserError
from horse_pipeline.sources.files import cards
from horse_pipeline.warehouse.history import History


def read_card(path: Path, known: pl.DataFrame) -> History:
    return cards.read_card(path, History.of(horses=known)).history


def read_odds(path: Path) -> pl.DataFrame:
    raise UserError(f"{path}: odds are read by sources.files.odds.")
