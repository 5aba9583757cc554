"""The table `dividends`."""

import polars as pl

from horse_pipeline.errors import UserError
from horse_pipeline.warehouse.rows import among, except_, overlay, races_with
from horse_pipeline.warehouse.rules import broken_where, reference
from horse_pipeline.warehouse.schema import (
    DATE,
    HAS_RUN,
    NEXT_DAY,
    RACE_KEY,
    RACE_NO,
    Column,
    Merging,
    Table,
)

POOL_SIZES = {"WIN": 1, "PLACE": 1, "QUINELLA": 2, "QUINELLA PLACE": 2, "FORECAST": 2}
POOL_SIZES |= {"TRIO": 3, "TIERCE": 3, "FIRST 4": 4, "QUARTET": 4}

_SIZE = pl.col("pool").replace_strict(POOL_SIZES, default=None, return_dtype=pl.Int64)
COMBINATIONS_FIT = broken_where(
    "combinations",
    "A combination has as many horse numbers as its pool takes",
    (pl.col("combination").str.count_matches(" ") + 1 != _SIZE) & ~pl.col("combination").str.contains("[A-Z]"),
)


def _merge(merging: Merging) -> pl.DataFrame:
    """A pool given with another combination, or together with its race's whole result, replaces the stored pool."""
    old, new = merging.old, merging.new
    key, pool = list(DIVIDENDS.key), [*RACE_KEY, "pool"]
    left_out = among(except_(old["dividends"], new["dividends"], key), new["dividends"], pool)
    if left_out.height:
        results = except_(
            races_with(new["runners"], HAS_RUN), _with_fewer(new["runners"], old["runners"].filter(HAS_RUN))
        )
        altered = among(left_out, except_(new["dividends"], old["dividends"], key), pool)
        ambiguous = among(except_(altered, results), _with_fewer(new["dividends"], old["dividends"], pool), pool)
        for day, race_no, name in ambiguous.select(pool).head(1).rows():
            raise UserError(
                f"The {name} dividends given for race {race_no} of {day} have a new combination and leave out stored "
                "ones, so there is no telling which it replaces. Give all the dividends of that pool."
            )
        left_out = pl.concat([altered, among(left_out, results)])
    return overlay(DIVIDENDS, except_(old["dividends"], left_out, key), new["dividends"])


def _with_fewer(rows: pl.DataFrame, others: pl.DataFrame, key: list[str] = RACE_KEY) -> pl.DataFrame:
    """The keys that have some rows, but fewer than in `others`."""
    counts = rows.group_by(key).len().join(others.group_by(key).len(), on=key)
    return counts.filter(pl.col("len") < pl.col("len_right")).select(key)


DIVIDENDS = Table(
    "dividends",
    "One winning combination of one pool",
    ("date", "race_no", "pool", "combination"),
    (
        DATE,
        RACE_NO,
        Column("pool", pl.String, "A single-race pool such as WIN or FIRST 4, or a multi-race pool such as 1ST DOUBLE"),
        Column("combination", pl.String, "Horse numbers, spaced; ascending where order does not matter"),
        Column("dividend_hkd", pl.Float64, "Paid for HK$10, stake included", "dividend", (0, 1e10), is_result=True),
    ),
    rules=(
        reference("race_exists", "Each dividend's race is in races", "races", RACE_KEY),
        broken_where("amounts", "Each dividend has an amount", pl.col("dividend_hkd").is_null()),
        COMBINATIONS_FIT,
    ),
    known_from=NEXT_DAY,
    has_happened=pl.lit(True),
    merge=_merge,
    rank=4,
)
