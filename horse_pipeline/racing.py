"""Facts of Hong Kong racing that both the ratings and the features use."""

import polars as pl

from horse_pipeline.warehouse.schema import RACE_KEY

SECONDS_PER_LENGTH = 0.16
TRACK = ["venue", "surface", "distance_m"]
"""Races that agree in these start from the same place and take the same turns."""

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


def class_level(unknown: float | None) -> pl.Expr:
    """The typical official rating in a race's class."""
    return pl.col("race_class").replace_strict(TYPICAL_RATING, default=unknown, return_dtype=pl.Float64)


def centred(value: pl.Expr) -> pl.Expr:
    """A value less its mean over the race."""
    return value - value.mean().over(RACE_KEY)
