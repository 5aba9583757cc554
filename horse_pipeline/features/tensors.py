"""Races as padded arrays, one slot per runner."""

from dataclasses import dataclass, fields
from typing import Self

import numpy as np
import polars as pl

from horse_pipeline.features.encoding import Encoder
from horse_pipeline.features.odds import CHANCE, with_odds
from horse_pipeline.features.scales import FIELD_SIZE
from horse_pipeline.warehouse.schema import RACE_KEY

RUNNERS_AT_ONCE = 2048
"""Numbers are encoded a slice at a time, which stays in the processor's cache and needs no second whole copy."""


@dataclass(frozen=True)
class RaceArrays:
    """Every array starts with (races, slots). `array[mask]` gives the runners back in the order of their rows."""

    numbers: np.ndarray
    categories: np.ndarray
    mask: np.ndarray
    horse_no: np.ndarray
    place: np.ndarray
    """Non-finishers share the last place. This and the following are labels, NaN where unknown."""
    time_s: np.ndarray
    margin: np.ndarray
    market: np.ndarray
    day: np.ndarray

    @classmethod
    def of(cls, features: pl.DataFrame, encoder: Encoder, dtype: type = np.float32) -> Self:
        """`features` must keep each race's rows together. `dtype` is that of `numbers`."""
        sizes = features.select(pl.struct(RACE_KEY).rle().struct.field("len")).to_series().to_numpy()
        mask = np.arange(sizes.max()) < sizes[:, None]

        def padded(rows: np.ndarray, empty: float = 0) -> np.ndarray:
            array = np.empty(mask.shape + rows.shape[1:], rows.dtype)
            array[mask], array[~mask] = rows, empty
            return array

        labels = features.select(
            place=pl.when("has_run").then(pl.col("place").fill_null(FIELD_SIZE)),
            time_s="finish_time_s",
            margin="margin",
            market=CHANCE,
            day=pl.col("date").cast(pl.Int32),
        ).cast(pl.Float32)
        numbers: np.ndarray = np.zeros((mask.size, len(encoder.scales)), dtype)
        slots, inputs = np.flatnonzero(mask), with_odds(features) if encoder.reads_odds else features
        for start in range(0, len(slots), RUNNERS_AT_ONCE):
            numbers[slots[start : start + RUNNERS_AT_ONCE]] = encoder.numbers(inputs.slice(start, RUNNERS_AT_ONCE))
        return cls(
            numbers=numbers.reshape(*mask.shape, len(encoder.scales)),
            categories=padded(encoder.codes(features)),
            mask=mask,
            horse_no=padded(features["horse_no"].fill_null(0).cast(pl.Int64).to_numpy()),
            **{label.name: padded(label.to_numpy(), np.nan) for label in labels},
        )

    def recency(self, half_life_days: float | None) -> np.ndarray:
        """Each race's weight in training, with a mean of 1."""
        weight = np.exp2((self.day[:, 0] - self.day[:, 0].max()) / (half_life_days or np.inf))
        return weight / weight.mean()

    def __len__(self) -> int:
        return len(self.mask)

    def __getitem__(self, races: slice | np.ndarray) -> Self:
        return type(self)(**{field.name: getattr(self, field.name)[races] for field in fields(self)})
