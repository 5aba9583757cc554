"""The only view of history that a feature gets: today's card, and results of strictly earlier days."""

import math
from collections.abc import Sequence
from functools import cached_property

import numba
import numpy as np
import polars as pl

from horse_pipeline.warehouse.schema import HAS_RUN

Features = dict[str, pl.Expr]
Key = str | pl.Expr


class Past:
    """Answers questions about earlier days, for every runner at once.

    `card` holds what is known before each race, in date order. `runs` has the same rows with their results, and stays
    private: the methods evaluate expressions on it, and hand each runner only what they gave on earlier days.
    """

    def __init__(self, card: pl.DataFrame, runs: pl.DataFrame) -> None:
        self.card = card
        self._runs = runs
        self._days = card["date"].cast(pl.Int32).to_numpy()
        self._has_run = runs.select(HAS_RUN).to_series().to_numpy()
        self._known_groups: dict[tuple[object, ...], np.ndarray] = {}

    def last(self, measure: Key, back: int = 1) -> pl.Expr:
        """The measure in the horse's latest run, or in the one `back` runs ago."""
        rows = self._previous
        for _ in range(back - 1):
            rows = self._previous.gather(rows)
        return pl.lit(self._runs.select(measure).to_series().gather(rows))

    def average(
        self,
        by: Sequence[Key],
        measures: Sequence[Key],
        *,
        days: float = math.inf,
        runs: float = math.inf,
        shrink: float = 0,
    ) -> Features:
        """Each measure's mean over earlier runs that share `by`, under its own name.

        A run's weight halves every `days`, and every `runs` later runs. `shrink` adds that many runs that measured 0.
        """
        names, sums, weights = self._sums(by, measures, days, runs)
        with np.errstate(invalid="ignore"):
            means = sums / (weights + np.float32(shrink))
        return {name: pl.lit(pl.Series(mean, nan_to_null=True)) for name, mean in zip(names, means.T, strict=True)}

    def total(self, by: Sequence[Key], measure: Key | None = None, *, days: float = math.inf) -> pl.Expr:
        """The measure's sum over earlier runs that share `by`; with no measure, their number."""
        counted = pl.col("date").is_not_null() if measure is None else measure
        return pl.lit(pl.Series(self._sums(by, [counted], days, math.inf)[1][:, 0]))

    def _sums(
        self, by: Sequence[Key], measures: Sequence[Key], days: float, runs: float
    ) -> tuple[list[str], np.ndarray, np.ndarray]:
        values = self._runs.select(measures).cast(pl.Float32)
        groups = self._groups(by)
        sums, weights = _earlier_sums(
            groups, self._days, self._has_run, values.to_numpy(order="c", writable=True), 1 / days, 0.5 ** (1 / runs)
        )
        return values.columns, sums, weights

    def _groups(self, by: Sequence[Key]) -> np.ndarray:
        """A number for each distinct key, and -1 where part of it is unknown."""
        name = tuple(part if isinstance(part, str) else object() for part in by)  # only plain columns are met again
        if name not in self._known_groups:
            parts = self.card.select(**{str(i): part for i, part in enumerate(by)})
            is_unknown = parts.select(pl.any_horizontal(pl.all().is_null())).to_series()
            keys = parts.select(pl.all().hash()).hash_rows()
            distinct = keys.unique()
            codes = keys.replace_strict(distinct, pl.int_range(len(distinct), dtype=pl.Int32, eager=True))
            self._known_groups[name] = np.where(is_unknown.to_numpy(), -1, codes.to_numpy())
        return self._known_groups[name]

    @cached_property
    def _previous(self) -> pl.Series:
        rows = _previous_rows(self._groups(["horse_id"]), self._days, self._has_run)
        return pl.Series(rows).replace(-1, None).cast(pl.UInt32)


@numba.njit(cache=True)
def _previous_rows(groups: np.ndarray, days: np.ndarray, has_run: np.ndarray) -> np.ndarray:
    latest = np.full(groups.max() + 1, -1)
    previous = np.empty(len(groups), np.int64)
    taken = 0
    for row in range(len(groups)):
        while days[taken] < days[row]:
            if has_run[taken]:
                latest[groups[taken]] = taken
            taken += 1
        previous[row] = latest[groups[row]]
    return previous


@numba.njit(cache=True)
def _earlier_sums(
    groups: np.ndarray, days: np.ndarray, has_run: np.ndarray, values: np.ndarray, halvings_a_day: float, kept: float
) -> tuple[np.ndarray, np.ndarray]:
    rows, width = values.shape
    sums, weights = np.zeros((rows, width), np.float32), np.zeros((rows, width), np.float32)
    state = np.zeros((groups.max() + 1, 2, width))
    updated = np.full(len(state), days[0])
    taken = 0
    for row in range(rows):
        while days[taken] < days[row]:  # a result is taken in only once its day is over
            group = groups[taken]
            if has_run[taken] and group >= 0:
                decay = kept * np.exp2((updated[group] - days[taken]) * halvings_a_day)
                updated[group] = days[taken]
                for k in range(width):
                    is_known = np.isfinite(values[taken, k])
                    state[group, 0, k] = state[group, 0, k] * decay + (values[taken, k] if is_known else 0.0)
                    state[group, 1, k] = state[group, 1, k] * decay + is_known
            taken += 1
        group = groups[row]
        if group >= 0:
            decay = np.exp2((updated[group] - days[row]) * halvings_a_day)
            for k in range(width):
                sums[row, k], weights[row, k] = state[group, 0, k] * decay, state[group, 1, k] * decay
    return sums, weights


def named(prefix: str, features: Features) -> Features:
    return {f"{prefix}_{name}": value for name, value in features.items()}
