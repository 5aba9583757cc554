"""Which tickets to back. The backtest and race day both place their bets here."""

from dataclasses import dataclass
from itertools import pairwise
from typing import Literal, Self

import numpy as np
import polars as pl
from pydantic import BaseModel, Field, model_validator

from horse_pipeline.betting.book import Book
from horse_pipeline.betting.kelly import exclusive_outcomes
from horse_pipeline.betting.pools import POOLS, Pool, pool_named, wins_by_placing
from horse_pipeline.betting.scores import top_picks
from horse_pipeline.betting.staking import MIN_EDGE, Staking, kelly_stakes, with_terms, within_caps
from horse_pipeline.errors import UserError
from horse_pipeline.warehouse.schema import RACE_KEY

Rule = Literal["top_pick", "value", "polling", "class_filter", "kelly"]

DEFAULT_THRESHOLDS: dict[Rule, list[float]] = {
    "top_pick": [0.0],
    "value": [MIN_EDGE, 0.0, 0.1, 0.2, 0.4],
    "polling": [0.5, 0.75, 1.0],
    "class_filter": [0.0],
    "kelly": [MIN_EDGE],
}
VALUE_RULES = ("value", "kelly")
HANDICAP_CLASSES = [f"Class {number}" for number in range(1, 6)]


@dataclass(frozen=True)
class Plan:
    """A strategy with its choices made."""

    pool: str
    rule: Rule
    threshold: float = 0.0
    classes: tuple[str, ...] = ()

    def __str__(self) -> str:
        limits = {"polling": f"votes from {self.threshold:.0%}"} | dict.fromkeys(
            VALUE_RULES, f"edge from {self.threshold:.0%}"
        )
        return ", ".join(filter(None, [limits.get(self.rule), *self.classes])) or "every race"


class Strategy(BaseModel, frozen=True):
    pool: str = Field(default="WIN", description=f"One of {', '.join(POOLS)}.")
    rule: Rule = Field(description="How tickets are chosen. Kelly sizes its own stakes; the others are flat.")
    thresholds: list[float] = Field(
        default=[],
        description="Least edge (value, kelly) or share of votes (polling), to be chosen among on earlier seasons. "
        "The first serves until there is an earlier season. Empty for the rule's own list.",
    )
    classes: list[str] = Field(
        default=[], description="Bet only in these classes; class_filter chooses one of them. Empty for all."
    )

    @model_validator(mode="after")
    def _check(self) -> Self:
        pool_named(self.pool)
        if self.thresholds and self.rule not in (*VALUE_RULES, "polling"):
            raise UserError(f"The {self.rule} rule has no threshold.")
        if not all(0 <= threshold <= (1 if self.rule == "polling" else 100) for threshold in self.thresholds):
            raise UserError(f"Thresholds are shares, such as 0.1 for 10%, and not below 0: {self.thresholds}.")
        return self

    @property
    def name(self) -> str:
        details = [*(f"{threshold:g}" for threshold in self.thresholds), *self.classes]
        return self.rule.replace("_", " ") + (f" ({', '.join(details)})" if details else "")

    def plans(self) -> list[Plan]:
        """What it chooses among. The first is the one to follow with nothing to go on."""
        choices = [tuple(self.classes)]
        if self.rule == "class_filter":
            choices += [(name,) for name in self.classes or HANDICAP_CLASSES]
        thresholds = self.thresholds or DEFAULT_THRESHOLDS[self.rule]
        pool = pool_named(self.pool).name
        return [Plan(pool, self.rule, threshold, classes) for threshold in thresholds for classes in choices]


DEFAULT_STRATEGIES = tuple(Strategy(pool=pool, rule=rule) for pool in POOLS for rule in DEFAULT_THRESHOLDS)


def race_facts(runners: pl.DataFrame) -> pl.DataFrame:
    """What a plan asks of each race: its `race_class`, and the `votes` for one model's top pick."""
    return top_picks(runners).select(*RACE_KEY, "race_class", "votes")


def wanted_bets(book: Book, races: pl.DataFrame, plan: Plan, staking: Staking) -> pl.DataFrame:
    """The tickets that a plan backs in `races` (see `race_facts`), with `stake_hkd` before the caps."""
    pool, tickets = POOLS[plan.pool], book.tickets[plan.pool]
    if plan.classes:
        races = races.filter(pl.col("race_class").is_in(plan.classes))
    if plan.rule == "polling":
        races = races.filter(pl.col("votes") >= plan.threshold - 1e-6)
    chance = pl.col("probability")
    edge = chance * pl.col("price") - 1 + (1 - chance) * staking.rebate(pool)
    is_wanted = edge >= plan.threshold if plan.rule in VALUE_RULES else pl.col("rank") == 1
    tickets = tickets.filter(is_wanted, pl.col("price").is_not_null())
    tickets = tickets.join(races, on=RACE_KEY, how="semi", maintain_order="left")
    stakes = _kelly(book, pool, tickets, staking) if plan.rule == "kelly" else float(staking.flat_hkd)
    return tickets.with_columns(stake_hkd=stakes, rule=pl.lit(plan.rule))


def placed_bets(wanted: pl.DataFrame, staking: Staking, spent_hkd: float = 0) -> pl.DataFrame:
    """The bets within the caps, less any value bet whose edge is gone at that size (no rebate, or a crowded pool)."""
    bets = with_terms(within_caps(wanted, staking, spent_hkd), staking)
    return bets.filter(~pl.col("rule").is_in(VALUE_RULES) | (pl.col("expected_hkd") > 0))


def _kelly(book: Book, pool: Pool, tickets: pl.DataFrame, staking: Staking) -> np.ndarray:
    probability, price, ticket = (tickets[name].to_numpy(writable=True) for name in ("probability", "price", "ticket"))
    races = tickets.with_row_index("row").unique(RACE_KEY, keep="first", maintain_order=True)
    spans = pairwise([*races["row"], tickets.height])
    stakes = np.zeros(tickets.height)
    facts = races.select(*RACE_KEY, "starters", "winners").rows()
    for (start, end), (day, race_no, starters, winners) in zip(spans, facts, strict=True):
        if pool.pays_places:
            wins, chances = wins_by_placing(pool, starters)[ticket[start:end]], book.placings[day, race_no].copy()
        else:
            wins, chances = exclusive_outcomes(probability[start:end])
        stakes[start:end] = kelly_stakes(pool, wins, chances, price[start:end], staking, winners)
    return stakes
