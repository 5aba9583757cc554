"""TrueSkill (Herbrich, Minka and Graepel, 2006), through the trueskill package. Each horse is a team of one."""

import math
from functools import cache
from itertools import pairwise
from pathlib import Path
from statistics import NormalDist
from typing import Annotated, NamedTuple

import numpy as np
import polars as pl
import trueskill

from horse_pipeline.files import replacing
from horse_pipeline.ratings.runs import NO_RESULT, Runs
from horse_pipeline.versions import code_version, fingerprint

START = 25.0
TOLERANCE = 0.1
"""When message passing stops. It halves the time, and moves no rating by a thousandth of a deviation."""


class Parameters(NamedTuple):
    start_deviation: Annotated[float, 3, 30] = 9.09
    performance_deviation: float = START / 6
    variance_per_race: Annotated[float, 0.1, 20] = 1.57
    variance_per_day: Annotated[float, 0.005, 1] = 0.0858
    draw_probability: float = 0.005


TEXTBOOK = Parameters(trueskill.SIGMA, trueskill.BETA, trueskill.TAU**2, 0.0, trueskill.DRAW_PROBABILITY)
prepare = Runs.of


def _cdf(x: float) -> float:
    return 0.5 * math.erfc(-x / math.sqrt(2))


def _pdf(x: float) -> float:
    return math.exp(-0.5 * x * x) / math.sqrt(2 * math.pi)


def rate(runs: Runs, p: Parameters) -> dict[str, np.ndarray]:
    return _replay(runs, p, np.empty((0, 2)))[0]


def extend(runs: Runs, p: Parameters, file: Path) -> dict[str, np.ndarray]:
    """`rate`, going on from the beliefs kept in `file` up to the first race that is new or has changed."""
    sizes = np.diff(runs.starts)
    rows = pl.DataFrame({"horse": runs.horse, "day": runs.day, "place": runs.place, "size": np.repeat(sizes, sizes)})
    rows = rows.with_columns(version=pl.lit(fingerprint(p, code_version(_replay), trueskill.__version__)))
    try:
        stored = pl.read_parquet(file).head(rows.height)
        is_same = (stored.select(rows.columns) == rows.head(stored.height)).to_numpy().all(1)
        known = stored.select("rating", "variance").to_numpy()[: int(np.cumprod(is_same).sum())]
    except (OSError, pl.exceptions.PolarsError):
        known = np.empty((0, 2))
    columns, after = _replay(runs, p, known)
    with replacing(file) as draft:
        rows.with_columns(rating=after[:, 0], variance=after[:, 1]).write_parquet(draft)
    return columns


def _replay(runs: Runs, p: Parameters, known: np.ndarray) -> tuple[dict[str, np.ndarray], np.ndarray]:
    """The ratings before each run, and the rating and variance after it, which are `known` for the first rows."""
    after = np.full((len(runs.horse), 2), np.nan)
    after[: len(known)] = known
    # Drift is added here and not by the package, which knows nothing of days.
    backend = (_cdf, _pdf, cache(NormalDist().inv_cdf))
    game = trueskill.TrueSkill(START, p.start_deviation, p.performance_deviation, 0, p.draw_probability, backend)
    ceiling = p.start_deviation**2
    rating, variance = np.full(runs.horses, START), np.full(runs.horses, float(ceiling))
    last_day = np.full(runs.horses, runs.day.min(initial=0))
    rating_before, deviation_before = np.empty(len(runs.horse)), np.empty(len(runs.horse))
    for start, stop in pairwise(runs.starts):
        horses = runs.horse[start:stop]
        drift = p.variance_per_race + p.variance_per_day * (runs.day[start] - last_day[horses])
        rating_before[start:stop] = rating[horses]
        deviation_before[start:stop] = np.sqrt(np.minimum(variance[horses] + drift, ceiling))
        rows = start + np.flatnonzero(runs.place[start:stop] != NO_RESULT)
        if len(rows) and stop > len(known):
            beliefs = zip(rating_before[rows].tolist(), deviation_before[rows].tolist(), strict=True)
            teams = [(trueskill.Rating(*belief),) for belief in beliefs]
            rated = game.rate(teams, runs.place[rows].tolist(), min_delta=TOLERANCE)
            after[rows] = [(r.mu, 1 / r.pi) for (r,) in rated]
        horses = runs.horse[rows]
        (rating[horses], variance[horses]), last_day[horses] = after[rows].T, runs.day[start]
    return {"rating": rating_before, "deviation": deviation_before}, after
