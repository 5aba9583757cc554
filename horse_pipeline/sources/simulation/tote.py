"""The simulated betting public, and what its pools pay."""

from collections.abc import Iterator
from itertools import combinations, permutations

import numpy as np
import polars as pl
from scipy.special import ndtr

from horse_pipeline.sources.simulation.finish import Finish
from horse_pipeline.sources.simulation.racing import LUCK, SimulatedRuns

TAKEOUT = 0.175
WHOLE_POOLS = {
    # The horses to be named, whether their order matters, and the takeout.
    "WIN": (1, True, TAKEOUT),
    "QUINELLA": (2, False, TAKEOUT),
    "FORECAST": (2, True, 0.195),
    "TRIO": (3, False, 0.23),
    "TIERCE": (3, True, 0.25),
    "FIRST 4": (4, False, 0.25),
    "QUARTET": (4, True, 0.25),
}
PLACING_POWERS = (1, 0.8, 0.68, 0.6)
"""The public knows that a minor place is more open than the win."""
LOWEST_DIVIDEND_HKD = 10.5
FIELD_FOR_THREE_PLACES = 7

Payout = tuple[str, np.ndarray, np.ndarray]
"""A pool, each race's winning saddlecloths less one, and each race's return on a dollar (NaN where there is none)."""


def win_shares(rng: np.random.Generator, runs: SimulatedRuns) -> np.ndarray:
    """Each runner's share of the win pool. The public sees nearly everything that can be known, a little blurred."""
    opinion = (runs.expected + rng.normal(0, 2.5, runs.expected.shape)) / LUCK
    edge = opinion - opinion.mean(axis=1, where=runs.has_started, keepdims=True)
    # The best of a dozen rivals runs about 1.9 lucks above the field's mean, and must be beaten.
    shares = _shares(ndtr((edge - 1.9) / 1.14) * runs.has_started)
    return _shares(shares + 0.0015 * runs.has_started)


def shown_odds(shares: np.ndarray) -> np.ndarray:
    """Odds as the Club prints them: cut to one decimal below 10, and to whole numbers from there."""
    odds = np.maximum((1 - TAKEOUT) / shares.clip(min=1e-4), 1)
    return np.where(odds < 10, np.floor(odds * 10) / 10, np.floor(odds))


def dividends(races: pl.DataFrame, shares: np.ndarray, finish: Finish) -> pl.DataFrame:
    """Every pool's winning combinations. Each reading of a dead heat takes half of the pool."""
    readings = [
        _rows(*payout)
        for order in finish.orders
        for payout in (*_whole_pools(shares, order), *_place_pools(shares, order))
    ]
    return (
        pl.concat(readings)
        .group_by("race", "pool", "combination")
        .agg(dividend_hkd=((pl.col("returned").sum() * 10).floor() / 2).clip(LOWEST_DIVIDEND_HKD, 5e6))
        .join(races.select("date", "race_no").with_row_index("race"), on="race")
    )


def _shares(money: np.ndarray) -> np.ndarray:
    return money / money.sum(axis=1, keepdims=True)


def _whole_pools(shares: np.ndarray, order: np.ndarray) -> Iterator[Payout]:
    chances = [np.take_along_axis(_shares(shares**power), order, axis=1) for power in PLACING_POWERS]

    def staked_on(ranking: tuple[int, ...]) -> np.ndarray:
        steps = [chances[n][:, rank] / (1 - chances[n][:, ranking[:n]].sum(axis=1)) for n, rank in enumerate(ranking)]
        return np.prod(steps, axis=0)

    for pool, (size, is_ordered, takeout) in WHOLE_POOLS.items():
        rankings = [tuple(range(size))] if is_ordered else permutations(range(size))
        named = order[:, :size] if is_ordered else np.sort(order[:, :size])
        yield pool, named, (1 - takeout) / np.sum([staked_on(ranking) for ranking in rankings], axis=0)


def _place_pools(shares: np.ndarray, order: np.ndarray) -> Iterator[Payout]:
    """Pools with several winners: each gets its stakes back, and an equal part of what is left."""
    money = _shares(shares**0.82)
    placed = np.take_along_axis(money, order[:, :3], axis=1)
    pays_three = (shares > 0).sum(axis=1) >= FIELD_FOR_THREE_PLACES
    pairs = list(combinations(range(3), 2))
    on_pairs = placed[:, pairs].prod(axis=2) * 2 / (1 - (money**2).sum(axis=1, keepdims=True))
    on_pairs[~pays_three] = placed[~pays_three, 2] = np.nan
    for pool, winners, staked in (("PLACE", [(0,), (1,), (2,)], placed), ("QUINELLA PLACE", pairs, on_pairs)):
        part = (1 - TAKEOUT - np.nansum(staked, axis=1)) / (2 + pays_three)
        for n, winner in enumerate(winners):
            yield pool, np.sort(order[:, winner]), 1 + part / staked[:, n]


def _rows(pool: str, named: np.ndarray, returned: np.ndarray) -> pl.DataFrame:
    return pl.select(
        race=pl.int_range(len(named), dtype=pl.UInt32),
        pool=pl.lit(pool),
        combination=pl.concat_str([pl.Series(numbers + 1) for numbers in named.T], separator=" "),
        returned=pl.Series(returned),
    ).drop_nans("returned")
