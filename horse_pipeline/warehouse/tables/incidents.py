"""The table `incidents`."""

import polars as pl

from horse_pipeline.warehouse.schema import (
    DATE,
    HORSE_ID,
    NEXT_DAY,
    RACE_NO,
    Column,
    Table,
)

INCIDENTS = Table(
    "incidents",
    "The stewards' report on one run",
    ("date", "race_no", "horse_id"),
    (
        DATE,
        RACE_NO,
        HORSE_ID,
        Column(
            "incident",
            pl.String,
            "What the stewards noted, with any later addendum",
            aliases=("incidents", "incident_report", "racing_incident", "stewards_report"),
        ),
        Column(
            "incident_zh", pl.String, "The same in Chinese", aliases=("競賽事件", "競賽事件報告"), chinese_of="incident"
        ),
    ),
    known_from=NEXT_DAY,
    fingerprint=("horse_id", "incident", "incident_zh"),
    has_happened=pl.lit(True),
    rank=8,
)
