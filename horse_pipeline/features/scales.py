"""The Club's categories as numbers."""

import polars as pl

from horse_pipeline.warehouse.schema import RACE_KEY

TYPICAL_RATING = {
    "Class 5": 31,
    "Class 4": 51,
    "Class 3": 69,
    "Class 2": 88,
    "Class 1": 100,
    "Group 3": 106,
    "Group 2": 114,
    "Group 1": 118,
    "4 Year Olds": 88,
    "Restricted": 70,
    "Griffin": 45,
}
SOFTNESS = {
    "FAST": -1,
    "GOOD TO FIRM": -1,
    "GOOD TO YIELDING": 1,
    "WET FAST": 1,
    "SEALED": 1,
    "SLOW": 1,
    "YIELDING": 2,
    "WET SLOW": 2,
    "YIELDING TO SOFT": 3,
    "SOFT": 3,
    "HEAVY": 4,
}


def centred(value: pl.Expr) -> pl.Expr:
    """A value less its mean over the race."""
    return value - value.mean().over(RACE_KEY)


CLASS_LEVEL = pl.col("race_class").replace_strict(TYPICAL_RATING, default=70, return_dtype=pl.Float64)
GOING_SOFTNESS = pl.col("going").replace_strict(SOFTNESS, default=0, return_dtype=pl.Float64)
FIELD_SIZE = pl.len().over(RACE_KEY).cast(pl.Float64)
