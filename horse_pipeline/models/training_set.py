"""The races a model may learn from, split in time and encoded."""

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
from horse_pipeline.versions import fingerprint
from horse_pipeline.warehouse.schema import RACE_KEY

LEAST_RACES = 100
VALIDATION_SHARE = 0.15
MOST_VALIDATION_RACES = 800


def races_to_learn_from(features: pl.DataFrame, before: date, needs_odds: bool) -> pl.DataFrame:
    has_winner = (pl.col("place") == 1).any().over(RACE_KEY)
    return features.filter(pl.col("date") < before, "has_run", has_winner, CHANCE.is_not_null() if needs_odds else True)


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
        rows = races_to_learn_from(rows, day, architecture.sees_odds)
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
        return fingerprint(self.rows)

    def encode(self) -> tuple[Encoder, RaceArrays]:
        """All the races, in order, by an encoder fitted on those before the validation period."""
        encoder = Encoder.fit(self.rows.filter(pl.col("date") < self.validation_from), self.architecture.features)
        return encoder, RaceArrays.of(self.rows, encoder)
