"""Elo-MMR (Ebtekar and Liu, 2021), in its logistic form, as the authors' crate computes it."""

import math
from typing import Annotated, NamedTuple

import numpy as np
from numba import njit

from horse_pipeline.ratings.runs import NO_RESULT, Runs

START = 1500.0
K = math.pi / math.sqrt(3)
NEGLIGIBLE = 1e-13
"""A past performance with less than this share of a horse's weight is forgotten."""
LAST_STEP = 0.02
"""Halley's method cubes the error, so a step of this many points lands within 1e-9 of the root."""


class Parameters(NamedTuple):
    start_deviation: Annotated[float, 100, 1000] = 460.0
    weight_limit: Annotated[float, 0.02, 2] = 0.227
    deviation_limit: float = 80.0
    variance_per_day: Annotated[float, 10, 3000] = 278.0
    transfer_speed: Annotated[float, 0.05, 20] = 2.1
    first_race_weight: Annotated[float, 0.2, 5] = 0.658
    second_race_weight: Annotated[float, 0.2, 5] = 0.939
    tie_weight: float = 2.0
    """2 counts a tie as a win and a loss; 1 as half of each."""


TEXTBOOK = Parameters(350.0, 0.2, 80.0, 0.0, 1.0, 1.0, 1.0, 2.0)
prepare = Runs.of


class Replay(NamedTuple):
    """One value for each run. Those from after the race are NaN where it was not rated."""

    rating_before: np.ndarray
    variance_before: np.ndarray
    performance: np.ndarray
    rating_after: np.ndarray
    variance_after: np.ndarray


def rate(runs: Runs, p: Parameters) -> dict[str, np.ndarray]:
    result = replay(runs, Parameters(*map(float, p)))
    return {"rating": result.rating_before, "deviation": np.sqrt(result.variance_before)}


@njit(cache=True, error_model="numpy")
def replay(runs: Runs, p: Parameters) -> Replay:
    size = len(runs.horse)
    out = Replay(np.empty(size), np.empty(size), np.full(size, np.nan), np.full(size, np.nan), np.full(size, np.nan))
    rating, variance = np.full(runs.horses, START), np.full(runs.horses, p.start_deviation**2)
    centre, precision = rating.copy(), 1 / variance  # the Gaussian factor
    last_day, races = np.zeros(runs.horses, np.int64), np.zeros(runs.horses, np.int64)
    # A horse's past performances lie side by side, from `oldest` to `end`, as terms of `_root`.
    past = np.empty((size, 3))
    career = np.bincount(runs.horse)
    oldest = np.cumsum(career) - career
    end = oldest.copy()
    noise = np.empty(size)

    for race in range(len(runs.starts) - 1):
        start, stop = runs.starts[race], runs.starts[race + 1]
        for row in range(start, stop):
            horse = runs.horse[row]
            n = races[horse]
            weight = p.weight_limit * (p.first_race_weight if n == 0 else p.second_race_weight if n == 1 else 1.0)
            rest = runs.day[row] - last_day[horse] if n else 0
            noise[row] = (1 + 1 / weight) * p.deviation_limit**2 + p.variance_per_day / weight
            out.rating_before[row] = rating[horse]
            out.variance_before[row] = variance[horse] + weight * p.deviation_limit**2 + p.variance_per_day * rest

        rows = start + np.flatnonzero(runs.place[start:stop] != NO_RESULT)
        _performances(rows, runs.place, noise, p.tie_weight, out)

        for row in rows:
            horse = runs.horse[row]
            # Diffusion: the variance grows and the rating stays, as weight moves to a Gaussian centred on it.
            kappa = variance[horse] / out.variance_before[row]
            tau = kappa**p.transfer_speed
            kept, moved = tau * precision[horse], (1 - tau) / variance[horse]
            centre[horse] = (kept * centre[horse] + moved * rating[horse]) / (kept + moved)
            precision[horse] = kappa * (kept + moved)
            for k in range(oldest[horse], end[horse]):
                past[k, 2] *= kappa * tau
            while oldest[horse] < end[horse]:
                if past[oldest[horse], 2] * past[oldest[horse], 1] > NEGLIGIBLE * precision[horse]:
                    break
                oldest[horse] += 1

            slope = K / math.sqrt(noise[row])
            past[end[horse], 0], past[end[horse], 1], past[end[horse], 2] = out.performance[row], slope, slope
            end[horse] += 1
            variance[horse] = 1 / (1 / out.variance_before[row] + 1 / noise[row])
            guess = rating[horse] + (out.performance[row] - rating[horse]) * variance[horse] / noise[row]
            terms = past[oldest[horse] : end[horse]]
            rating[horse] = _root(terms, precision[horse], precision[horse] * centre[horse], guess)
            out.rating_after[row], out.variance_after[row] = rating[horse], variance[horse]
            last_day[horse] = runs.day[row]
            races[horse] += 1
    return out


@njit(cache=True, error_model="numpy")
def _performances(rows: np.ndarray, place: np.ndarray, noise: np.ndarray, tie_weight: float, out: Replay) -> None:
    """Fill in the performance that best explains each runner's wins, ties and losses in one race."""
    terms = np.empty((len(rows), 3))
    mean = total = 0.0
    for j, row in enumerate(rows):
        terms[j, 0], terms[j, 1] = out.rating_before[row], K / math.sqrt(out.variance_before[row] + noise[row])
        mean += terms[j, 0] * terms[j, 1]
        total += terms[j, 1]
    for row in rows:
        net_wins = 0.0
        for j, other in enumerate(rows):
            terms[j, 2] = terms[j, 1] * (tie_weight if place[other] == place[row] else 1.0)
            net_wins += terms[j, 1] * np.sign(place[other] - place[row])
        # The exact answer for a field of equals with no ties.
        share = net_wins / (total + (tie_weight - 1) * total / len(rows))
        guess = (mean + 2 * math.atanh(share) * len(rows)) / total
        out.performance[row] = _root(terms, 0.0, net_wins, guess)


@njit(cache=True, error_model="numpy")
def _root(terms: np.ndarray, linear: float, target: float, x: float) -> float:
    """Where linear·x + Σ height·tanh(slope·(x - centre) / 2) is `target`; a term is (centre, slope, height)."""
    low, high = -6000.0, 9000.0
    for _ in range(100):
        value, first, second = linear * x - target, linear, 0.0
        for k in range(len(terms)):
            slope, height = terms[k, 1], terms[k, 2]
            tanh = 1 - 2 / (1 + math.exp(slope * (x - terms[k, 0])))
            gradient = 0.5 * height * slope * (1 - tanh * tanh)
            value += height * tanh
            first += gradient
            second -= gradient * slope * tanh
        step = value / (first - 0.5 * value * second / first)
        if abs(value) < LAST_STEP * first:
            return x - step
        low, high = (low, x) if value > 0 else (x, high)
        x = x - step if low < x - step < high else (low + high) / 2
    return x
