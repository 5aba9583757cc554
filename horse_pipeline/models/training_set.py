"""The races a model may learn from, split in time and encoded."""

import io
import json
from dataclasses import asdict, dataclass
from datetime import date
from functools import cached_property
from pathlib import Path
from typing import Self

import numpy as np
import polars as pl

from horse_pipeline.errors import UserError
from horse_pipeline.features.encoding import Encoder, chosen, group_of
from horse_pipeline.features.odds import CHANCE
from horse_pipeline.features.tensors import RaceArrays
from horse_pipeline.models.architecture import Architecture
from horse_pipeline.versions import fingerprint
from horse_pipeline.warehouse.schema import RACE_KEY

LEAST_RACES = 100
VALIDATION_SHARE = 0.15
MOST_VALIDATION_RACES = 800
FILTER_SCORE = "ability.expected"
ALWAYS_KEPT = ("career.starts", FILTER_SCORE)
"""Features that stay with the labels: the odds forecast reads the first, and a model is judged against the second."""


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
        if str(day) <= architecture.tuned_through:
            raise UserError(
                f"The settings of {architecture.name} were tuned on races up to {architecture.tuned_through}, so a "
                f"test from {day} would flatter them. Choose a later --test-from, or tune with an earlier --through."
            )
        unused = [name for name in features.columns if "." in name and name not in ALWAYS_KEPT]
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

    def encode(self) -> "TrainingTensors":
        """All the races, in order, by an encoder fitted on those before the validation period."""
        encoder = Encoder.fit(self.rows.filter(pl.col("date") < self.validation_from), self.architecture.features)
        rows = self.rows.select(name for name in self.rows.columns if not group_of(name) or name in ALWAYS_KEPT)
        races = RaceArrays.of(self.rows, encoder, np.float16)
        return TrainingTensors(self.architecture, rows, self.validation_from, encoder, races, self.version)


@dataclass(frozen=True)
class TrainingTensors(TrainingSet):
    """All that training needs, without the feature table: `rows` keeps only the keys, the labels and `ALWAYS_KEPT`."""

    encoder: Encoder
    races: RaceArrays
    source_version: str

    @cached_property
    def version(self) -> str:
        """That of the training set which was encoded."""
        return self.source_version

    def encode(self) -> Self:
        return self

    def save(self, path: Path) -> None:
        description = [asdict(self.architecture), str(self.validation_from), asdict(self.encoder), self.version]
        rows = io.BytesIO()
        self.rows.write_parquet(rows)
        with path.open("wb") as file:
            np.savez(file, description=json.dumps(description), rows=rows.getbuffer(), **vars(self.races))

    @classmethod
    def load(cls, path: Path) -> Self:
        with np.load(path) as stored:
            arrays = dict(stored)
        architecture, validation_from, encoder, version = json.loads(arrays.pop("description").item())
        rows, first = pl.read_parquet(arrays.pop("rows").tobytes()), date.fromisoformat(validation_from)
        encoder, races = Encoder(**encoder), RaceArrays(**arrays)
        return cls(Architecture.from_json(architecture), rows, first, encoder, races, version)
