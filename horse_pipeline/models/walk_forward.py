"""Out-of-sample prediction: each test season by a model trained on the races before it."""

from dataclasses import dataclass
from datetime import date, timedelta
from typing import TYPE_CHECKING

import polars as pl

from horse_pipeline.betting.drift import blur
from horse_pipeline.errors import UserError
from horse_pipeline.seasons import season_of, season_start
from horse_pipeline.warehouse.schema import PREDICTIONS, RUNNER_KEY

if TYPE_CHECKING:
    from horse_pipeline.models.predictor import Predictor

TEST_SEASONS = 3


@dataclass(frozen=True)
class Period:
    first: date
    last: date

    def rows(self, features: pl.DataFrame) -> pl.DataFrame:
        return features.filter(pl.col("date").is_between(self.first, self.last), "has_run")


def periods_to_test(features: pl.DataFrame, first: date | None = None, last: date | None = None) -> list[Period]:
    """The test period, cut into seasons. By default it is the last three, less any that training needs."""
    days = features.filter("has_run")["date"].unique().sort().to_list()
    if not days:
        raise UserError("No race has a result yet. Import or crawl past races first.")
    start, end = first or days[0], last or days[-1]
    if first is None:
        seasons = sorted({season_of(day) for day in days if day <= end})
        if len(seasons) > 1:
            start = season_start(seasons[max(1, len(seasons) - TEST_SEASONS)])
        elif seasons:  # one season only: its last third
            within = [day for day in days if day <= end]
            start = within[len(within) * 2 // 3]
    tested = sorted({season_of(day) for day in days if start <= day <= end})
    if not tested:
        raise UserError(
            f"The test period, {start} to {end}, holds no race with a result. The history runs from {days[0]} to "
            f"{days[-1]}: choose --test-from and --test-to within it."
        )
    return [Period(max(start, season_start(s)), min(end, season_start(s + 1) - timedelta(1))) for s in tested]


def out_of_sample(predictor: "Predictor", runners: pl.DataFrame) -> pl.DataFrame:
    """The rows of the `predictions` table for feature rows of races that have been run."""
    if runners["date"].le(predictor.trained_through).any():
        raise ValueError(
            f"{predictor.name} was trained on races to {predictor.trained_through}, so cannot test on them"
        )
    runners = predictor.usable(runners)
    if runners.is_empty():
        return PREDICTIONS.conform()
    early = blur(runners)
    predictions = predictor.predict(runners)
    # What a bettor could have known: the model's view had it seen the odds before they closed.
    bettors = (
        predictor.score(early.with_columns(win_odds="early_odds")) if predictor.architecture.sees_odds else predictions
    )
    return PREDICTIONS.conform(
        predictions.join(early.select(*RUNNER_KEY, "early_odds"), on=RUNNER_KEY).join(
            bettors.select(*RUNNER_KEY, early_probability="win_probability"), on=RUNNER_KEY
        )
    )
