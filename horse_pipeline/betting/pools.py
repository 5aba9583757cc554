"""The Club's pools, and the chance of every ticket in them from one model of the finishing order.

Runners are numbered from 0 here, and arrays hold a batch of races with the same number of runners.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from itertools import combinations, permutations

import numpy as np

from horse_pipeline.betting.ordering import place_weights, places_paid
from horse_pipeline.errors import UserError


@dataclass(frozen=True)
class Pool:
    name: str
    picks: int
    """Horses on a ticket."""
    takeout: float
    fewest_starters: int
    is_ordered: bool = False
    pays_places: bool = False
    """The picks need only be among the placed horses, so several tickets win at once."""
    rebate: float = 0.0
    """Given back on a large losing ticket."""

    def depth(self, starters: int) -> int:
        """How many places decide the pool."""
        return places_paid(starters) if self.pays_places else self.picks


POOLS = {
    pool.name: pool
    for pool in (
        Pool("WIN", 1, 0.175, 2, rebate=0.10),
        Pool("PLACE", 1, 0.175, 4, pays_places=True, rebate=0.10),
        Pool("QUINELLA", 2, 0.175, 4, rebate=0.12),
        Pool("QUINELLA PLACE", 2, 0.175, 7, pays_places=True, rebate=0.12),
        Pool("FORECAST", 2, 0.195, 4, is_ordered=True),
        Pool("TRIO", 3, 0.23, 5),
        Pool("TIERCE", 3, 0.25, 4, is_ordered=True),
        Pool("FIRST 4", 4, 0.25, 6),
        Pool("QUARTET", 4, 0.25, 6, is_ordered=True),
    )
}
DEEPEST = 4


def pool_named(name: str) -> Pool:
    """A pool by a name as a user might type it, such as `quinella-place`."""
    for pool in POOLS.values():
        if pool.name.replace(" ", "") == "".join(filter(str.isalnum, name.upper())):
            return pool
    raise UserError(f"There is no pool called {name!r}. The pools are {', '.join(POOLS)}.")


class Finishes:
    """The chance of every order of the first four, for a batch of races: `win` is (races, runners)."""

    def __init__(self, win: np.ndarray, exponents: Sequence[float]) -> None:
        races, self.starters = win.shape
        # Races come last, so that picking out orders copies whole rows.
        weights = place_weights(win.ravel(), exponents, DEEPEST).reshape(DEEPEST, races, -1).transpose(0, 2, 1).copy()
        self._orders = [np.ones((1, races))]
        for place in range(min(DEEPEST, self.starters)):
            claims = weights[place][_orders(self.starters, place + 1)[:, -1]].reshape(-1, self.starters - place, races)
            claims *= (self._orders[-1] / claims.sum(axis=1))[:, None]
            self._orders.append(claims.reshape(-1, races))

    def chances(self, pool: Pool) -> np.ndarray:
        """The chance of each of `tickets(pool, starters)`: (races, tickets)."""
        return self._among(pool.picks, pool.depth(self.starters), pool.is_ordered)

    def placings(self) -> np.ndarray:
        """The chance of each set of placed horses, as the columns of `wins_by_placing`: (races, sets)."""
        paid = min(places_paid(self.starters), self.starters)
        return self._among(paid, paid, is_ordered=False)

    def _among(self, picks: int, depth: int, is_ordered: bool) -> np.ndarray:
        orders = self._orders[depth]
        return (orders if is_ordered else orders[_orders_containing(self.starters, picks, depth)].sum(axis=1)).T


def tickets(pool: Pool, starters: int) -> np.ndarray:
    """The runners on every possible ticket: (tickets, picks)."""
    return _orders(starters, pool.picks) if pool.is_ordered else _sets(starters, pool.picks)


@cache
def wins_by_placing(pool: Pool, starters: int) -> np.ndarray:
    """For Place and Quinella Place, whether each ticket wins under each set of placed horses: (tickets, sets)."""
    picked, placed = tickets(pool, starters), _sets(starters, places_paid(starters))
    return (picked[:, None, :, None] == placed[None, :, None, :]).any(axis=3).all(axis=2)


@cache
def _orders(starters: int, depth: int) -> np.ndarray:
    return np.array(list(permutations(range(starters), depth)))


@cache
def _sets(starters: int, size: int) -> np.ndarray:
    return np.array(list(combinations(range(starters), size)))


@cache
def _orders_containing(starters: int, picks: int, depth: int) -> np.ndarray:
    """For each of `_sets(starters, picks)`, the rows of `_orders(starters, depth)` that hold all of it."""
    subsets = np.sort(_orders(starters, depth)[:, _sets(depth, picks)], axis=2)
    by_set = np.argsort((subsets @ starters ** np.arange(picks)[::-1]).ravel(), kind="stable")
    return (by_set // subsets.shape[1]).reshape(len(_sets(starters, picks)), -1)
