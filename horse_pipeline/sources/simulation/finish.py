"""From hidden performances to what the judge and the clock report."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from horse_pipeline.sources.simulation.racing import STALLS, SimulatedRuns, ranks

LENGTHS_A_POINT, HUNDREDTHS_A_LENGTH = 0.2, 16
SMALL_MARGINS = np.array([0.05, 0.1, 0.2, 0.3, 0.5])
"""A nose, a short head, a head, a neck and half a length. Larger margins go by quarters."""
SECTION_M, MOST_SECTIONS = 400, 6
DEAD_HEATS_A_RACE = 0.03


@dataclass(frozen=True)
class Finish:
    place: np.ndarray
    lengths_behind: np.ndarray
    orders: tuple[np.ndarray, np.ndarray]
    """The first four's saddlecloths less one, twice: a dead heat is read each way round."""


def judge(rng: np.random.Generator, runs: SimulatedRuns) -> Finish:
    order = np.argsort(-runs.performance, axis=1, kind="stable")
    performance = np.take_along_axis(runs.performance, order, axis=1)
    behind = ((performance[:, :1] - performance) * LENGTHS_A_POINT).clip(max=99)
    small = SMALL_MARGINS[np.searchsorted(SMALL_MARGINS, behind.clip(max=0.5))]
    behind = np.where(behind < 0.5, small, (behind * 4).round() / 4)
    behind[:, 0] = 0
    place = np.tile(np.arange(1, STALLS + 1), (len(order), 1))

    tied = np.flatnonzero(rng.random(len(order)) < DEAD_HEATS_A_RACE)
    ahead = rng.integers(np.minimum(4, runs.has_finished[tied].sum(axis=1) - 1))
    place[tied, ahead + 1], behind[tied, ahead + 1] = place[tied, ahead], behind[tied, ahead]
    swapped = order.copy()
    swapped[tied, ahead], swapped[tied, ahead + 1] = order[tied, ahead + 1], order[tied, ahead]

    rank = order.argsort(axis=1)
    return Finish(
        np.take_along_axis(place, rank, axis=1),
        np.take_along_axis(behind, rank, axis=1),
        (order[:, :4], swapped[:, :4]),
    )


def clock(
    rng: np.random.Generator, races: pl.DataFrame, runs: SimulatedRuns, finish: Finish, early_speed: np.ndarray
) -> pl.DataFrame:
    """Times and running positions, one row per race and stall. Sums are kept in hundredths, so that they are exact."""
    distance, softness, temperature, is_valley = (
        races.select("distance_m", "softness", "mean_temperature_c", pl.col("venue") == "HV").to_numpy().T[..., None]
    )
    conditions = 1 + 0.006 * softness - 0.0003 * (temperature - 23) + 0.008 * is_valley
    par = 5630 * (distance / 1000) ** 1.11 * conditions * rng.normal(1, 0.003, distance.shape)
    winner = (par - (runs.performance.max(axis=1, keepdims=True) - 80) * LENGTHS_A_POINT * HUNDREDTHS_A_LENGTH).round()
    final_gap = (finish.lengths_behind * HUNDREDTHS_A_LENGTH).round()
    early_gap = 30 * (2 - early_speed + rng.normal(0, 0.6, final_gap.shape)) + 2 * runs.draw
    sections = (distance + SECTION_M / 2) // SECTION_M

    positions, splits, elapsed = [], [], np.zeros_like(final_gap)
    for section in range(1, MOST_SECTIONS + 1):
        done = (1 - (sections - section) * SECTION_M / distance).clip(max=1)
        # The standing start makes the first section slow.
        at_mark = (150 + (winner - 150) * done + done**4 * final_gap + (1 - done**4) * early_gap).round()
        is_running = (section <= sections) & (runs.has_finished | (runs.has_started & (section <= 2)))
        position = np.where(section == sections, finish.place, 1 + ranks(np.where(is_running, at_mark, np.inf)))
        positions.append(_where(is_running, position))
        splits.append(_where(is_running & runs.has_finished, at_mark - elapsed))
        elapsed = at_mark
    seconds = [(split // 100).cast(pl.String) + "." + (split % 100).cast(pl.String).str.zfill(2) for split in splits]
    return pl.select(
        finish_time_s=pl.Series(((winner + final_gap) / 100).ravel()),
        running_positions=pl.concat_str(positions, separator=" ", ignore_nulls=True),
        sectional_times_s=pl.concat_str(seconds, separator=" ", ignore_nulls=True),
    )


def _where(is_known: np.ndarray, values: np.ndarray) -> pl.Series:
    return pl.Series(values.astype(np.int32).ravel()).set(pl.Series(~is_known.ravel()), None)
