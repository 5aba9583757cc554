"""The odds that a bettor sees at the gate, given the final odds, which nobody sees until betting has closed.

Within a race, log gate odds = slope * log final odds + normal noise, rescaled to the same overround.
A slope below 1 says that late money shortens favourites and lets outsiders drift.
"""

from dataclasses import dataclass

import numpy as np
import polars as pl

from horse_pipeline.warehouse.schema import RACE_KEY, RUNNER_KEY

DISPLAY_CAP = 99
"""The tote board of 2008-10 showed no longer price, so such a price says little."""


@dataclass(frozen=True)
class Drift:
    slope: float
    noise_sd: float


GATE_DRIFT = Drift(slope=0.903, noise_sd=0.225)
"""Fitted on 1,364 races of 2008-10 by `python -m horse_pipeline_tests.benchmarks.drift`."""


def fit_drift(runners: pl.DataFrame) -> Drift:
    """Least squares within races, on rows with RACE_KEY, `gate_odds` and the final `win_odds`."""
    known = runners.filter(pl.col("win_odds") < DISPLAY_CAP, pl.col("gate_odds").is_not_null())
    logs = pl.col("win_odds", "gate_odds").log()
    final, gate = known.select(logs - logs.mean().over(RACE_KEY)).to_numpy().T
    slope = final @ gate / (final @ final)
    freedom = known.height - known.n_unique(RACE_KEY) - 1
    return Drift(float(slope), float(np.sqrt(np.sum((gate - slope * final) ** 2) / freedom)))


def blur(runners: pl.DataFrame, seed: int = 0, drift: Drift = GATE_DRIFT) -> pl.DataFrame:
    """The rows, in their order, with `early_odds`: one draw of the gate odds, empty where `win_odds` is.

    Each race has its own random stream, so its draw is the same whatever else is in the frame.
    """
    races = runners.select(RUNNER_KEY).with_row_index("row").sort(RUNNER_KEY).group_by(RACE_KEY).agg("row")
    noise = np.zeros(runners.height)
    for day, race_no, rows in races.iter_rows():
        noise[rows] = np.random.default_rng([seed, day.toordinal(), race_no]).normal(0, drift.noise_sd, len(rows))
    odds, drawn = pl.col("win_odds"), pl.col("early_odds")
    overround_ratio = (1 / drawn).sum().over(RACE_KEY) / (1 / odds).sum().over(RACE_KEY)
    return runners.with_columns(early_odds=odds**drift.slope * pl.Series(np.exp(noise))).with_columns(
        (drawn * overround_ratio).clip(lower_bound=1.0)
    )
