"""Glicko (Glickman, 1999). A race is one rating period, with a game against every other runner."""

import math
from typing import Annotated, NamedTuple

import numpy as np
from numba import njit

from horse_pipeline.ratings.runs import NO_RESULT, Runs

START = 1500.0
Q = math.log(10) / 400


class Parameters(NamedTuple):
    start_deviation: Annotated[float, 30, 500] = 197.0
    variance_per_race: Annotated[float, 10, 20000] = 126.0
    variance_per_day: Annotated[float, 0.1, 500] = 69.5


TEXTBOOK = Parameters(350.0, 1200.0, 0.0)
prepare = Runs.of


def rate(runs: Runs, p: Parameters) -> dict[str, np.ndarray]:
    rating, variance = _replay(runs, Parameters(*map(float, p)))
    return {"rating": rating, "deviation": np.sqrt(variance)}


@njit(cache=True, error_model="numpy")
def update(rating: np.ndarray, variance: np.ndarray, place: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The ratings and variances of one field after its race."""
    size = len(rating)
    new_rating, new_variance, g = np.empty(size), np.empty(size), np.empty(size)
    for j in range(size):
        g[j] = Q / math.sqrt(1 + 3 * Q * Q * variance[j] / math.pi**2)
    for i in range(size):
        surprise = information = 0.0
        for j in range(size):
            if j != i:
                expected = 1 / (1 + math.exp(g[j] * (rating[j] - rating[i])))
                score = 0.5 + 0.5 * np.sign(place[j] - place[i])
                surprise += g[j] * (score - expected)
                information += g[j] * g[j] * expected * (1 - expected)
        new_variance[i] = 1 / (1 / variance[i] + information)
        new_rating[i] = rating[i] + new_variance[i] * surprise
    return new_rating, new_variance


@njit(cache=True, error_model="numpy")
def _replay(runs: Runs, p: Parameters) -> tuple[np.ndarray, np.ndarray]:
    ceiling = p.start_deviation**2
    rating, variance = np.full(runs.horses, START), np.full(runs.horses, ceiling)
    last_day = np.full(runs.horses, runs.day[0] if len(runs.day) else 0)
    rating_before, variance_before = np.empty(len(runs.horse)), np.empty(len(runs.horse))
    for race in range(len(runs.starts) - 1):
        start, stop = runs.starts[race], runs.starts[race + 1]
        for row in range(start, stop):
            horse = runs.horse[row]
            drift = p.variance_per_race + p.variance_per_day * (runs.day[row] - last_day[horse])
            rating_before[row], variance_before[row] = rating[horse], min(variance[horse] + drift, ceiling)
        rows = start + np.flatnonzero(runs.place[start:stop] != NO_RESULT)
        new_rating, new_variance = update(rating_before[rows], variance_before[rows], runs.place[rows])
        for i, row in enumerate(rows):
            horse = runs.horse[row]
            rating[horse], variance[horse], last_day[horse] = new_rating[i], new_variance[i], runs.day[row]
    return rating_before, variance_before
