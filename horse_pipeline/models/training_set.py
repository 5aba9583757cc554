"""The races a model may learn from, split in time and encoded."""

import hashlib
from dataclasses import dataclass
from datetime import date
from functools import cached_property
from typing import Self

import polars as pl

from horse_pipeline.errors import UserError
from horse_pipeline.features.encoding import Encoder, chosen
from horse_pipeline.features.odds import CHANCE
from horse_pipeline.features.tensors import RaceArrays
from horse_pipeline.models.architecture import Architecture
from horse_pipeline.warehouse.schema import RACE_KEY

LEAST_RACES = 100
VALIDATION_SHARE = 0.15
MOST_VALIDATION_RACES = 800


@dataclass(frozen=True)
class TrainingSet:
    """Only `before` makes one, so nothing fitted on it can have seen the test period."""

    architecture: Architecture
    rows: pl.DataFrame
    validation_from: date

    @classmethod
    def before(cls, features: pl.DataFrame, day: date, architecture: Architecture) -> Self:
        """The races run before `day`. The latest of them are held out for validation."""
        unused = [name for name in features.columns if "." in name and name != "career.starts"]
        rows = features.drop(set(unused) - set(chosen(features.columns, architecture.features)))
        rows = rows.filter(pl.col("date") < day, "has_run").filter((pl.col("place") == 1).any().over(RACE_KEY))
        if architecture.sees_odds:
            rows = rows.filter(CHANCE.is_not_null())
        days = rows.select(RACE_KEY).unique()["date"].sort()
        if len(days) < LEAST_RACES:
            raise UserError(
                f"Too little history: {architecture.name} needs {LEAST_RACES} races with results"
                f"{' and odds' if architecture.sees_odds else ''} before {day}, and there are {len(days)}. "
                "Import or crawl earlier races, or choose a later --test-from."
            )
        held_out = min(int(len(days) * VALIDATION_SHARE), MOST_VALIDATION_RACES)
        return cls(architecture, rows, days[-held_out])

    @property
    def last_day(self) -> date:
        return self.rows["date"][-1]

    @property
    def validation_rows(self) -> pl.DataFrame:
        return self.rows.filter(pl.col("date") >= self.validation_from)

    @cached_property
    def race_count(self) -> int:
        return self.rows.n_unique(RACE_KEY)

    @cached_property
    def training_race_count(self) -> int:
        return self.race_count - self.validation_rows.n_unique(RACE_KEY)

    @cached_property
    def version(self) -> str:
        """Changes when any input or label does."""
        digest = hashlib.sha256(" ".join(self.rows.columns).encode())
        digest.update(self.rows.hash_rows().to_numpy().tobytes())
        return digest.hexdigest()[:16]

    def encode(self) -> tuple[Encoder, RaceArrays]:
        """All the races, in order, by an encoder fitted on those before the validation period."""
        encoder = Encoder.fit(self.rows.filter(pl.col("date") < self.validation_from), self.architecture.features)
        return encoder, RaceArrays.of(self.rows, encoder)
