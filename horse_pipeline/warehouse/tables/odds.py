"""The table `odds`."""

import polars as pl

from horse_pipeline.notation import runs
from horse_pipeline.notation.text import NoRow
from horse_pipeline.warehouse.schema import (
    COMBINATION,
    DATE,
    NEXT_DAY,
    POOL,
    RACE_NO,
    Column,
    Table,
)
from horse_pipeline.warehouse.tables.dividends import COMBINATIONS_FIT


def _no_price(text: str) -> None:
    runs.no_price(text)
    raise NoRow("of tickets with no price")


ODDS = Table(
    "odds",
    "One ticket's price on the tote board at one moment",
    ("date", "race_no", "seen_at", "pool", "combination"),
    (
        DATE,
        RACE_NO,
        Column(
            "seen_at",
            pl.Datetime("us"),
            "When the price was seen, Hong Kong time",
            aliases=("timestamp", "updated_at", "last_update", "更新時間"),
        ),
        POOL,
        COMBINATION,
        Column(
            "odds",
            pl.Float64,
            "Paid for HK$1, stake included; the board shows at most 999",
            bounds=(1, 1e9),
            aliases=("price", "賠率"),
            otherwise=_no_price,
        ),
    ),
    fingerprint=("pool", "combination", "odds"),
    rules=(COMBINATIONS_FIT,),
    known_from=NEXT_DAY,
    rank=9,
)
