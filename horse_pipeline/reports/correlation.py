"""Correlation matrices of columns with gaps."""

import numpy as np
import polars as pl

from horse_pipeline.reports import charts


def correlations(rows: pl.DataFrame, columns: list[str]) -> np.ndarray:
    """Pearson's r for each pair, over the rows that have both."""
    pairs = [pl.corr(a, b).alias(f"{a} {b}") for a in columns for b in columns]
    return rows.select(columns).cast(pl.Float64).select(pairs).to_numpy().reshape(len(columns), -1)


def correlation_map(rows: pl.DataFrame, columns: dict[str, str]) -> str | None:
    """A heat map of those columns that vary, under their labels; None if fewer than two do."""
    varied = {label: name for label, name in columns.items() if rows[name].drop_nulls().n_unique() > 1}
    if len(varied) < 2:
        return None
    return charts.heat_map(list(varied), list(varied), correlations(rows, list(varied.values())), limit=1)
