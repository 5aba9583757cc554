"""Forecasts each runner's final win odds from its predicted places and the network's heads, with an 80% interval."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl

from horse_pipeline.features.scales import FIELD_SIZE
from horse_pipeline.warehouse.schema import RACE_KEY

COLUMNS = ["forecast_odds", "forecast_odds_low", "forecast_odds_high"]
COVERAGE = 0.8
LEAST_RUNNERS = 100


@dataclass(frozen=True)
class OddsForecast:
    """Two linear fits on held-out races: one for the log odds, and one for the log size of its error."""

    centre: list[float]
    spread: list[float]
    quantiles: list[float]
    """The interval's ends, in units of the expected error."""

    @classmethod
    def fit(cls, runners: pl.DataFrame) -> Self | None:
        """None where the history has too few odds to learn from."""
        is_priced = runners["win_odds"].is_not_null().to_numpy()
        if is_priced.sum() < LEAST_RUNNERS:
            return None
        terms, actual = _terms(runners)[is_priced], np.log(runners["win_odds"].to_numpy()[is_priced])
        centre = _ridge(terms, actual)
        errors = actual - terms @ centre
        spread = _ridge(terms, np.log(np.abs(errors) + 0.1))
        quantiles = np.quantile(errors / np.exp(terms @ spread), [(1 - COVERAGE) / 2, (1 + COVERAGE) / 2])
        return cls(centre.tolist(), spread.tolist(), quantiles.tolist())

    def predict(self, runners: pl.DataFrame) -> pl.DataFrame:
        terms = _terms(runners)
        centre, spread = terms @ self.centre, np.exp(terms @ self.spread)
        logs = centre[:, None] + spread[:, None] * np.array([0, *self.quantiles])
        return pl.DataFrame(np.exp(logs).clip(1, 999), schema=COLUMNS, orient="row")


def _terms(runners: pl.DataFrame) -> np.ndarray:
    """Needs the predicted probabilities, `career.starts`, and a column `head_i` for each head."""
    heads = pl.col("^head_.*$")
    shifted = heads - heads.max().over(RACE_KEY)
    win, starts = pl.col("win_probability").log(), pl.col("career.starts")
    terms = runners.select(
        shifted - shifted.exp().sum().over(RACE_KEY).log(),
        win=win,
        win_squared=win.clip(-7) ** 2,
        placed=pl.col("place_probability"),
        field=FIELD_SIZE.log(),
        is_debut=starts == 0,
        greenness=1 / (1 + starts),
        constant=1,
    )
    return terms.cast(pl.Float64).to_numpy()


def _ridge(terms: np.ndarray, target: np.ndarray) -> np.ndarray:
    return np.linalg.solve(terms.T @ terms + np.eye(terms.shape[1]), terms.T @ target)
