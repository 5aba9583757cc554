"""Z-scores for numbers and ordinal codes for categories, fitted on training races only."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl

from horse_pipeline.features.odds import with_odds

UNSEEN = 0
"""The code of a category that is unknown, or too rare in training to learn from."""
LEAST_COUNT = 5
MOST_DEVIATIONS = 5


def group_of(column: str) -> str:
    """The group of a feature; empty for a key or a label."""
    return column.rpartition(".")[0]


def chosen(columns: Iterable[str], inputs: Sequence[str]) -> list[str]:
    """The features among `columns` that `inputs` names, singly or by group."""
    return [name for name in columns if group_of(name) and (name in inputs or group_of(name) in inputs)]


@dataclass(frozen=True)
class Encoder:
    scales: dict[str, tuple[float, float]]
    """Mean and standard deviation of each number."""
    vocabularies: dict[str, list[str]]
    """The known values of each category; the first has code 1."""

    @classmethod
    def fit(cls, training: pl.DataFrame, inputs: Sequence[str]) -> Self:
        training = with_odds(training)
        scales, vocabularies = {}, {}
        for column in training.select(chosen(training.columns, inputs)):
            if column.dtype == pl.String:
                counts = column.drop_nulls().value_counts().filter(pl.col("count") >= LEAST_COUNT)
                vocabularies[column.name] = sorted(counts[column.name])
            else:
                known = column.drop_nulls().to_numpy().astype(np.float64)
                if len(known) and known.std() > 1e-9:  # a number that never varied has taught nothing
                    scales[column.name] = (float(known.mean()), float(known.std()))
        return cls(scales, vocabularies)

    @property
    def columns(self) -> list[str]:
        return [*self.scales, *self.vocabularies]

    @property
    def vocabulary_sizes(self) -> list[int]:
        return [len(values) + 1 for values in self.vocabularies.values()]

    def encode(self, features: pl.DataFrame) -> tuple[np.ndarray, np.ndarray]:
        """Numbers (0, the mean, where unknown) and category codes, one row per runner."""
        features = with_odds(features)
        numbers = [
            ((pl.col(name) - mean) / deviation).clip(-MOST_DEVIATIONS, MOST_DEVIATIONS).fill_null(0)
            for name, (mean, deviation) in self.scales.items()
        ]
        codes = [
            pl.col(name).cast(pl.Enum(values), strict=False).to_physical().cast(pl.Int64).add(1).fill_null(UNSEEN)
            for name, values in self.vocabularies.items()
        ]
        return _matrix(features, numbers, np.float32), _matrix(features, codes, np.int64)


def _matrix(rows: pl.DataFrame, columns: list[pl.Expr], dtype: type) -> np.ndarray:
    matrix = rows.select(columns).to_numpy() if columns else np.empty((rows.height, 0))
    return matrix.astype(dtype, copy=False)
