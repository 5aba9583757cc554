"""How well each run went, in measures that compare across races. Most are 0 for an average run, and higher for better.

These come from results, so features reach them only through `Past`.
"""

import polars as pl

from horse_pipeline.features.odds import CHANCE
from horse_pipeline.features.past import Past
from horse_pipeline.features.scales import CLASS_LEVEL, FIELD_SIZE
from horse_pipeline.racing import SECONDS_PER_LENGTH, TRACK, centred
from horse_pipeline.warehouse.schema import HAS_RUN, RACE_KEY


def _race(value: pl.Expr) -> pl.Expr:
    return value.over(RACE_KEY)


def _share_behind(position: pl.Expr) -> pl.Expr:
    """From 0.5 for the leader to -0.5 for the last."""
    return (0.5 - (position - 1) / (FIELD_SIZE - 1).clip(1)).clip(-0.5, 0.5)


def _numbers(name: str) -> pl.Expr:
    return pl.col(name).str.split(" ").cast(pl.List(pl.Float64), strict=False)


_BEHIND_S = pl.coalesce(
    pl.col("finish_time_s") - _race(pl.col("finish_time_s").min()), pl.col("lengths_behind") * SECONDS_PER_LENGTH
)
_BEATEN = _BEHIND_S * (1200 / pl.col("distance_m").fill_null(1200)).sqrt()
MARGIN = centred(-(1 + _BEATEN).log())
"""Time behind the winner, scaled by distance and flattened in the rear, where jockeys stop riding."""


def measure_runs(fields: pl.DataFrame) -> pl.DataFrame:
    """`fields` with the measures of each run."""
    place = pl.when(HAS_RUN).then(pl.col("place").fill_null(FIELD_SIZE))
    runs = fields.with_columns(
        chance=CHANCE,
        positions=_numbers("running_positions"),
        sections=_numbers("sectional_times_s"),
        won=(place == 1).cast(pl.Float64),
        placed=(place <= 3).cast(pl.Float64),
        finish=_share_behind(place),
        margin=MARGIN,
        beaten=_BEATEN.clip(0, 3),
        won_by=pl.when(place == 1).then(_race(_BEATEN.filter(place > 1).min())).otherwise(0).clip(0, 0.7),
        field_size=FIELD_SIZE,
    ).with_columns(
        price=centred(pl.col("chance").log()),
        early=_share_behind(pl.col("positions").list.first()),
        turn=_share_behind(pl.col("positions").list.get(-2, null_on_oob=True)),
        last_section_s=pl.col("sections").list.last(),
        outside=-_share_behind(pl.col("draw")),
        race_time=_race(pl.col("finish_time_s").median()).log(),
    )
    last_section = pl.col("last_section_s")
    runs = runs.with_columns(
        kick=(_race(last_section.median()) - last_section).clip(-1.5, 1.5),
        gain=pl.col("finish") - pl.col("turn"),
        led=(pl.col("early") > 0.4).cast(pl.Float64),
        surprise=pl.col("margin") - 0.17 * pl.col("price"),
        win_surprise=pl.col("won") - pl.col("chance"),
        win_excess=pl.col("won") - 1 / pl.col("field_size"),
        race_finish=_race(last_section.median()).log() - pl.col("race_time"),
        class_time=pl.col("race_time") + (CLASS_LEVEL - 60) * 0.00022,
    )
    return _against_par(runs)


def _against_par(runs: pl.DataFrame) -> pl.DataFrame:
    """Adds the measures that compare with earlier days. Times are in per cent of the track's par, allowing for how
    fast the surface was that day."""
    past = Past(runs, runs)
    par = past.average(TRACK, ["class_time", "race_finish"], days=700)
    expected = past.average(["horse_id"], ["price", "margin"], runs=1.5)
    runs = runs.with_columns(
        # How much shorter the price was than the horse's own form explains: the market's view of rider and yard.
        backing=pl.col("price") - 0.45 * expected["price"] - 1.3 * expected["margin"],
        jockey_standing=past.average(["jockey"], ["price"], days=300, shrink=30)["price"],
        slowness=pl.col("class_time") - par["class_time"],
        own=par["class_time"] - pl.col("finish_time_s").log(),
        pace=(100 * (pl.col("race_finish") - par["race_finish"])).clip(-8, 8),
    )
    day = ["date", "surface"]
    variant = pl.col("slowness").sum().over(day) / (pl.col("slowness").count().over(day) + 6)
    return runs.with_columns(
        speed=(100 * (pl.col("own") + variant)).clip(-4, 4),
        race_speed=(100 * (variant - pl.col("slowness"))).clip(-3, 3),
        # Leaders suffer from a fast pace and closers from a slow one.
        pace_against=pl.col("pace") * pl.col("early"),
        # Passing horses late without getting close suggests a blocked run.
        trouble=pl.col("kick").clip(0) * (0.5 - pl.col("finish")),
    )
