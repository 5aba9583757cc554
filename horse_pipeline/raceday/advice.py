"""Whether to bet at all, and then what. Nothing is staked unless a backtest has proven it or the user asks."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import polars as pl

from horse_pipeline.betting.book import TICKETS, Book
from horse_pipeline.betting.gate import in_words
from horse_pipeline.betting.pools import pool_named
from horse_pipeline.betting.staking import MIN_EDGE, Staking
from horse_pipeline.betting.strategies import Plan, placed_bets, race_facts, wanted_bets
from horse_pipeline.models.catalogue import BLEND
from horse_pipeline.raceday.card import ARE_POOL_ODDS
from horse_pipeline.warehouse.schema import RACE_KEY

Stake = Literal["flat", "kelly"]
BETS = pl.Schema(
    {name: TICKETS[name] for name in (*RACE_KEY, "pool", "combination", "probability", "price")}
    | {"stake_hkd": pl.Int64, "rebate_hkd": pl.Float64, "expected_hkd": pl.Float64}
    | {"model": pl.String, "rule": pl.String, "is_proven": pl.Boolean}
)


@dataclass(frozen=True)
class Course:
    """A plan to follow, and on whose probabilities."""

    model: str
    plan: Plan
    is_proven: bool
    needs_rebate: bool = False


@dataclass(frozen=True)
class Advice:
    courses: list[Course]
    verdict: str
    """What the backtests have shown, in words."""


def advise(verdicts: pl.DataFrame | None, stake: Stake | None, pools: Sequence[str], staking: Staking) -> Advice:
    """The value bets that the user asks for, or else each pool's best proven strategy in the backtest's `verdicts`."""
    proven = [] if verdicts is None else _proven(verdicts, staking)
    if proven:
        verdict = "An edge is proven in the backtest for " + "; ".join(map(in_words, proven))
        verdict += ". That assumes odds from the last minutes, and is no promise."
    elif verdicts is None or verdicts.is_empty():
        verdict = "No edge is proven: no strategy has been backtested here (`horse-pipeline run` does that)."
    elif verdicts["is_proven"].any():
        verdict = "No edge is proven for these prices: the backtest found one only with another model or the rebate."
    else:
        verdict = f"No edge is proven by any of the {verdicts['tried'][0]} strategies tried."
    if stake is None:
        return Advice([_course(row) for row in proven], verdict)
    names = dict.fromkeys(pool_named(name).name for name in pools)
    plans = [Plan(name, "kelly" if stake == "kelly" else "value", MIN_EDGE) for name in names]
    return Advice(
        [Course(BLEND.name, plan, is_proven=False) for plan in plans],
        f"{verdict} The stakes are shown because you asked for them, and are not advice.",
    )


def bets_for(
    courses: Sequence[Course], books: Mapping[str, Book], runners: pl.DataFrame, staking: Staking, spent_hkd: float
) -> pl.DataFrame:
    """Rows of BETS. The caps hold for all pools together. `runners` has each model's rows, with the race's class."""
    wanted = [_wanted(course, books[course.model], runners, staking) for course in courses if course.model in books]
    if not wanted:
        return BETS.to_frame()
    bets = placed_bets(pl.concat(wanted), staking, spent_hkd)
    return bets.filter(~pl.col("needs_rebate") | (pl.col("rebate_hkd") > 0)).select(BETS.names()).cast(BETS)


def _wanted(course: Course, book: Book, runners: pl.DataFrame, staking: Staking) -> pl.DataFrame:
    # The proof was made on a pool's odds, and does not hold for others.
    eligible = runners.filter(model=course.model).filter(ARE_POOL_ODDS | (not course.is_proven))
    return wanted_bets(book, race_facts(eligible), course.plan, staking).with_columns(
        model=pl.lit(course.model), is_proven=course.is_proven, needs_rebate=course.needs_rebate
    )


def _proven(verdicts: pl.DataFrame, staking: Staking) -> list[dict[str, Any]]:
    usable = verdicts.filter("is_proven", "is_live", ~pl.col("has_rebate") | staking.has_rebate)
    return usable.sort("corrected_low", descending=True).unique("pool", keep="first", maintain_order=True).to_dicts()


def _course(verdict: dict[str, Any]) -> Course:
    plan = Plan(verdict["pool"], verdict["rule"], verdict["threshold"], tuple(verdict["classes"]))
    return Course(verdict["model"], plan, is_proven=True, needs_rebate=verdict["has_rebate"])
