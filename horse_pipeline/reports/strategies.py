"""The strategy report: what each way of betting would have returned, and whether any has an edge."""

from typing import Any

import numpy as np
import polars as pl

from horse_pipeline.betting import gate
from horse_pipeline.betting.backtest import BASES, TRIAL_KEY, Backtest, estimate
from horse_pipeline.betting.book import CANDIDATES
from horse_pipeline.betting.drift import GATE_DRIFT
from horse_pipeline.betting.pools import POOLS
from horse_pipeline.reports import charts
from horse_pipeline.reports.page import render

BASIS_NAMES = dict(zip(BASES, ("headline", "on final odds", "market"), strict=True))


def strategy_report(result: Backtest, simulated: bool) -> str:
    rows = [verdict | {basis: estimate(verdict, basis) for basis in BASES} for verdict in result.verdicts.to_dicts()]
    nearest = nearest_to_proof(result.verdicts)
    return render(
        "strategies.html",
        simulated,
        result=result,
        summary=summary(result.verdicts),
        rows=rows,
        pools={name: _pool(result, own) for name in POOLS if (own := [row for row in rows if row["pool"] == name])},
        nearest=nearest and _nearest(result, nearest),
        fewest_races=gate.FEWEST_RACES,
        candidates=CANDIDATES,
        drift=GATE_DRIFT,
    )


def nearest_to_proof(verdicts: pl.DataFrame) -> dict[str, Any] | None:
    """A proven verdict, or else the one with the highest corrected low end, those with enough races first."""
    order = ["is_proven", pl.col("headline_races") >= gate.FEWEST_RACES, "corrected_low"]
    ranked = verdicts.drop_nulls(["corrected_low", "headline_low"]).sort(order, descending=True, maintain_order=True)
    return ranked.row(0, named=True) if ranked.height else None


def summary(verdicts: pl.DataFrame) -> str:
    """The backtest's outcome in two sentences."""
    if verdicts.is_empty():
        return "No edge is proven: no predicted race has odds for every starter, so no strategy could be tried."
    proven, tried, best = verdicts["is_proven"].sum(), verdicts["tried"][0], nearest_to_proof(verdicts)
    outcome = f"An edge is proven for {proven} of the" if proven else "No edge is proven by any of the"
    example = f" {'Surest' if proven else 'Nearest'} is {gate.in_words(best)}." if best else ""
    return f"{outcome} {tried} strategies tried.{example}"


def _bankroll(result: Backtest, verdict: dict[str, Any], basis: str) -> tuple[pl.Series, np.ndarray]:
    profits = result.profits[tuple(verdict[name] for name in TRIAL_KEY)][basis]
    return result.days, result.staking.bankroll_hkd + profits.cumsum()


def _chart(result: Backtest, curves: dict[str, tuple[pl.Series, np.ndarray]]) -> str:
    return charts.lines(curves, y_label="Bankroll, HK$", y_format=",.0f", level=result.staking.bankroll_hkd)


def _nearest(result: Backtest, verdict: dict[str, Any]) -> dict[str, Any]:
    curves = {name: _bankroll(result, verdict, basis) for basis, name in BASIS_NAMES.items()}
    if np.array_equal(curves["headline"][1], curves["on final odds"][1]):  # it would hide the headline
        del curves["on final odds"]
    return verdict | {basis: estimate(verdict, basis) for basis in BASES} | {"chart": _chart(result, curves)}


def _pool(result: Backtest, rows: list[dict[str, Any]]) -> dict[str, Any]:
    curves = {f"{row['model']}, {row['strategy']}": _bankroll(result, row, "headline") for row in rows}
    return {"rows": rows, "chart": _chart(result, curves)}
