"""The odds that a bettor sees at the gate, drawn from the final odds, for the races in which nobody wrote them down.

Within a race, the log share at the gate is a weighted sum of the log final share, `form`'s log win probability and its
forecast of the log share, plus normal noise. So the horses that `form` likes are longer at the gate than at the close.
"""

from dataclasses import dataclass

import numpy as np
import polars as pl

from horse_pipeline.warehouse.schema import RACE_KEY, RUNNER_KEY

DISPLAY_CAP = 99
"""The tote board of 2008-10 showed no longer price, so such a price says little."""
_FINAL = -pl.col("win_odds").log()
_FORM = pl.when(pl.col("form_probability").is_not_null().all().over(RACE_KEY)).then(pl.col("form_probability").log())
_FORECAST = pl.when(pl.col("forecast_odds").is_not_null().all().over(RACE_KEY)).then(-pl.col("forecast_odds").log())
_TERMS = {"final": _FINAL, "form": pl.coalesce(_FORM, _FINAL), "forecast": pl.coalesce(_FORECAST, _FORM, _FINAL)}


@dataclass(frozen=True)
class Drift:
    weights: tuple[float, ...]
    """Of the final share, of `form`'s probability and of its forecast."""
    noise_sd: float


GATE_DRIFT = Drift(weights=(0.857, -0.243, 0.32), noise_sd=0.216)
"""Fitted on the real gate odds of 2008-10 by `python -m horse_pipeline_tests.benchmarks.tote`."""


def with_form(runners: pl.DataFrame, form: pl.DataFrame | None) -> pl.DataFrame:
    """The rows, in their order, with `form_probability` and `forecast_odds` from `form`'s predictions, if any."""
    runners = runners.drop("form_probability", "forecast_odds", strict=False)
    if form is None:
        return runners.with_columns(form_probability=pl.lit(None, pl.Float64), forecast_odds=pl.lit(None, pl.Float64))
    views = form.select(*RUNNER_KEY, "forecast_odds", form_probability="win_probability")
    return runners.join(views, on=RUNNER_KEY, how="left", maintain_order="left")


def fit_drift(runners: pl.DataFrame, form: pl.DataFrame | None) -> Drift:
    """Least squares within races, on rows with RUNNER_KEY, `gate_odds` and the final `win_odds`."""
    known = with_form(runners, form).filter(pl.col("win_odds") < DISPLAY_CAP, pl.col("gate_odds").is_not_null())
    logs = known.select(*RACE_KEY, gate=-pl.col("gate_odds").log(), **_TERMS)
    columns = pl.exclude(RACE_KEY)
    table = logs.select(columns - columns.mean().over(RACE_KEY)).to_numpy()
    weights = np.linalg.lstsq(table[:, 1:], table[:, 0], rcond=None)[0]
    freedom = known.height - known.n_unique(RACE_KEY) - len(weights)
    noise_sd = np.sqrt(np.sum((table[:, 0] - table[:, 1:] @ weights) ** 2) / freedom)
    return Drift(tuple(weights.round(3).tolist()), round(float(noise_sd), 3))


def blur(
    runners: pl.DataFrame, seed: int = 0, drift: Drift = GATE_DRIFT, form: pl.DataFrame | None = None
) -> pl.DataFrame:
    """The rows, in their order, with `early_odds`: one draw of the gate odds, empty where `win_odds` is.

    `form` has that model's predictions of the races. Each race has its own random stream, so its draw is the same
    whatever else is in the frame.
    """
    races = runners.select(RUNNER_KEY).with_row_index("row").sort(RUNNER_KEY).group_by(RACE_KEY).agg("row")
    noise = np.zeros(runners.height)
    for day, race_no, rows in races.iter_rows():
        noise[rows] = np.random.default_rng([seed, day.toordinal(), race_no]).normal(0, drift.noise_sd, len(rows))
    logs = with_form(runners.select(*RUNNER_KEY, "win_odds"), form).select(**_TERMS).cast(pl.Float64).to_numpy()
    odds, drawn = pl.col("win_odds"), pl.col("early_odds")
    overround_ratio = (1 / drawn).sum().over(RACE_KEY) / (1 / odds).sum().over(RACE_KEY)
    draw = pl.Series(np.exp(noise - logs @ drift.weights), nan_to_null=True)
    return runners.with_columns(early_odds=draw).with_columns((drawn * overround_ratio).clip(lower_bound=1.0))
