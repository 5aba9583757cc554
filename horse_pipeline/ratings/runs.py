"""Fields of runners as the plain arrays that the rating kernels read."""

from typing import NamedTuple, Self

import numpy as np
import polars as pl

from horse_pipeline.errors import UserError
from horse_pipeline.warehouse.schema import HAS_RUN

NO_RESULT = 0
UNPLACED = 99
"""The place of every starter that did not finish: they tie for last."""


class Runs(NamedTuple):
    starts: np.ndarray
    """The first row of each race, and then the number of rows."""
    horse: np.ndarray
    day: np.ndarray
    place: np.ndarray
    horses: int

    @classmethod
    def of(cls, fields: pl.DataFrame) -> Self:
        day = fields["date"].cast(pl.Int64).to_numpy(writable=True)
        step = np.diff(day * 1000 + fields["race_no"].to_numpy(), prepend=np.iinfo(np.int32).min)
        if (step < 0).any():
            raise UserError("Ratings need races in the order they were run. Sort the rows by date and race_no.")
        place = pl.when(HAS_RUN).then(pl.col("place").fill_null(UNPLACED)).otherwise(NO_RESULT).cast(pl.Int64)
        horse = codes(fields["horse_id"])
        starts = np.append(np.flatnonzero(step), len(day))
        return cls(
            starts=starts,
            horse=horse,
            day=day,
            place=_ranked(fields.select(place).to_series().to_numpy(), starts),
            horses=int(horse.max(initial=-1)) + 1,
        )


def codes(names: pl.Series) -> np.ndarray:
    """Numbers from 0 in order of first appearance, and -1 for an empty name."""
    known = pl.Enum(names.drop_nulls().unique(maintain_order=True))
    return names.cast(known).to_physical().cast(pl.Int64).fill_null(-1).to_numpy(writable=True)


def _ranked(place: np.ndarray, starts: np.ndarray) -> np.ndarray:
    """The places, with no result for a race in which all tie, since that orders nobody."""
    best = np.minimum.reduceat(np.where(place == NO_RESULT, UNPLACED, place), starts[:-1])
    is_ordered = best < np.maximum.reduceat(place, starts[:-1])
    return np.where(np.repeat(is_ordered, np.diff(starts)), place, NO_RESULT)
