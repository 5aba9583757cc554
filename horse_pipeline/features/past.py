"""What a feature group is given, and what it returns."""

import polars as pl

from horse_pipeline.warehouse.past import HORSE, Key, Past

__all__ = ["HORSE", "Features", "Key", "Past", "named"]

Features = dict[str, pl.Expr]


def named(prefix: str, features: Features) -> Features:
    return {f"{prefix}_{name}": value for name, value in features.items()}
