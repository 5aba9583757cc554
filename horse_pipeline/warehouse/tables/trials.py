"""The table `trials`."""

import polars as pl

from horse_pipeline.warehouse.schema import (
    HORSE_ID,
    NEXT_DAY,
    VENUE,
    Column,
    Table,
)

TRIALS = Table(
    "trials",
    "One horse in one batch of barrier trials",
    ("date", "venue", "trial_no", "horse_id"),
    (
        Column("date", pl.Date, "Day of the trial, in Hong Kong"),
        VENUE,
        Column("trial_no", pl.Int32, "Number of the batch at its venue on that day", bounds=(1, 50)),
        HORSE_ID,
        Column("surface", pl.String, "TURF or AWT (all-weather track)", values=("TURF", "AWT")),
        Column("distance_m", pl.Int32, "Distance", "distance", (400, 4000)),
        Column("going", pl.String, "State of the track, such as GOOD"),
        Column("jockey", pl.String, "Rider"),
        Column("trainer", pl.String, "Trainer"),
        Column("draw", pl.Int32, "Starting stall", bounds=(1, 30)),
        Column("gear", pl.String, "Equipment, written as in `runners`"),
        Column("lengths_behind", pl.Float64, "Distance behind the winner", bounds=(0, 999)),
        Column("running_positions", pl.String, "Position at each section; the last is the finishing place"),
        Column("finish_time_s", pl.Float64, "Finishing time", "finish_time", (20, 600)),
        Column("result", pl.String, "Passed, Failed, or what the horse must do before it races; often empty"),
        Column("comment", pl.String, "The Club's comment"),
    ),
    known_from=NEXT_DAY,
    has_happened=pl.lit(True),
    rank=6,
)
