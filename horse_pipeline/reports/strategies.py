"""The strategy report: what each way of betting would have returned, and whether any has an edge."""

from typing import Any

import numpy as np
import polars as pl

from horse_pipeline.betting import gate
from horse_pipeline.betting.backtest import BASES, Backtest, estimate
from horse_pipeline.betting.book import CANDIDATES
from horse_pipeline.betting.drift import GATE_DRIFT
from horse_pipeline.betting.pools import POOLS
from horse_pipeline.reports import charts
from horse_pipeline.reports.page import render

BASIS_NAMES = dict(zip(BASES, ("headline", "on final odds", "market"), strict=True))


def strategy_report(result: Backtest, simulated: bool) -> str:
    rows = [verdict | {basis: estimate(verdict, basis) for basis in BASES} for verdict in result.verdicts.to_dicts()]
    nearest = gate.nearest_to_proof(result.verdicts)
    return render(
        "strategies.html",
        simulated,
        result=result,
        summary=gate.summary(result.verdicts),
        rows=rows,
        pools={name: _pool(result, own) for name in POOLS if (own := [row for row in rows if row["pool"] == name])},
        nearest=nearest and _nearest(result, nearest),
        fewest_races=gate.FEWEST_RACES,
        late_money=gate.LATE_MONEY,
        candidates=CANDIDATES,
        drift=GATE_DRIFT,
    )


def _bankroll(result: Backtest, verdict: dict[str, Any], basis: str) -> tuple[pl.Series, np.ndarray]:
    profits = result.profits[verdict["model"], verdict["pool"], verdict["strategy"]][basis]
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
