"""From win probabilities to every finishing place.

Harville (1973) fills each place from the horses still left, in proportion to their win probabilities. That overrates
favourites for the minor places, so here place k is filled in proportion to p ** exponents[k], as in Benter (1994).
The first exponent is 1, and the last serves every later place: `[1.0]` is plain Harville.
"""

from collections.abc import Sequence

import numpy as np
import polars as pl
from numba import njit

from horse_pipeline.betting.scores import SMALLEST_PROBABILITY
from horse_pipeline.warehouse.schema import RACE_KEY

HARVILLE = (1.0,)
LARGEST_EXACT_FIELD = 20
"""Hong Kong's fields stop at 14. The exact sum doubles in cost with each runner, so beyond this it is sampled."""
SAMPLED_ORDERS = 100_000
EXPONENT_PRIOR_SD = 0.2
"""How far a place's exponent is expected to lie from the one before. It matters only when races are few."""


def places_paid(starters: int) -> int:
    return 3 if starters >= 7 else 2


def fit_exponents(runners: pl.DataFrame) -> list[float]:
    """The likeliest exponent for each place, from out-of-sample `win_probability` and the `place` that followed."""
    race = runners.select(pl.struct(RACE_KEY).rank("dense").cast(pl.Int64) - 1).to_series().to_numpy()
    strength = np.log(runners["win_probability"].to_numpy().astype(float).clip(SMALLEST_PROBABILITY))
    place = runners["place"].cast(pl.Float64).fill_null(np.inf).to_numpy()
    exponents = [1.0]
    for k in range(2, int(place[np.isfinite(place)].max(initial=0))):
        left = place >= k
        exponents.append(_fit_place(race[left], strength[left], place[left] == k, prior=exponents[-1]))
    return exponents


def _fit_place(race: np.ndarray, strength: np.ndarray, is_taken: np.ndarray, prior: float) -> float:
    """Bisect the slope of the log posterior, which only falls as the exponent grows."""
    taken = np.bincount(race, is_taken)[race]
    low, high = 0.0, 2.0
    for _ in range(24):
        exponent = (low + high) / 2
        weight = np.exp(exponent * strength)
        expected = taken * weight / np.bincount(race, weight)[race]
        slope = strength @ (is_taken - expected) - (exponent - prior) / EXPONENT_PRIOR_SD**2
        low, high = (exponent, high) if slope > 0 else (low, exponent)
    return round(exponent, 4)


def place_weights(win: np.ndarray, exponents: Sequence[float], places: int) -> np.ndarray:
    """Each horse's claim on each of the first places: (places, runners)."""
    powers = np.asarray(exponents, dtype=float)[np.minimum(np.arange(places), len(exponents) - 1)]
    return np.asarray(win, dtype=float).clip(SMALLEST_PROBABILITY) ** powers[:, None]


def position_matrix(win: np.ndarray, exponents: Sequence[float]) -> np.ndarray:
    """The probability that each runner (row) finishes in each place (column)."""
    weights = place_weights(win, exponents, len(win))
    return _sum_over_subsets(weights) if len(win) <= LARGEST_EXACT_FIELD else _average_over_orders(weights)


def with_positions(runners: pl.DataFrame, exponents: Sequence[float]) -> pl.DataFrame:
    """The rows, in their order, with `position_probabilities` (first, second, ...) and `place_probability`."""
    races = runners.select(RACE_KEY).with_row_index("row").group_by(RACE_KEY).agg("row")["row"].to_list()
    win = runners["win_probability"].to_numpy()
    positions = np.zeros((len(win), max(map(len, races), default=1)))
    placed = np.zeros(len(win))
    for rows in races:
        positions[rows, : len(rows)] = position_matrix(win[rows], exponents)
        placed[rows] = positions[rows, : places_paid(len(rows))].sum(axis=1)
    return runners.with_columns(
        position_probabilities=pl.Series(positions).arr.to_list(), place_probability=pl.Series(placed.clip(max=1))
    ).with_columns(pl.col("position_probabilities").list.head(pl.len().over(RACE_KEY)))


@njit(cache=True)
def _sum_over_subsets(weights: np.ndarray) -> np.ndarray:
    """Who fills the next place depends on which horses are home, not on their order: 2**n states in place of n!."""
    n = len(weights)
    positions = np.zeros((n, n))
    reached = np.zeros(1 << n)
    reached[0] = 1.0
    left = np.empty(n, np.int64)
    for home in range((1 << n) - 1):
        count = 0
        for horse in range(n):
            left[count] = horse
            count += 1 - (home >> horse & 1)
        place = n - count
        total = 0.0
        for i in range(count):
            total += weights[place, left[i]]
        scale = reached[home] / total
        for i in range(count):
            step = scale * weights[place, left[i]]
            positions[left[i], place] += step
            reached[home | 1 << left[i]] += step
    return positions


def _average_over_orders(weights: np.ndarray) -> np.ndarray:
    """Average each place's chances along sampled orders. First place stays exact; the rest are good to about 0.002."""
    random = np.random.default_rng(0)
    n = len(weights)
    positions = np.zeros((n, n))
    is_left = np.ones((SAMPLED_ORDERS, n), bool)
    for place in range(n):
        chances = is_left * weights[place]
        chances /= chances.sum(axis=1, keepdims=True)
        positions[:, place] = chances.mean(axis=0)
        is_left[np.arange(SAMPLED_ORDERS), (chances / random.exponential(size=chances.shape)).argmax(axis=1)] = False
    return positions
