"""The table `ticket_probabilities`."""

import polars as pl

from horse_pipeline.warehouse.schema import DATE, POOLS, RACE_NO, Column, Table

TICKET_PROBABILITIES = Table(
    "ticket_probabilities",
    "One model's out-of-sample chance for one ticket. It has every ticket of the pools that it covers",
    ("date", "race_no", "model", "pool", "combination"),
    (
        DATE,
        RACE_NO,
        Column("model", pl.String, "`form`, or `blend` at the final odds"),
        Column(
            "pool", pl.String, "WIN, PLACE, QUINELLA, TRIO; for `blend` QUINELLA PLACE and FORECAST too", values=POOLS
        ),
        Column("combination", pl.String, "Horse numbers, spaced; ascending where order does not matter"),
        Column("probability", pl.Float64, "Chance that the ticket wins"),
    ),
    role="derived",
)
