"""The table `horses`."""

import polars as pl

from horse_pipeline.seasons import now
from horse_pipeline.warehouse.rows import cleared, except_, one_spelling, overlay
from horse_pipeline.warehouse.schema import (
    HORSE_ID,
    Column,
    Merging,
    Table,
)


def _complete(rows: pl.DataFrame) -> pl.DataFrame:
    """An age with no date is known from today."""
    seen_on = pl.when(pl.col("age").is_not_null()).then(pl.col("age_seen_on").fill_null(now().date()))
    return rows.with_columns(age_seen_on=seen_on)


def _merge(merging: Merging) -> pl.DataFrame:
    old, new = merging.old["horses"], merging.new["horses"]
    # An age tells the future unless it is dated by its first sighting, so a later sighting never replaces it.
    seen = old.select("horse_id", first_seen_on="age_seen_on")
    later = new.join(seen, on="horse_id").filter(pl.col("age_seen_on") > pl.col("first_seen_on"))
    horses = overlay(HORSES, old, cleared(new, ["age", "age_seen_on"], later, ["horse_id"]))
    unlisted = except_(merging.merged("runners").select(pl.col("horse_id").drop_nulls().unique()), horses, ["horse_id"])
    return one_spelling(pl.concat([horses, HORSES.conform(unlisted)]), "sire", "dam", "dam_sire")


HORSES = Table(
    "horses",
    "One horse",
    ("horse_id",),
    (
        HORSE_ID,
        Column("name", pl.String, "English name"),
        Column("origin", pl.String, "Country of birth"),
        Column("colour", pl.String, "Coat colour"),
        Column("sex", pl.String, "As last seen: a horse gelded later already reads Gelding"),
        Column("import_type", pl.String, "PP (raced before import), PPG (unraced), ISG, SG or VIS (visitor)"),
        Column("sire", pl.String, "Father"),
        Column("dam", pl.String, "Mother"),
        Column("dam_sire", pl.String, "Mother's father"),
        Column("age", pl.Int32, "Age in years on `age_seen_on`", bounds=(1, 30), known_from=pl.col("age_seen_on")),
        Column(
            "age_seen_on",
            pl.Date,
            "Earliest day on which an age was seen; before it, the age is unknown",
            known_from=pl.col("age_seen_on"),
        ),
        Column("profile_read_on", pl.Date, "Day on which the profile page was last read"),
    ),
    known_from=None,
    complete=_complete,
    merge=_merge,
    follows=("runners",),
    rank=3,
)
