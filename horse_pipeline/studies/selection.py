"""Two ways of choosing which races to bet on: by polling several seeds, and by likeness to races that paid."""

from dataclasses import dataclass, replace
from itertools import product

import numpy as np
import polars as pl
from scipy.spatial.distance import cdist

from horse_pipeline.betting.scores import top_picks
from horse_pipeline.studies.scorecard import Scorecard, scorecards_of
from horse_pipeline.warehouse.history import History
from horse_pipeline.warehouse.schema import RACE_KEY, RUNNER_KEY

NEIGHBOURS = (10, 25, 50, 100)
SHARES = (1.0, 0.5, 0.25, 0.1)


def poll(runners: pl.DataFrame, history: History) -> Scorecard:
    """Each `seed` votes for its top pick. The scorecard of the vote's winner, with `agreement`: its share of votes.

    A tie goes to the higher mean probability.
    """
    tally = _tally(runners)
    agreement = tally.group_by(RACE_KEY).agg(agreement=pl.col("votes").max() / pl.col("voters").first())
    polls = [tally.with_columns(model=pl.lit("poll"), seed=0)]
    if len(seeds := runners["seed"].unique()) > 1:
        polls += [
            _tally(runners.filter(pl.col("seed") != each)).with_columns(model=pl.lit("less"), seed=each)
            for each in seeds
        ]
    cards = scorecards_of(pl.concat(polls), history)
    without_each = cards["less"].seeds if "less" in cards else None
    return replace(cards["poll"], seeds=without_each, is_jackknife=True).plus(agreement)


def _tally(runners: pl.DataFrame) -> pl.DataFrame:
    picks = top_picks(runners.with_columns(model="seed")).select(*RUNNER_KEY, "seed", vote=1)
    tally = (
        runners.join(picks, on=[*RUNNER_KEY, "seed"], how="left")
        .group_by(RUNNER_KEY)
        .agg(votes=pl.col("vote").sum(), voters=pl.len(), mean=pl.col("win_probability").mean())
    )
    weight = pl.col("votes") + pl.col("mean")
    return tally.with_columns(win_probability=weight / weight.sum().over(RACE_KEY))


def embeddings(runners: pl.DataFrame) -> pl.DataFrame:
    """Each race's `embedding`: its seeds' side by side, so that their squared distances add."""
    races = runners.drop_nulls("embedding").sort("seed")
    return races.group_by(RACE_KEY).agg(pl.col("embedding").explode())


@dataclass(frozen=True)
class Selection:
    neighbours: int
    share: float
    """Of the validation races, that passed."""
    validation: Scorecard
    test: Scorecard


def select_races(validation: Scorecard, test: Scorecard, column: str) -> Selection | None:
    """The races whose nearest validation races did best in `column`. Both scorecards have `embedding`.

    The number of neighbours and the bar are those that did best on the validation races, each judged by other days'.
    None if those are too few.
    """
    validation = validation.where(pl.col(column).is_not_null())
    if len(validation) < 2 * NEIGHBOURS[0]:
        return None
    known, days = (validation.races[name].to_numpy() for name in (column, "date"))
    points, test_points = (np.array(scorecard.races["embedding"].to_list()) for scorecard in (validation, test))
    distances = np.where(days[:, None] == days, np.inf, cdist(points, points))
    nearest = known[distances.argsort(axis=1, kind="stable")]

    def passing(neighbours: int, share: float) -> tuple[float, np.ndarray]:
        promise = nearest[:, :neighbours].mean(axis=1)
        bar = -np.inf if share == 1 else float(np.quantile(promise, 1 - share))
        return bar, promise >= bar

    rules = product((count for count in NEIGHBOURS if 2 * count <= len(known)), SHARES)
    neighbours, share = max(rules, key=lambda rule: known[passing(*rule)[1]].mean())
    bar, passed = passing(neighbours, share)
    promise = known[cdist(test_points, points).argsort(axis=1, kind="stable")[:, :neighbours]].mean(axis=1)
    return Selection(
        neighbours, share, validation.where(pl.lit(pl.Series(passed))), test.where(pl.lit(pl.Series(promise >= bar)))
    )
