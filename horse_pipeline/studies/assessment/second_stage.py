"""Benter's test: a conditional logit that starts from a forecast's log chances, with and without further columns.

It walks forward: each block of race days is predicted by a fit on the blocks before it.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl
from scipy import sparse
from scipy.optimize import minimize

from horse_pipeline.betting.scores import Estimate, bootstrap
from horse_pipeline.studies.assessment.terms import terms_of
from horse_pipeline.warehouse.schema import RACE_KEY

BLOCKS = 10
UNSCORED_BLOCKS = 2
"""The first blocks are only learnt from."""
PENALTIES = (1000.0, 100.0, 10.0)
"""Ridge penalties. Each block takes the one that has forecast best so far, and the first block the strongest."""


@dataclass(frozen=True)
class Fields:
    """Whole races, one after another, with a row for each runner."""

    terms: sparse.csr_array
    """The forecast's log chance, and then the columns' terms."""
    won: np.ndarray
    """1 for the winner; dead-heaters share it."""
    starts: np.ndarray
    """Each race's first row."""

    @classmethod
    def of(cls, runners: pl.DataFrame, terms: sparse.csr_array) -> "Fields":
        has_won = (pl.col("place") == 1).fill_null(False)
        rows = runners.select(
            won=has_won / has_won.sum().over(RACE_KEY), is_first=pl.struct(RACE_KEY).is_first_distinct()
        )
        return cls(terms, rows["won"].to_numpy(), np.flatnonzero(rows["is_first"]))

    def log_chances(self, weights: np.ndarray) -> np.ndarray:
        scores, sizes = self.terms @ weights, np.diff(self.starts, append=len(self.won))
        scores -= np.maximum.reduceat(scores, self.starts).repeat(sizes)
        return scores - np.log(np.add.reduceat(np.exp(scores), self.starts)).repeat(sizes)

    def losses(self, weights: np.ndarray) -> np.ndarray:
        """Each race's log loss."""
        return -np.add.reduceat(self.won * self.log_chances(weights), self.starts)

    def fit(self, penalty: float, start: np.ndarray | None = None) -> np.ndarray:
        """The weights. The forecast's own is held near 1, and the others near 0."""
        prior = np.eye(1, self.terms.shape[1])[0]
        penalties = np.where(prior, PENALTIES[1], penalty)

        def objective(weights: np.ndarray) -> tuple[float, np.ndarray]:
            logs, pull = self.log_chances(weights), penalties * (weights - prior)
            return pull @ (weights - prior) / 2 - self.won @ logs, pull + (np.exp(logs) - self.won) @ self.terms

        options = {"ftol": 1e-7, "maxiter": 100}
        return minimize(objective, prior if start is None else start, jac=True, method="L-BFGS-B", options=options).x


@dataclass(frozen=True)
class Gain:
    r2: Estimate
    """Paired, race by race."""
    races: int


class SecondStage:
    """`runners` hold whole fields in key order, with `place`, the forecast's `chance` and the columns to try."""

    def __init__(self, runners: pl.DataFrame) -> None:
        day = pl.col("date").rank("dense").cast(pl.Int64) - 1
        self._runners = runners.with_columns(block=day * BLOCKS // (day.max() + 1))
        self._blocks = self._runners["block"].unique().sort()[UNSCORED_BLOCKS:]
        self._baseline = self._losses([])

    def gain(self, columns: Sequence[str]) -> Gain:
        """The R² that the columns add to the forecast."""
        scored = self._runners.filter(pl.col("block").is_in(self._blocks.implode()))
        uniform = scored.group_by(RACE_KEY, maintain_order=True).len()["len"].log()
        return Gain(bootstrap(self._baseline - self._losses(columns), uniform), len(uniform))

    def _losses(self, columns: Sequence[str]) -> np.ndarray:
        penalties = PENALTIES if columns else PENALTIES[:1]
        so_far, chosen = np.zeros(len(penalties)), [np.empty(0)]
        for block in self._blocks:
            seen = self._runners.filter(pl.col("block") <= block)
            split = (seen["block"] < block).sum()
            log_chance = sparse.csr_array(seen["chance"].log().to_numpy()[:, None])
            terms = sparse.hstack([log_chance, *(terms_of(seen[name], int(split)) for name in columns)], format="csr")
            past, test = Fields.of(seen[:split], terms[:split]), Fields.of(seen[split:], terms[split:])
            weights, losses = None, []
            for penalty in penalties:
                weights = past.fit(penalty, weights)
                losses.append(test.losses(weights))
            chosen.append(losses[so_far.argmin()])
            so_far += np.sum(losses, axis=1)
        return np.concatenate(chosen)
