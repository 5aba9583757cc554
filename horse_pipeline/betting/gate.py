"""Whether a run of bets shows an edge, and what it would have done to a bankroll. Arrays hold one entry per meeting."""

from collections.abc import Mapping
from datetime import date
from math import nan
from typing import Any

import numpy as np
import polars as pl
from scipy.special import stdtrit

from horse_pipeline.betting.scores import FEWEST_TO_RESAMPLE, Estimate

FEWEST_RACES = 300
"""Races, not tickets: bets on one race stand or fall together."""
FALSE_ALARM = 0.025
"""The most chance there may be that any strategy passes when none has an edge: one tail of a 95% interval."""
LATE_MONEY = 0.03
"""The return by which blurred odds flatter a strategy, because real late money backs the horses that a model likes."""
TUNED_BEFORE = date(2021, 8, 1)
"""The models' features and settings were chosen on real races before this day, which therefore flatter them."""
RUIN_PATHS = 1000


def corrected_low(profit: np.ndarray, stake: np.ndarray, tried: int) -> float:
    """The low end of the return's interval, widened by Bonferroni's rule for the number of strategies tried.

    It lies too far in the tail to resample, so it comes from Student's t. One huge dividend widens that as much as it
    raises the return, and so cannot carry a strategy through.
    """
    meetings = np.count_nonzero(stake)
    if meetings < FEWEST_TO_RESAMPLE or not (profit + stake).any():
        return nan
    value = profit.sum() / stake.sum()
    error = np.sqrt(np.sum((profit - value * stake) ** 2) * meetings / (meetings - 1)) / stake.sum()
    return max(float(value + stdtrit(meetings - 1, FALSE_ALARM / tried) * error), -1.0)


def is_proven(headline: Estimate, low: float, races: int) -> bool:
    return races >= FEWEST_RACES and headline.low > 0 and low > LATE_MONEY


def drawdown(profit: np.ndarray) -> float:
    """The deepest fall from a peak, the start included."""
    wealth = np.cumsum(np.append(0, profit))
    return float((np.maximum.accumulate(wealth) - wealth).max())


def risk_of_ruin(profit: np.ndarray, bankroll: float) -> float:
    """How often the bankroll runs out over as many meetings again, drawn at random from these."""
    paths = np.random.default_rng(0).choice(profit, (RUIN_PATHS, len(profit))).cumsum(axis=1)
    return float((paths.min(axis=1) <= -bankroll).mean())


def in_words(verdict: Mapping[str, Any]) -> str:
    """A backtest's verdict on one strategy that has an interval."""
    return (
        "{pool} {strategy} on `{model}`: {headline_return:+.1%} (95% interval {headline_low:+.1%} to "
        "{headline_high:+.1%}) on {headline_bets:,} bets, with a low end of {corrected_low:+.1%} once corrected"
    ).format(**verdict)


def nearest_to_proof(verdicts: pl.DataFrame) -> dict[str, Any] | None:
    """A proven verdict, or else the one with the highest corrected low end, those with enough races first."""
    order = ["is_proven", pl.col("headline_races") >= FEWEST_RACES, "corrected_low"]
    ranked = verdicts.drop_nulls(["corrected_low", "headline_low"]).sort(order, descending=True, maintain_order=True)
    return ranked.row(0, named=True) if ranked.height else None


def summary(verdicts: pl.DataFrame) -> str:
    """The backtest's outcome in two sentences."""
    if verdicts.is_empty():
        return "No edge is proven: no predicted race has odds for every starter, so no strategy could be tried."
    proven, tried, best = verdicts["is_proven"].sum(), verdicts["tried"][0], nearest_to_proof(verdicts)
    outcome = f"An edge is proven for {proven} of the" if proven else "No edge is proven by any of the"
    example = f" {'Surest' if proven else 'Nearest'} is {in_words(best)}." if best else ""
    if verdicts["is_tuned_on"].any():
        example += (
            f" The test includes races before {TUNED_BEFORE}, on which the models were tuned, so cannot prove one."
        )
    return f"{outcome} {tried} strategies tried.{example}"
