"""A model's chance and the public's likely price for the likeliest tickets of every pool.

Only winning tickets have a dividend on record, so no real dividend can choose a bet. A ticket's price is estimated from
the win odds: the public is taken to share out each pool by the chances that those odds imply.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import date, timedelta
from math import comb, perm

import numpy as np
import polars as pl

from horse_pipeline.betting.ordering import fit_exponents
from horse_pipeline.betting.pools import DEEPEST, POOLS, Finishes, Pool, tickets
from horse_pipeline.betting.scores import HAS_ALL_ODDS, MARKET_PROBABILITY
from horse_pipeline.warehouse.history import History
from horse_pipeline.warehouse.schema import HAS_RUN, RACE_KEY

CANDIDATES = 20
"""Tickets considered in each pool. Far down the list, an apparent edge is error in the model or in the price."""
LOWEST_PRICE = 1.01
ORDERS_IN_A_BATCH = 500_000
MARKET_MEMORY = timedelta(days=3 * 365)
TICKETS = pl.Schema(
    {
        "date": pl.Date,
        "race_no": pl.Int32,
        "pool": pl.String,
        "combination": pl.String,
        "rank": pl.Int64,
        "probability": pl.Float64,
        "price": pl.Float64,
        "starters": pl.Int64,
        "winners": pl.Int64,
        "ticket": pl.Int64,
    }
)
"""`rank` 1 is the likeliest, `price` is for HK$1 with the stake, and `ticket` is the row in `pools.tickets`."""


@dataclass(frozen=True)
class Book:
    tickets: dict[str, pl.DataFrame]
    """For each pool, rows of TICKETS in order of race and rank."""
    placings: dict[tuple[date, int], np.ndarray]
    """For each race, `Finishes.placings`."""


def market_exponents(history: History, before: date) -> list[float]:
    """The exponents that turned the win odds into finishing orders in the three years before a day."""
    recent = history.runners.filter(HAS_RUN, pl.col("date").is_between(before - MARKET_MEMORY, before, closed="left"))
    priced = recent.filter(HAS_ALL_ODDS)
    return fit_exponents(priced.with_columns(win_probability=MARKET_PROBABILITY))


def open_book(runners: pl.DataFrame, public_exponents: Sequence[float]) -> Book:
    """The book of one model, from each runner's `horse_no`, `win_probability`, `order_exponents` and `win_odds`.

    A race in which any runner lacks odds has no prices.
    """
    races = (
        runners.sort(*RACE_KEY, "horse_no")
        .group_by(RACE_KEY, maintain_order=True)
        .agg("horse_no", pl.first("order_exponents"), win="win_probability", odds="win_odds", starters=pl.len())
        .with_row_index("race")
    )
    parts = defaultdict(list)
    placings: dict[tuple[date, int], np.ndarray] = {}
    for batch, exponents in _batches(races):
        numbers, win, odds = (np.array(batch[name].to_list(), float) for name in ("horse_no", "win", "odds"))
        odds[np.isnan(odds).any(axis=1)] = np.nan
        model, public = Finishes(win, exponents), Finishes(1 / odds, public_exponents)
        placings.update(zip(batch.select(RACE_KEY).rows(), model.placings(), strict=True))
        for pool in POOLS.values():
            if model.starters >= pool.fewest_starters:
                prices = odds if pool.name == "WIN" else (1 - pool.takeout) / public.chances(pool)
                parts[pool].append(_likeliest(pool, batch["race"].to_numpy(), numbers, model.chances(pool), prices))
    return Book({name: _as_frame(pool, races, parts[pool]) for name, pool in POOLS.items()}, placings)


def _batches(races: pl.DataFrame) -> Iterator[tuple[pl.DataFrame, list[float]]]:
    """Races with the same number of runners and the same exponents, a few at a time."""
    for (starters, exponents), alike in races.group_by("starters", "order_exponents"):
        for batch in alike.iter_slices(1 + ORDERS_IN_A_BATCH // perm(starters, min(starters, DEEPEST))):
            yield batch, list(exponents)


def _likeliest(
    pool: Pool, races: np.ndarray, numbers: np.ndarray, chances: np.ndarray, prices: np.ndarray
) -> dict[str, np.ndarray]:
    count, starters = numbers.shape
    kept = min(chances.shape[1], max(CANDIDATES, starters))
    row = np.repeat(np.arange(count), kept)
    ticket = np.argpartition(chances, -kept, axis=1)[:, -kept:].ravel()
    ticket = ticket[np.lexsort((ticket, -chances[row, ticket], row))]
    return {
        "race": races[row],
        "horses": numbers[row[:, None], tickets(pool, starters)[ticket]].astype(int),
        "rank": np.tile(np.arange(1, kept + 1), count),
        "probability": chances[row, ticket],
        "price": prices[row, ticket].clip(LOWEST_PRICE),
        "winners": np.full(len(row), comb(pool.depth(starters), pool.picks)),
        "ticket": ticket,
    }


def _as_frame(pool: Pool, races: pl.DataFrame, parts: list[dict[str, np.ndarray]]) -> pl.DataFrame:
    if not parts:
        return TICKETS.to_frame()
    columns = {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
    combination = pl.concat_str([pl.Series(horse) for horse in columns.pop("horses").T], separator=" ")
    rows = pl.DataFrame(columns).with_columns(pl.col("price").fill_nan(None), pool=pl.lit(pool.name))
    rows = rows.with_columns(combination=combination).join(races.select("race", *RACE_KEY, "starters"), on="race")
    return rows.sort("race", "rank").select(TICKETS.names()).cast(TICKETS)
