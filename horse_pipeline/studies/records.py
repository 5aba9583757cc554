"""How a way of picking fared, race by race. Seeds are averaged within each race, and intervals resample races."""

from dataclasses import dataclass
from typing import Any, Self

import polars as pl

from horse_pipeline.betting.scores import MARKET, Estimate, bootstrap, r2, race_scores, with_results
from horse_pipeline.betting.settlement import UNIT_HKD
from horse_pipeline.betting.top_pick import LOWEST_ODDS, POOLS, RANDOM, top_pick_bets
from horse_pipeline.warehouse.history import History
from horse_pipeline.warehouse.schema import RACE_KEY, RUNNER_KEY


@dataclass(frozen=True)
class Record:
    races: pl.DataFrame
    """`race_class`, the columns of `race_scores`, and for each pool `WIN_paid` and `WIN_return` or the like."""

    def __len__(self) -> int:
        return self.races.height

    def mean(self, column: str) -> Estimate:
        return bootstrap(self.races[column].drop_nulls())

    def over(self, other: Self, column: str) -> Estimate:
        """Its mean less the other's, paired by race."""
        both = self.races.join(other.races, on=RACE_KEY, maintain_order="left")
        return bootstrap((both[column] - both[f"{column}_right"]).drop_nulls())

    def where(self, condition: pl.Expr) -> Self:
        return type(self)(self.races.filter(condition))

    def on(self, other: Self) -> Self:
        """Only the other's races."""
        return type(self)(self.races.join(other.races, on=RACE_KEY, how="semi", maintain_order="left"))

    def plus(self, more: pl.DataFrame) -> Self:
        """With further columns about its races."""
        return type(self)(self.races.join(more, on=RACE_KEY, how="left", maintain_order="left"))

    def gains_hkd(self, pool: str) -> tuple[pl.Series, pl.Series]:
        """Each race day, and the net gain by its end."""
        days = self.races.group_by("date", maintain_order=True).agg(gain=pl.col(f"{pool}_return").sum() * UNIT_HKD)
        return days["date"], days["gain"].cum_sum()

    def row(self, label: str) -> dict[str, Any]:
        figures = {name: self.mean(name) for name in ("hit", "WIN_return", "PLACE_paid", "PLACE_return")}
        bets = {f"{pool}_bets": self.races[f"{pool}_return"].count() for pool in POOLS}
        return {"label": label, "races": len(self), "r2": r2(self.races), **figures, **bets}


def records_of(runners: pl.DataFrame, history: History) -> dict[str, Record]:
    """A record for each `model` of `runners`, which also has `seed`; and for the lowest odds and a random pick."""
    run = pl.concat_str("model", "seed", separator="/")
    scored = with_results(runners.select(*RUNNER_KEY, "win_probability", model=run), history)
    scores = race_scores(scored).with_columns(
        pl.col("model").replace(MARKET, LOWEST_ODDS), pl.col("hit").cast(pl.Float64)
    )
    luck = scores.unique(RACE_KEY).with_columns(
        model=pl.lit(RANDOM), log_loss="uniform_loss", hit=(-pl.col("uniform_loss")).exp()
    )
    races, bets = pl.concat([scores, luck]), top_pick_bets(scored, history)
    for pool in POOLS:
        settled = bets.filter(pool=pool).select(
            "model",
            *RACE_KEY,
            pl.col("paid").alias(f"{pool}_paid"),
            (pl.col("gain_hkd") / UNIT_HKD).alias(f"{pool}_return"),
        )
        races = races.join(settled, on=["model", *RACE_KEY], how="left")
    races = (
        races.sort("model")
        .group_by(pl.col("model").str.split("/").list.first(), *RACE_KEY)
        .mean()
        .join(history.races.select(*RACE_KEY, "race_class"), on=RACE_KEY)
        .sort(RACE_KEY)
    )
    return {name: Record(races.filter(model=name)) for name in (*runners["model"].unique(), LOWEST_ODDS, RANDOM)}
