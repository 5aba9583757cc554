"""The table `comments`."""

import polars as pl

from horse_pipeline.seasons import now
from horse_pipeline.warehouse.rows import overlay
from horse_pipeline.warehouse.run_columns import COMMENT, COMMENT_ZH
from horse_pipeline.warehouse.schema import (
    DATE,
    HORSE_ID,
    NEXT_DAY,
    RACE_NO,
    RUNNER_KEY,
    Column,
    Merging,
    Table,
)

PUBLISHED_WITHIN_DAYS = 8
"""The Club publishes its comments five to eight days after the race."""

_DUE = pl.col("date") + pl.duration(days=PUBLISHED_WITHIN_DAYS)


def _complete(rows: pl.DataFrame) -> pl.DataFrame:
    """A comment that arrives before it is due has been seen today."""
    today = pl.lit(now().date())
    return rows.with_columns(pl.col("seen_on").fill_null(pl.when(today < _DUE).then(today)))


def _merge(merging: Merging) -> pl.DataFrame:
    """The first sighting stands."""
    old = merging.old["comments"]
    new = merging.new["comments"].join(old.select(*RUNNER_KEY, first_seen_on="seen_on"), on=RUNNER_KEY, how="left")
    return overlay(
        COMMENTS, old, new.with_columns(seen_on=pl.min_horizontal("seen_on", "first_seen_on")).drop("first_seen_on")
    )


COMMENTS = Table(
    "comments",
    "The Club's comment on one run",
    ("date", "race_no", "horse_id"),
    (
        DATE,
        RACE_NO,
        HORSE_ID,
        COMMENT,
        COMMENT_ZH,
        Column(
            "seen_on", pl.Date, "Day on which it was first seen; it counts from then, or from eight days after the race"
        ),
    ),
    known_from=pl.max_horizontal(NEXT_DAY, pl.min_horizontal("seen_on", _DUE)),
    fingerprint=("horse_id", "comment", "comment_zh"),
    has_happened=pl.lit(True),
    complete=_complete,
    merge=_merge,
    rank=7,
)
