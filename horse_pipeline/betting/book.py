"""The tickets that a strategy chooses among: the likeliest of every pool, for one race or for years of them."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import date

import polars as pl

from horse_pipeline.betting.ordering import Order
from horse_pipeline.betting.pools import POOLS, Finishes
from horse_pipeline.betting.quotes import CANDIDATES, TICKETS, PricedRaces
from horse_pipeline.warehouse.schema import RACE_KEY

QUOTES = pl.Schema(TICKETS | {"ticket": pl.Int64} | dict.fromkeys(("pool_share", "takeout", "rebate"), pl.Float64))
"""`ticket` is the row in `pools.tickets`, and `pool_share` the part of the pool that a winning combination gets."""


@dataclass(frozen=True)
class Book:
    tickets: dict[str, pl.DataFrame]
    """For each pool, rows of QUOTES in order of race and rank."""
    orders: dict[tuple[date, int], tuple[Order, int]]
    """For each race, the model of its finishing order and the places that it pays."""

    def finishes(self, day: date, race_no: int) -> Finishes:
        return Finishes(*self.orders[day, race_no])


def open_book(batches: Iterable[PricedRaces], pools: Iterable[str] = POOLS, limit: int = CANDIDATES) -> Book:
    names = list(pools)
    parts: dict[str, list[pl.DataFrame]] = defaultdict(lambda: [QUOTES.to_frame()])
    orders: dict[tuple[date, int], tuple[Order, int]] = {}
    for races in batches:
        orders |= {key: (races.order.race(index), races.places) for index, key in enumerate(races.keys.rows())}
        for name in races.pools.keys() & names:
            parts[name].append(races.likeliest(races.pools[name], limit)[QUOTES.names()])
    return Book({name: pl.concat(parts[name], rechunk=True).sort(*RACE_KEY, "rank") for name in names}, orders)
