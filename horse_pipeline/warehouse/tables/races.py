"""The table `races`."""

from datetime import time

import polars as pl

from horse_pipeline.notation import dates, races
from horse_pipeline.notation.numbers import zero_as_blank
from horse_pipeline.notation.text import NoRow, squeezed, upper
from horse_pipeline.warehouse.rows import among, cleared, except_, overlay, races_with
from horse_pipeline.warehouse.schema import (
    COURSE_HEADERS,
    DATE,
    GOING,
    HAS_RUN,
    IS_DECIDED,
    RACE_KEY,
    RACE_NO,
    SURFACE,
    TRACK_HEADERS,
    VENUE,
    VOID,
    Column,
    Merging,
    Table,
    Within,
)
from horse_pipeline.warehouse.tables.runners import cards_in

CLASS_HEADERS = ("race_class", "class", "cls", "班次", "賽事班次")
CONDITIONS_HEADERS = ("race_info", "race_details", "race_description", "race_conditions", "class_distance", "賽事資料")
"""Of a line such as `Class 4 - 1200M - (60-40)`."""
DISTANCE = Column(
    "distance_m",
    pl.Int32,
    "Distance",
    "distance",
    (800, 4000),
    aliases=("dist", "race_distance", "途程", "路程"),
    within=(Within((*CLASS_HEADERS, *CONDITIONS_HEADERS), races.distance),),
)


def _not_local(text: str) -> None:
    """A horse's form has a word in place of the number of a race that it ran abroad."""
    if squeezed(text) in ("OVERSEAS", "海外"):
        raise NoRow("of races overseas")
    zero_as_blank(text)


def _time_of_day(text: str) -> time | None:
    """Under `Time`, `1:09` may be how long the race took."""
    return found if ":" in text and (found := dates.post_time(text)).hour >= 10 else None


def _merge(merging: Merging) -> pl.DataFrame:
    old, new, runners = merging.old, merging.new, merging.merged("runners")
    late_cards = among(cards_in(new), races_with(old["runners"], IS_DECIDED))
    rows = cleared(old["races"], ["cancellation"], races_with(new["runners"], HAS_RUN), RACE_KEY)
    rows = cleared(rows, ["course"], new["races"].filter(pl.col("surface") == "AWT"), RACE_KEY)
    rows = overlay(RACES, overlay(RACES, among(new["races"], late_cards), rows), except_(new["races"], late_cards))
    # A race whose runners are all void is void.
    void = except_(among(races_with(runners, pl.col("status") == VOID), rows), races_with(runners, HAS_RUN))
    return overlay(RACES, RACES.conform(void.with_columns(cancellation=pl.lit(VOID))), rows)


RACES = Table(
    "races",
    "One race, run or upcoming",
    ("date", "race_no"),
    (
        DATE,
        RACE_NO,
        VENUE,
        Column(
            "season_race_no",
            pl.Int32,
            "Number of the race in its season",
            bounds=(1, 99_999),
            aliases=("race_index", "race_meeting_no", "season_race_number", "總場次"),
            otherwise=_not_local,
            within=(Within(RACE_NO.spellings, races.season_race_number),),
        ),
        Column("race_name", pl.String, "Title of the race", aliases=("race_title",), read=upper),
        Column(
            "race_name_zh", pl.String, "Its Chinese title", aliases=("賽事名稱",), read=upper, chinese_of="race_name"
        ),
        Column(
            "race_class",
            pl.String,
            "Class 1 to 5, Group 1 to 3, Griffin, 4 Year Olds or Restricted",
            aliases=CLASS_HEADERS[1:],
            read=races.race_class,
            within=(Within(CONDITIONS_HEADERS, races.race_class),),
        ),
        DISTANCE,
        Column(
            "rating_band",
            pl.String,
            "Official ratings admitted, such as 60-40",
            aliases=("rating_range", "評分範圍"),
            read=races.rating_band,
            within=(
                Within((*CLASS_HEADERS, *CONDITIONS_HEADERS), lambda text: races.conditions(text).get("rating_band")),
                Within(("rating", "評分"), races.rating_band),
            ),
        ),
        SURFACE,
        Column(
            "course",
            pl.String,
            "Rail position on turf, such as A or C+3",
            aliases=COURSE_HEADERS,
            read=races.course,
            within=(Within(TRACK_HEADERS, races.course),),
        ),
        GOING,
        Column("prize_hkd", pl.Int64, "Prize money", "prize", (0, 1e9), aliases=("prize_money", "獎金")),
        Column(
            "post_time",
            pl.Time,
            "Scheduled start, Hong Kong time",
            aliases=("start_time", "開跑時間"),
            read=dates.race_time,
            otherwise=lambda text: dates.moment(text).time(),
            within=(Within(("time", "時間"), _time_of_day),),
        ),
        Column("is_night", pl.Boolean, "Whether it is a night meeting, by the calendar or the card"),
        Column(
            "cancellation", pl.String, "Why it has no result", values=("ABANDONED", VOID), is_result=True, read=upper
        ),
    ),
    merge=_merge,
    follows=("runners",),
    rank=1,
)
