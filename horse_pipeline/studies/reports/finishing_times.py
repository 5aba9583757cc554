"""The part of the report on Liu (2018) that is about predicted times: their errors, and their spread in a race."""

from collections.abc import Iterator
from typing import Any

import polars as pl

from horse_pipeline.reports import charts
from horse_pipeline.studies.claims import Claim, lead_claim, verdict
from horse_pipeline.studies.results import Results
from horse_pipeline.studies.scorecard import Scorecard
from horse_pipeline.warehouse.schema import RACE_KEY

PAPER_MSE = {
    "regression": 417.7,
    "regression_no_odds": 461.2,
    "regression_no_weather": 556.4,
    "regression_no_weather_no_odds": 515.2,
    "regression_bn": 3.68,
}
PAPER_MAE = {"regression": 18.43, "regression_bn": 1.42}
SPREADS_OF = ("regression", "regression_bn")
BANDS = 5
PREDICTED_S = pl.col("head_1").cast(pl.Float64)


def timed(results: Results, cell: str) -> Scorecard:
    """Its scorecard, with each race's `mse`, `mae` and `spread_s`: its slowest predicted time less its fastest."""
    error = PREDICTED_S - pl.col("finish_time_s")
    by_seed = (
        results.runners(cell)
        .group_by("seed", *RACE_KEY, maintain_order=True)
        .agg(mse=error.pow(2).mean(), mae=error.abs().mean(), spread_s=PREDICTED_S.max() - PREDICTED_S.min())
    )
    return results.scorecards[cell].plus(by_seed)


def claims(results: Results) -> Iterator[Claim]:
    for text, worse, better in (
        ("Batch normalisation cuts the error: MSE saved, s²", "regression", "regression_bn"),
        ("Weather cuts the error: MSE saved, s²", "regression_no_weather", "regression"),
    ):
        paper = PAPER_MSE[worse] - PAPER_MSE[better]
        yield lead_claim(text, paper, timed(results, worse), timed(results, better), "mse", "+.3g")
    spread, hit = ((pl.col(name) - pl.col(name).mean()) / pl.col(name).std(ddof=0) for name in ("spread_s", "hit"))
    races = timed(results, "regression_bn").with_columns(r=(-spread * hit).fill_nan(None))
    text = "A narrow spread of predicted times goes with accuracy: correlation"
    yield Claim(text, None, races.mean("r"), len(races), "+.2f", verdict(races.mean("r")))


def section(results: Results) -> dict[str, Any]:
    cells = [name for name in results.outcomes if name.startswith(("regression", "time_decoder"))]
    scorecards = {cell: timed(results, cell) for cell in cells}
    rows = [
        {"label": results.labels[cell], "paper_mse": PAPER_MSE.get(cell), "paper_mae": PAPER_MAE.get(cell)}
        | {name: scorecard.mean(name) for name in ("mse", "mae", "spread_s")}
        for cell, scorecard in scorecards.items()
    ]
    bands = {results.labels[cell]: _bands(scorecards[cell]) for cell in SPREADS_OF}
    figures = {
        "Accuracy": _against_spread(bands, "hit", ".0%"),
        "WIN return": _against_spread(bands, "WIN_return", "+.0%"),
    }
    return {"rows": rows, "charts": figures, "bands": BANDS, "band_races": len(scorecards[cells[0]]) // BANDS}


def _bands(scorecard: Scorecard) -> list[Scorecard]:
    band = (pl.col("spread_s").rank("ordinal") - 1) * BANDS // pl.len()
    return [scorecard.where(band == number) for number in range(BANDS)]


def _against_spread(bands: dict[str, list[Scorecard]], column: str, spec: str) -> str:
    series = {
        label: ([band.mean("spread_s").value for band in own], [band.mean(column) for band in own])
        for label, own in bands.items()
    }
    return charts.lines(series, "Spread of a race's predicted times, s", y_format=spec)
