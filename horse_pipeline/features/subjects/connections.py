"""Shrunk, time-decayed records of the people, the pedigree and the stall."""

import polars as pl

from horse_pipeline.features.past import Features, Key, Past, named
from horse_pipeline.features.scales import FIELD_SIZE
from horse_pipeline.warehouse.schema import RACE_KEY

RECORD = ["win_excess", "price", "surprise", "win_surprise"]
PRICED = ["price", "surprise"]


def jockey(past: Past) -> Features:
    record = past.average(["jockey"], [*RECORD, "backing", "early"], days=300, shrink=30)
    standing = record["price"]
    return {
        "name": pl.col("jockey"),
        **record,
        **named("lately", past.average(["jockey"], RECORD, days=30, shrink=15)),
        **named("here", past.average(["jockey", "venue", "surface"], PRICED, days=400, shrink=40)),
        **named("on_horse", past.average(["jockey", "horse_id"], ["margin", "surprise"], days=400, shrink=1)),
        "rides": past.total(["jockey"], days=200).log1p(),
        "rides_on_horse": past.total(["jockey", "horse_id"], days=400).log1p(),
        "changed": pl.col("jockey") != past.last("jockey"),
        "upgrade": standing - past.last("jockey_standing"),
        "upgrade_on_usual": standing - past.average(["horse_id"], ["jockey_standing"], runs=3)["jockey_standing"],
        "usual_weight": past.average(["jockey"], ["carried_weight_lb"], days=60)["carried_weight_lb"],
    }


def trainer(past: Past) -> Features:
    stage = past.total(["horse_id"]).clip(0, 3)
    is_fresh = ((pl.col("date") - past.last("date")).dt.total_days() > 60).fill_null(True)
    with_horse = past.total(["trainer", "horse_id"])
    return {
        "name": pl.col("trainer"),
        **past.average(["trainer"], [*RECORD, "backing"], days=300, shrink=40),
        **named("lately", past.average(["trainer"], [*RECORD, "backing"], days=25, shrink=15)),
        **named("here", past.average(["trainer", "venue", "surface"], PRICED, days=500, shrink=40)),
        **named("at_stage", past.average(["trainer", stage], PRICED, days=900, shrink=10)),
        **named("when_fresh", past.average(["trainer", is_fresh], ["backing", "surprise"], days=900, shrink=20)),
        **named("with_jockey", past.average(["trainer", "jockey"], [*RECORD, "backing"], days=500, shrink=15)),
        "jockey_share": past.total(["trainer", "jockey"], days=200) / (past.total(["trainer"], days=200) + 10),
        "runners": past.total(["trainer"], days=200).log1p(),
        "changed": pl.col("trainer") != past.last("trainer"),
        "is_new_yard": (with_horse < 4) & (with_horse < past.total(["horse_id"])),
        "runs_for_yard": with_horse.log1p(),
        "stablemates": pl.len().over(*RACE_KEY, "trainer"),
    }


def pedigree(past: Past) -> Features:
    is_green = past.total(["horse_id"]) < 3
    trip = (pl.col("distance_m") - 900) // 400
    return {
        **named("sire", past.average(["sire"], ["margin", *PRICED], days=1500, shrink=40)),
        **named("sire_at_stage", past.average(["sire", is_green], ["margin", "price"], days=1500, shrink=10)),
        **named("sire_on_surface", past.average(["sire", "surface"], ["surprise"], shrink=60)),
        **named("sire_at_trip", past.average(["sire", trip], ["surprise"], shrink=60)),
        **named("dam_sire", past.average(["dam_sire"], ["margin"], days=1500, shrink=60)),
        "sire_runs": past.total(["sire"], days=1500).log1p(),
    }


def draw(past: Past) -> Features:
    stall = pl.col("draw")
    outside = (stall - 1) / (FIELD_SIZE - 1).clip(1) - 0.5
    track = ["venue", "surface", "distance_m"]
    rail: list[Key] = ["venue", "surface", pl.col("course").fill_null(""), pl.col("distance_m") == 1000]
    slopes = [(pl.col(name) * pl.col("outside")).alias(name) for name in ["margin", *PRICED]]
    biases = {
        **named("track", past.average(track, slopes, days=1000, shrink=200)),
        **named("rail", past.average(rail, slopes, days=700, shrink=300)),
        **named("lately", past.average([*rail[:2], rail[3]], slopes[2:], days=14, shrink=150)),
    }
    return {
        "stall": stall,
        "outside": outside,
        **named("stall", past.average([*track, "draw"], ["margin", "price"], days=1500, shrink=40)),
        **{name: slope * outside for name, slope in biases.items()},
    }
