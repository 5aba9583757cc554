"""The Club's pools, and the chance of every ticket in them from one model of the finishing order.

Runners are numbered from 0 here, and arrays hold a batch of races with the same number of runners.
"""

from dataclasses import dataclass, replace
from functools import cache
from itertools import combinations, permutations
from math import comb
from typing import Self

import numpy as np

from horse_pipeline.betting.ordering import Order
from horse_pipeline.errors import UserError
from horse_pipeline.notation import pools as notation
from horse_pipeline.notation.text import if_any


@dataclass(frozen=True)
class Pool:
    name: str
    picks: int
    """Horses on a ticket."""
    takeout: float
    fewest_starters: int
    small_hkd: float
    """An assumed size, on the small side, by which Kelly allows for a bet's own effect on its price."""
    is_ordered: bool = False
    pays_places: bool = False
    """The picks need only be among the placed horses, so several tickets win at once."""
    rebate: float = 0.0
    """Given back on a large losing ticket."""

    def in_season(self, season: int) -> Self:
        """The pool with that season's takeout and rebate, where they differ from today's."""
        for name, first, last, term, value in EARLIER_TERMS:
            if name == self.name and first <= season <= last:
                return replace(self, **{term: value})  # type: ignore[arg-type]
        return self

    def is_offered(self, starters: int, places: int) -> bool:
        return starters >= self.fewest_starters and (not self.pays_places or places > self.picks)

    def depth(self, places: int) -> int:
        """How many places decide the pool, in a race that pays `places`."""
        return places if self.pays_places else self.picks

    def share(self, places: int) -> float:
        """The part of the pool that goes to each winning combination."""
        return (1 - self.takeout) / comb(self.depth(places), self.picks)


POOLS = {
    pool.name: pool
    for pool in (
        Pool("WIN", 1, 0.175, 2, 10e6, rebate=0.10),
        Pool("PLACE", 1, 0.175, 4, 8e6, pays_places=True, rebate=0.10),
        Pool("QUINELLA", 2, 0.175, 4, 10e6, rebate=0.12),
        Pool("QUINELLA PLACE", 2, 0.175, 4, 8e6, pays_places=True, rebate=0.12),
        Pool("FORECAST", 2, 0.195, 4, 0.5e6, is_ordered=True),
        Pool("TRIO", 3, 0.23, 5, 1.5e6),
        Pool("TIERCE", 3, 0.25, 4, 1.5e6, is_ordered=True),
        Pool("FIRST 4", 4, 0.25, 6, 1e6),
        Pool("QUARTET", 4, 0.25, 6, 1e6, is_ordered=True),
    )
}
EARLIER_TERMS = (
    # The pool, the first and last season, and what was different.
    ("QUINELLA", 0, 2019, "rebate", 0.10),
    ("QUINELLA PLACE", 0, 2019, "rebate", 0.10),
    ("TRIO", 0, 2019, "takeout", 0.25),
    ("TRIO", 2020, 2022, "takeout", 0.195),
    ("TIERCE", 2022, 2022, "takeout", 0.22),
)


def pool_named(name: str) -> Pool:
    """A pool by a name as a user might type it, such as `quinella-place`, `QPL` or `位置Q`."""
    if (known := if_any(notation.pool)(name)) in POOLS:
        return POOLS[known]
    raise UserError(f"There is no pool called {name!r}. The pools are {', '.join(POOLS)}.")


class Finishes:
    """The chance of every order of the first places, for a batch of races that pay `places`."""

    def __init__(self, order: Order, places: int) -> None:
        races, self.starters, _ = order.scores.shape
        self.places = places
        self._claims, self._affinity = order.claims()
        self._orders = [np.ones((races, 1))]  # by depth: (races, starters ** depth), 0 where a horse is repeated
        self._pull = np.ones((races, 1, self.starters))  # on each horse, of those home in each of the last orders

    def chances(self, pool: Pool, rows: np.ndarray | None = None) -> np.ndarray:
        """The chance of each of `tickets(pool, starters)`: (races, tickets). Or only of `rows` (races, count)."""
        depth = pool.depth(self.places)
        cells = _cells(self.starters, pool.picks, depth, pool.is_ordered)
        orders = self._to_depth(depth)
        if rows is not None:
            return orders[np.arange(len(rows))[:, None], cells[:, rows]].sum(axis=0)
        return orders.take(cells[0], axis=1) if len(cells) == 1 else orders.take(cells, axis=1).sum(axis=1)

    def outcomes(self, bets: list[tuple[Pool, int]]) -> tuple[np.ndarray, np.ndarray]:
        """The ways in which some tickets of the first race can win together, each given by its pool and its row in
        `tickets`: whether each wins (tickets, outcomes), and each outcome's chance."""
        depth = max(pool.depth(self.places) for pool, _ in bets)
        chances = self._to_depth(depth)[0]
        wins = np.zeros((len(bets), len(chances)), bool)
        for row, (pool, ticket) in zip(wins, bets, strict=True):
            own = pool.depth(self.places)
            row.reshape(self.starters**own, -1)[_cells(self.starters, pool.picks, own, pool.is_ordered)[:, ticket]] = 1
        paying = np.flatnonzero(wins.any(axis=0) & (chances > 0))
        patterns = np.ascontiguousarray(np.packbits(wins[:, paying], axis=0).T)
        _, first, pattern = np.unique(patterns.view(f"V{patterns.shape[1]}").ravel(), True, True)
        merged = np.bincount(pattern, chances[paying])
        nothing = np.zeros((len(bets), 1), bool)
        return np.hstack([wins[:, paying[first]], nothing]), np.append(merged, max(1 - merged.sum(), 0))

    def _to_depth(self, depth: int) -> np.ndarray:
        races = len(self._claims)
        for place in range(len(self._orders) - 1, depth):
            if place:
                self._pull = (self._pull[:, :, None] * self._affinity[:, None]).reshape(races, -1, self.starters)
            claims = self._claims[:, :, place, None]
            scaled = self._pull * (self._orders[-1][..., None] / (self._pull @ claims))
            self._orders.append((scaled * claims.swapaxes(1, 2)).reshape(races, -1))
        return self._orders[depth]


def tickets(pool: Pool, starters: int) -> np.ndarray:
    """The runners on every possible ticket: (tickets, picks)."""
    return _selections(starters, pool.picks, pool.is_ordered)


def ticket_rows(pool: Pool, starters: int, runners: np.ndarray) -> np.ndarray:
    """The rows in `tickets` of some tickets, given as (tickets, picks)."""
    runners = runners if pool.is_ordered else np.sort(runners, axis=1)
    return np.searchsorted(_codes(starters, pool.picks, pool.is_ordered), _code(runners, starters))


def _code(runners: np.ndarray, starters: int) -> np.ndarray:
    """The runners of the last axis, read as the digits of one number."""
    return runners @ starters ** np.arange(runners.shape[-1])[::-1]


@cache
def _selections(starters: int, size: int, is_ordered: bool) -> np.ndarray:
    return np.array(list((permutations if is_ordered else combinations)(range(starters), size)))


@cache
def _codes(starters: int, size: int, is_ordered: bool) -> np.ndarray:
    return _code(_selections(starters, size, is_ordered), starters)


@cache
def _cells(starters: int, picks: int, depth: int, is_ordered: bool) -> np.ndarray:
    """The codes of the orders of `depth` horses under which each ticket wins: (orders, tickets)."""
    codes = _codes(starters, depth, True)
    if is_ordered:
        return codes[None]
    subsets = np.sort(_selections(starters, depth, True)[:, _selections(depth, picks, False)], axis=2)
    by_ticket = np.argsort(_code(subsets, starters).ravel(), kind="stable") // subsets.shape[1]
    return codes[by_ticket].reshape(comb(starters, picks), -1).T.copy()
