"""The few figures by which training runs are compared."""

import math

import polars as pl

from horse_pipeline.betting.scores import r2, race_scores
from horse_pipeline.features.odds import CHANCE
from horse_pipeline.models.training_set import FILTER_SCORE
from horse_pipeline.warehouse.schema import RACE_KEY

R2 = 1 - pl.col("log_loss").sum() / pl.col("uniform_loss").sum()


def measure(runners: pl.DataFrame) -> dict[str, float]:
    """Log loss, R² and top-pick accuracy, and the market's R² where there are odds. Empty if no race has a result.

    `runners` holds whole fields with `win_probability`, `horse_no`, `place` and `win_odds`.
    """
    scores = race_scores(runners)
    if scores.is_empty():
        return {}
    metrics = scores.select(pl.col("log_loss").mean(), r2=R2, accuracy=pl.col("hit").mean(), races=pl.len())
    market = _scores_of(runners, CHANCE)
    return metrics.row(0, named=True) | ({} if market.is_empty() else {"market_r2": market.select(R2).item()})


def measure_with_references(runners: pl.DataFrame) -> dict[str, float]:
    """`measure`, with R²'s 95% interval, and its lead over the market and over the ability filter.

    Each lead is taken on the races that both priced, and comes with their number.
    """
    metrics, scores = measure(runners), race_scores(runners)
    estimate = r2(scores)
    if math.isfinite(estimate.low):
        metrics |= {"r2_low": estimate.low, "r2_high": estimate.high}
    references: dict[str, pl.Expr] = {"market": CHANCE}
    if FILTER_SCORE in runners:
        strength = pl.col(FILTER_SCORE).cast(pl.Float64).exp()
        references["filter"] = strength / strength.sum().over(RACE_KEY)
    for name, chance in references.items():
        if (theirs := _scores_of(runners, chance)).height:
            lead = scores.join(theirs, on=RACE_KEY, how="semi").select(R2).item() - theirs.select(R2).item()
            metrics |= {f"r2_over_{name}": lead, f"{name}_races": theirs.height}
    return metrics


def _scores_of(runners: pl.DataFrame, chance: pl.Expr) -> pl.DataFrame:
    return race_scores(runners.with_columns(win_probability=chance).drop_nulls("win_probability"))
