"""The table `paddock`."""

import polars as pl

from horse_pipeline.warehouse.schema import DATE, HORSE_ID, NEXT_DAY, RACE_NO, Column, Table

PADDOCK = Table(
    "paddock",
    "How one horse looked in the parade ring",
    ("date", "race_no", "horse_id"),
    (DATE, RACE_NO, HORSE_ID, Column("sweating", pl.Int32, "From 0, not at all, to 20", bounds=(0, 20))),
    known_from=NEXT_DAY,
)
