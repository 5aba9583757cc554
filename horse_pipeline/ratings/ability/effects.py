"""The effects that runners share. Each is a table of unknowns, learnt as the races go by."""

from dataclasses import dataclass, field

import polars as pl

from horse_pipeline.warehouse.schema import RACE_KEY


@dataclass(frozen=True)
class Effect:
    column: str
    """The output that it is added to."""
    kind: str
    """Names its parameters, such as `jockey_variance`."""
    key: tuple[pl.Expr | str, ...]
    """Which unknown a runner meets; none if any part is empty."""
    amount: pl.Expr = field(default_factory=lambda: pl.lit(1.0))


def previous(column: str) -> pl.Expr:
    return pl.col(f"previous_{column}")


def band(value: pl.Expr, *edges: float) -> pl.Expr:
    return pl.sum_horizontal((value > edge for edge in edges), ignore_nulls=False)


def _circumstance(*key: pl.Expr | str) -> Effect:
    return Effect("circumstances", "circumstance", key)


_draw = pl.col("draw")
WIDTH = (_draw - _draw.mean().over(RACE_KEY)) / 4
TRACK = ("venue", "surface", "distance_m")
REST = band(pl.col("rest_days"), 8, 15, 22, 30, 45, 70, 120, 240).fill_null(-1)
FRESHNESS = band(pl.col("rest_days"), 60).fill_null(-1)
EXPERIENCE = band(pl.col("runs"), 0, 1, 2, 3, 5, 9)
CLASS_MOVE = band(pl.col("class_level") - previous("class_level"), -8, 8)
LEADERS = (pl.col("habitual_position") < -0.45).sum().over(RACE_KEY) / 2 - 1

EFFECTS = (
    Effect("jockey_rating", "jockey", ("jockey",)),
    Effect("jockey_rating", "streak", ("jockey",)),
    Effect("trainer_rating", "trainer", ("trainer",)),
    Effect("trainer_rating", "streak", ("trainer",)),
    Effect("stable_habits", "habit", ("trainer", FRESHNESS)),
    Effect("stable_habits", "pair", ("trainer", "venue", "surface")),
    Effect("stable_habits", "pair", ("trainer", "jockey")),
    Effect("draw_effect", "draw", TRACK, WIDTH),
    Effect("draw_effect", "draw", ("venue", pl.col("course").fill_null("")), WIDTH / 2),
    Effect("draw_effect", "draw", TRACK, (WIDTH**2 - 1) / 3),
    Effect("draw_effect", "draw", ("venue",), WIDTH * pl.col("habitual_position")),
    Effect("circumstances", "circumstance", TRACK, pl.col("habitual_position")),
    _circumstance(REST),
    Effect("jockey_rating", "pair", ("jockey", "venue")),
    Effect("stable_habits", "pair", ("trainer", band(pl.col("runs"), 0, 3))),
    Effect("stable_habits", "pair", ("trainer", band(pl.col("class_level"), 45, 65))),
    Effect("circumstances", "circumstance", ("venue",), LEADERS * pl.col("habitual_position")),
    Effect("circumstances", "circumstance", ("surface",), (pl.col("allotted") - pl.col("carried_weight_lb")) / 5),
    _circumstance(band(pl.col("mark") - pl.col("winning_mark"), -5, 0, 5, 10).fill_null(-1), pl.col("runs") > 8),
    _circumstance(band(pl.col("body_weight_lb") - pl.col("usual_body_weight"), -25, -12, 0, 12, 25)),
    _circumstance(band(pl.col("class_level") - pl.col("mark"), 2, 6, 12, 17), band(pl.col("class_level"), 45, 85)),
    _circumstance(EXPERIENCE),
    _circumstance(band(previous("rest_days"), 22, 60), FRESHNESS),
    _circumstance(CLASS_MOVE, band(pl.col("class_level"), 45)),
    _circumstance(band(pl.col("distance_m") - previous("distance_m"), -250, -1, 0, 250), "is_new_trip"),
    _circumstance("venue", "surface", "is_new_track"),
    _circumstance(band(pl.col("body_weight_lb") - previous("body_weight_lb"), -20, -8, 8, 20), FRESHNESS),
    _circumstance(
        pl.col("gear").str.contains("[BV]1"), pl.col("gear").str.contains("[12-]$|[12-]/"), pl.col("runs") > 0
    ),
    _circumstance(pl.col("jockey") == previous("jockey"), band(previous("place"), 1, 3, 6)),
)
