"""What a cell leaves for its study's report: one file for each seed."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import polars as pl

from horse_pipeline.errors import UserError
from horse_pipeline.files import replacing
from horse_pipeline.home import Home
from horse_pipeline.studies.grid import Cell, Study


@dataclass(frozen=True)
class Outcome:
    runners: pl.DataFrame
    """One row per runner scored, with `is_test`. Empty for later seasons that the history does not have."""
    facts: dict[str, Any]
    """About the training: `curve`, `best_epoch`, `races`, `url` and `is_stated_window`."""


def keep(home: Home, study: Study, cell: Cell, seed: int, outcome: Outcome) -> None:
    with replacing(_path(home, study, cell, seed)) as draft, draft.open("wb") as file:
        outcome.runners.write_parquet(file, metadata={"facts": json.dumps(outcome.facts)})


def outcome_of(home: Home, study: Study, cell: Cell, seed: int) -> Outcome:
    path = _path(home, study, cell, seed)
    if not path.exists():
        raise UserError(
            f"Seed {seed} of {cell.name} has not been run. Finish with `horse-pipeline study {study.name}`."
        )
    content = path.read_bytes()
    return Outcome(pl.read_parquet(content), json.loads(pl.read_parquet_metadata(content)["facts"]))


def _path(home: Home, study: Study, cell: Cell, seed: int) -> Path:
    return home.work / "studies" / study.name / f"{cell.name}-{seed}.parquet"
