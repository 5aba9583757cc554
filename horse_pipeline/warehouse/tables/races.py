"""The table `races`."""

import polars as pl

from horse_pipeline.warehouse.rows import among, cleared, except_, overlay, races_with
from horse_pipeline.warehouse.schema import (
    DATE,
    HAS_RUN,
    IS_DECIDED,
    RACE_KEY,
    RACE_NO,
    VENUE,
    VOID,
    Column,
    Merging,
    Table,
)
from horse_pipeline.warehouse.tables.runners import cards_in


def _merge(merging: Merging) -> pl.DataFrame:
    old, new, runners = merging.old, merging.new, merging.merged("runners")
    late_cards = among(cards_in(new), races_with(old["runners"], IS_DECIDED))
    races = cleared(old["races"], ["cancellation"], races_with(new["runners"], HAS_RUN), RACE_KEY)
    races = cleared(races, ["course"], new["races"].filter(pl.col("surface") == "AWT"), RACE_KEY)
    races = overlay(RACES, overlay(RACES, among(new["races"], late_cards), races), except_(new["races"], late_cards))
    # A race whose runners are all void is void.
    void = except_(among(races_with(runners, pl.col("status") == VOID), races), races_with(runners, HAS_RUN))
    return overlay(RACES, RACES.conform(void.with_columns(cancellation=pl.lit(VOID))), races)


RACES = Table(
    "races",
    "One race, run or upcoming",
    ("date", "race_no"),
    (
        DATE,
        RACE_NO,
        VENUE,
        Column("season_race_no", pl.Int32, "Number of the race in its season", bounds=(1, 99_999)),
        Column("race_name", pl.String, "Title of the race"),
        Column("race_class", pl.String, "Class 1 to 5, Group 1 to 3, Griffin, 4 Year Olds or Restricted"),
        Column("distance_m", pl.Int32, "Distance", header="distance", bounds=(800, 4000)),
        Column("rating_band", pl.String, "Official ratings admitted, such as 60-40"),
        Column("surface", pl.String, "TURF or AWT (all-weather track)", values=("TURF", "AWT")),
        Column("course", pl.String, "Rail position on turf, such as A or C+3"),
        Column("going", pl.String, "State of the track, such as GOOD TO FIRM"),
        Column("prize_hkd", pl.Int64, "Prize money", header="prize", bounds=(0, 1e9)),
        Column("post_time", pl.Time, "Scheduled start, Hong Kong time"),
        Column("is_night", pl.Boolean, "Whether it is a night meeting, by the calendar or the card"),
        Column("cancellation", pl.String, "Why it has no result", values=("ABANDONED", VOID), is_result=True),
    ),
    merge=_merge,
    follows=("runners",),
    rank=1,
)
