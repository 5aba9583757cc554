"""Whether a run of bets shows an edge, and what it would have done to a bankroll. Arrays hold one entry per meeting."""

from collections.abc import Mapping
from math import nan
from typing import Any

import numpy as np
from scipy.special import stdtrit

from horse_pipeline.betting.scores import FEWEST_TO_RESAMPLE, Estimate

FEWEST_RACES = 300
"""Races, not tickets: bets on one race stand or fall together."""
FALSE_ALARM = 0.025
"""The most chance there may be that any strategy passes when none has an edge: one tail of a 95% interval."""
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
    return races >= FEWEST_RACES and headline.low > 0 and low > 0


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
