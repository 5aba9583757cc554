"""How well a score tells the outcome of races, as conditional logits."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl

from horse_pipeline.warehouse.schema import HAS_RUN, RACE_KEY


@dataclass(frozen=True)
class Choices:
    """For each race, the rows that were in contention and the share of the prize that each took."""

    rows: np.ndarray
    starts: np.ndarray
    sizes: np.ndarray
    share: np.ndarray

    @classmethod
    def of(cls, fields: pl.DataFrame, among: pl.Expr, prize: pl.Expr) -> Self:
        contenders = fields.with_row_index().filter(HAS_RUN & among).select("index", *RACE_KEY, prize=prize.cast(float))
        shares = contenders.with_columns(share=pl.col("prize") / pl.col("prize").sum().over(RACE_KEY))
        shares = shares.filter(pl.col("share").is_finite().fill_null(False).all().over(RACE_KEY))
        sizes = shares.group_by(RACE_KEY, maintain_order=True).len()["len"].to_numpy().astype(int)
        return cls(shares["index"].to_numpy(), np.cumsum(sizes) - sizes, sizes, shares["share"].to_numpy())

    @classmethod
    def place(cls, fields: pl.DataFrame, scored: pl.Expr, place: int) -> Self:
        """Who took this place, of those that took no better one."""
        return cls.of(fields, scored & (pl.col("place") >= place).fill_null(True), pl.col("place").eq_missing(place))

    @classmethod
    def market(cls, fields: pl.DataFrame, scored: pl.Expr) -> Self:
        return cls.of(fields, scored, 1 / pl.col("win_odds"))

    def loss(self, score: np.ndarray) -> float:
        """The total log loss of the score, scaled as suits it best."""
        return -self.share @ np.log(self._fit(score)[1])

    def r2(self, score: np.ndarray) -> float:
        return 1 - self.loss(score) / np.log(self.sizes).sum()

    def curvature(self, score: np.ndarray, derivatives: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The loss's gradient and Fisher information in some parameters, given the score's (row, parameter) slopes."""
        scale, chance = self._fit(score)
        slopes = self._centred(np.column_stack([score[self.rows], scale * derivatives[self.rows]]), chance[:, None])
        information = slopes.T @ (slopes * chance[:, None])
        # The scale is refitted after every step, which takes up the part of a step that only stretches the score.
        stretch = np.outer(information[0, 1:], information[0, 1:]) / information[0, 0]
        return (chance - self.share) @ slopes[:, 1:], information[1:, 1:] - stretch

    def _centred(self, values: np.ndarray, chance: np.ndarray) -> np.ndarray:
        return values - np.repeat(np.add.reduceat(values * chance, self.starts), self.sizes, axis=0)

    def _fit(self, score: np.ndarray) -> tuple[float, np.ndarray]:
        """The best scale, by Newton's method, and the chances that it gives."""
        scale, chance = 0.0, np.repeat(1 / self.sizes, self.sizes)
        score = score[self.rows]
        for _ in range(5):
            score = self._centred(score, chance)
            scale += (self.share @ score) / (chance @ score**2)
            odds = np.exp(scale * score)
            chance = odds / np.repeat(np.add.reduceat(odds, self.starts), self.sizes)
        return scale, chance
