"""Would following a model have paid? Bets are chosen on blurred odds, and paid at the Club's dividends."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from horse_pipeline.betting import gate
from horse_pipeline.betting.book import Book, market_exponents, open_book
from horse_pipeline.betting.scores import MARKET_PROBABILITY, Estimate, bootstrap
from horse_pipeline.betting.settlement import PROFIT, settle
from horse_pipeline.betting.staking import Staking
from horse_pipeline.betting.strategies import DEFAULT_STRATEGIES, Plan, Strategy, placed_bets, race_facts, wanted_bets
from horse_pipeline.errors import UserError
from horse_pipeline.seasons import SEASON, season_label
from horse_pipeline.warehouse.history import History
from horse_pipeline.warehouse.schema import HAS_RUN, RACE_KEY, RUNNER_KEY

BACKTEST_STAKING = Staking(bankroll_hkd=100_000, flat_hkd=100)
FEWEST_TO_CHOOSE = 100
"""Races with a bet that a plan needs in the earlier seasons before its return there counts for anything."""
TRIAL_KEY = ["model", "pool", "strategy"]
TRIALS = pl.Schema(dict.fromkeys([*TRIAL_KEY, "setting"], pl.String))
"""A strategy tried again with other stakes, seeds or test races is another chance to be lucky."""
BASES = ("headline", "optimistic", "market")
"""The model at blurred odds; the model at final odds; the blurred odds' own probabilities in place of the model's."""
VERDICTS: dict[str, Any] = {
    **dict.fromkeys([*TRIAL_KEY, "rule", "choices"], pl.String),
    "threshold": pl.Float64,
    "classes": pl.List(pl.String),
    **{f"{basis}_{count}": pl.Int64 for basis in BASES for count in ("bets", "races")},
    **{f"{basis}_{end}": pl.Float64 for basis in BASES for end in ("return", "low", "high")},
    **dict.fromkeys(["staked_hkd", "drawdown_hkd", "risk_of_ruin", "corrected_low"], pl.Float64),
    "tried": pl.Int64,
    **dict.fromkeys(["has_rebate", "is_tuned_on", "is_proven"], pl.Boolean),
}
"""`choices` lists each season's plan; `threshold` and `classes` are the plan for the races that come next."""


@dataclass(frozen=True)
class Backtest:
    verdicts: pl.DataFrame
    """A row of VERDICTS for each model and strategy."""
    profits: dict[tuple[str, str, str], dict[str, np.ndarray]]
    """By TRIAL_KEY and basis, the profit at each of `days`."""
    days: pl.Series
    races: int
    staking: Staking
    trials: pl.DataFrame
    """A row of TRIALS for each verdict."""


@dataclass(frozen=True)
class Bettor:
    """One book at work on some races, with each ticket's `payout_hkd` for HK$1."""

    book: Book
    races: pl.DataFrame
    days: pl.DataFrame
    staking: Staking

    def follow(self, plan: Plan) -> pl.DataFrame:
        """The totals of every meeting, with or without a bet."""
        bets = placed_bets(wanted_bets(self.book, self.races, plan, self.staking), self.staking)
        totals = (
            bets.with_columns(pl.col("payout_hkd") * pl.col("stake_hkd") * pl.col("kept"))
            .group_by("date")
            .agg(bets=pl.len(), races=pl.n_unique("race_no"), stake=pl.sum("stake_hkd"), profit=PROFIT.sum())
        )
        return self.days.join(totals, on="date", how="left", maintain_order="left").fill_null(0)


def backtest(
    predictions: pl.DataFrame,
    history: History,
    strategies: Sequence[Strategy] = DEFAULT_STRATEGIES,
    staking: Staking = BACKTEST_STAKING,
    tried_before: pl.DataFrame | None = None,
    variant: str = "",
    is_real: bool = True,
) -> Backtest:
    """Run every strategy on every model.

    `tried_before` holds the TRIALS of earlier attempts, which count too, and `variant` tells this attempt's models from
    others of the same names. A test on real races proves nothing if it starts before `gate.TUNED_BEFORE`.
    """
    _require_known_classes(strategies, history)
    runners = _with_odds(predictions, history)
    days = runners.select("date", SEASON).unique().sort("date")
    bettors = _bettors(runners, history, days, staking) if days.height else {}
    # The votes of a model that sees the odds were cast at the final odds, which would leak into the headline.
    sighted = set(runners.filter((pl.col("early_probability") - pl.col("win_probability")).abs() > 1e-9)["model"])
    trials = {
        (model, strategy.plans()[0].pool, strategy.name): strategy
        for model in bettors
        for strategy in strategies
        if not (strategy.rule == "polling" and model in sighted)
    }
    setting = f"{_period(days['date'], history)}, {variant}, {staking}"
    tried_now = pl.DataFrame([(*key, setting) for key in trials], TRIALS, orient="row")
    tried = (tried_now if tried_before is None else pl.concat([tried_before, tried_now])).n_unique()
    verdicts, profits = [], {}
    for key, strategy in trials.items():
        plans, results = _walk_forward(strategy, bettors[key[0]])
        verdicts.append(dict(zip(TRIAL_KEY, key, strict=True)) | _describe(plans) | _judge(results, staking, tried))
        profits[key] = {basis: result["profit"].to_numpy() for basis, result in results.items()}
    is_tuned_on = is_real and (days["date"] < gate.TUNED_BEFORE).any()
    table = pl.DataFrame(verdicts, VERDICTS).fill_nan(None)
    table = table.with_columns(pl.col("is_proven") & (not is_tuned_on), is_tuned_on=is_tuned_on)
    return Backtest(table, profits, days["date"], runners.n_unique(RACE_KEY), staking, tried_now)


def estimate(verdict: dict[str, Any], basis: str) -> Estimate:
    return Estimate(*np.array([verdict[f"{basis}_{end}"] for end in ("return", "low", "high")], float).tolist())


def _period(days: pl.Series, history: History) -> str:
    """A period that runs to the latest result stays the same period as results come in."""
    is_current = days.max() == history.runners.filter(HAS_RUN)["date"].max()
    return f"from {days.min()!s} to {'date' if is_current else days.max()!s}"


def _require_known_classes(strategies: Sequence[Strategy], history: History) -> None:
    known = set(history.races["race_class"].drop_nulls())
    if unknown := {name for strategy in strategies for name in strategy.classes} - known:
        raise UserError(f"No race is of class {', '.join(sorted(unknown))}. There are: {', '.join(sorted(known))}.")


def _with_odds(predictions: pl.DataFrame, history: History) -> pl.DataFrame:
    """The predictions of the races in which every starter has a number and odds."""
    starters = history.fields().filter(HAS_RUN).select(*RUNNER_KEY, "horse_no", "race_class", "win_odds")
    runners = predictions.drop("horse_no", "race_class", "win_odds", strict=False).join(starters, on=RUNNER_KEY)
    is_whole = pl.all_horizontal(pl.col("horse_no", "win_odds", "early_odds", "early_probability").is_not_null())
    return runners.filter(is_whole.all().over("model", *RACE_KEY))


def _bettors(
    runners: pl.DataFrame, history: History, days: pl.DataFrame, staking: Staking
) -> dict[str, dict[str, Bettor]]:
    exponents = market_exponents(history, before=days["date"][0])
    tested = history.where(pl.col("date").is_in(days["date"].implode()))

    def settled(rows: pl.DataFrame) -> Book:
        book = open_book(rows, exponents)
        paid = {pool: settle(rows.with_columns(stake_hkd=1), tested) for pool, rows in book.tickets.items()}
        return replace(book, tickets=paid)

    at_the_gate = runners.with_columns(win_probability="early_probability", win_odds="early_odds")
    public = at_the_gate.sort("model").unique(RUNNER_KEY, keep="first")
    market = settled(public.with_columns(win_probability=MARKET_PROBABILITY, order_exponents=pl.lit(exponents)))
    bettors = {}
    for model in runners["model"].unique().sort():
        early, final = at_the_gate.filter(model=model), runners.filter(model=model)
        books, races = (settled(early), settled(final), market), race_facts(early)
        bettors[model] = {basis: Bettor(book, races, days, staking) for basis, book in zip(BASES, books, strict=True)}
    return bettors


def _walk_forward(
    strategy: Strategy, bettors: dict[str, Bettor]
) -> tuple[dict[int | None, Plan], dict[str, pl.DataFrame]]:
    """Each season's plan (None is the season to come), and the meetings' totals under those plans on each basis."""
    headline = {plan: bettors["headline"].follow(plan) for plan in strategy.plans()}
    seasons = bettors["headline"].days["season"].unique().sort()
    plans = {season: _best(headline, pl.col("season") < season) for season in seasons}
    results = {}
    for basis, bettor in bettors.items():
        totals = headline if basis == "headline" else {plan: bettor.follow(plan) for plan in set(plans.values())}
        results[basis] = pl.concat(totals[plan].filter(season=season) for season, plan in plans.items())
    return plans | {None: _best(headline, pl.lit(True))}, results


def _best(totals: dict[Plan, pl.DataFrame], is_earlier: pl.Expr) -> Plan:
    """The plan with the best return in the earlier meetings, or the first if none has bet enough to tell."""

    def earlier_return(plan: Plan) -> float:
        races, stake, profit = totals[plan].filter(is_earlier).select("races", "stake", "profit").sum().row(0)
        return profit / stake if races >= FEWEST_TO_CHOOSE else -np.inf

    return max(totals, key=earlier_return)


def _describe(plans: dict[int | None, Plan]) -> dict[str, Any]:
    coming = plans[None]
    by_season = "; ".join(f"{season_label(season)}: {plan}" for season, plan in plans.items() if season is not None)
    choices = by_season if len(set(plans.values())) > 1 else str(coming)
    return {"rule": coming.rule, "choices": choices, "threshold": coming.threshold, "classes": list(coming.classes)}


def _judge(results: dict[str, pl.DataFrame], staking: Staking, tried: int) -> dict[str, Any]:
    verdict: dict[str, Any] = {}
    for basis, result in results.items():
        value, low, high = bootstrap(result["profit"], result["stake"])
        figures = {"bets": result["bets"].sum(), "races": result["races"].sum(), "return": value, "low": low}
        verdict |= {f"{basis}_{name}": figure for name, figure in (figures | {"high": high}).items()}
    profit, stake = (results["headline"][name].to_numpy() for name in ("profit", "stake"))
    low = gate.corrected_low(profit, stake, tried)
    return verdict | {
        "staked_hkd": float(stake.sum()),
        "drawdown_hkd": gate.drawdown(profit),
        "risk_of_ruin": gate.risk_of_ruin(profit, staking.bankroll_hkd),
        "corrected_low": low,
        "tried": tried,
        "has_rebate": staking.has_rebate,
        "is_proven": gate.is_proven(estimate(verdict, "headline"), low, verdict["headline_races"]),
    }
