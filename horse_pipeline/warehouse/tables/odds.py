"""The table `odds`."""

import polars as pl

from horse_pipeline.warehouse.schema import (
    DATE,
    NEXT_DAY,
    POOLS,
    RACE_NO,
    Column,
    Table,
)
from horse_pipeline.warehouse.tables.dividends import COMBINATIONS_FIT

ODDS = Table(
    "odds",
    "One ticket's price on the tote board at one moment",
    ("date", "race_no", "seen_at", "pool", "combination"),
    (
        DATE,
        RACE_NO,
        Column("seen_at", pl.Datetime("us"), "When the price was seen, Hong Kong time"),
        Column("pool", pl.String, "A single-race pool", values=POOLS),
        Column("combination", pl.String, "Horse numbers, spaced; ascending where order does not matter"),
        Column("odds", pl.Float64, "Paid for HK$1, stake included; the board shows at most 999", bounds=(1, 1e9)),
    ),
    rules=(COMBINATIONS_FIT,),
    known_from=NEXT_DAY,
    rank=9,
)
