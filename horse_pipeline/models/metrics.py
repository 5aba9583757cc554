"""The few figures by which training runs are compared."""

import polars as pl

from horse_pipeline.betting.scores import race_scores
from horse_pipeline.features.odds import CHANCE


def measure(runners: pl.DataFrame) -> dict[str, float]:
    """Log loss, R² and top-pick accuracy, and the market's R² where there are odds. Empty if no race has a result.

    `runners` holds whole fields with `win_probability`, `horse_no`, `place` and `win_odds`.
    """
    scores = race_scores(runners)
    if scores.is_empty():
        return {}
    r2 = 1 - pl.col("log_loss").sum() / pl.col("uniform_loss").sum()
    metrics = scores.select(pl.col("log_loss").mean(), r2=r2, accuracy=pl.col("hit").mean(), races=pl.len())
    market = race_scores(runners.with_columns(win_probability=CHANCE).drop_nulls("win_probability"))
    return metrics.row(0, named=True) | ({} if market.is_empty() else {"market_r2": market.select(r2).item()})
