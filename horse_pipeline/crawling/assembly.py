"""One history from the rows of many pages: a race's result or else its card, filled in from the other pages."""

import polars as pl

from horse_pipeline.crawling.reading import Parsed
from horse_pipeline.warehouse.history import History
from horse_pipeline.warehouse.rows import overlay
from horse_pipeline.warehouse.schema import RACE_KEY, RUNNER_KEY
from horse_pipeline.warehouse.tables.horses import HORSES
from horse_pipeline.warehouse.tables.races import RACES
from horse_pipeline.warehouse.tables.runners import RUNNERS
from horse_pipeline.warehouse.tables.weather import WEATHER
from scrapy_project.parsers.sectional import TOLERANCE_S
from scrapy_project.plan import SETTLING


def assemble(parsed: Parsed) -> History:
    return History.of(
        races=_races(parsed),
        runners=_runners(parsed),
        horses=_horses(parsed["horses"]),
        dividends=parsed["dividends"],
        weather=parsed["weather"].sort("is_forecast").unique(WEATHER.key, keep="first"),
    )


def _races(parsed: Parsed) -> pl.DataFrame:
    cards, results = (RACES.conform(parsed["races"].filter(kind=kind)) for kind in ("card", "result"))
    # A meeting that had cards and, a week on, has no results was called off.
    never_run = (
        parsed["pages"]
        .filter("is_missing", pl.col("key").str.ends_with("_R01"), kind="result")
        .with_columns(date=pl.col("key").str.head(10).str.to_date("%Y-%m-%d"))
        .filter(pl.col("read_on") >= pl.col("date") + SETTLING)
        .join(results, on="date", how="anti")
    )
    is_called_off = pl.col("date").is_in(never_run["date"].implode())
    cards = cards.with_columns(cancellation=pl.when(is_called_off).then(pl.lit("ABANDONED")))
    # A race moved to the all-weather track must not keep its card's rail.
    races = overlay(RACES, cards, results).with_columns(course=pl.when(surface="TURF").then("course"))
    nights = parsed["races"].filter(kind="calendar").select("date", "venue", "is_night")
    return races.drop("is_night").join(nights, on=["date", "venue"], how="left")


def _runners(parsed: Parsed) -> pl.DataFrame:
    results, cards, sectionals, form = (
        RUNNERS.conform(parsed["runners"].filter(kind=kind)) for kind in ("result", "card", "sectional", "horse")
    )
    declared = cards.join(parsed["races"].filter(kind="result"), on=RACE_KEY, how="anti")
    is_same_time = (pl.col("finish_time_s") - pl.col("finish_time_s_sections")).abs() <= TOLERANCE_S
    ran = (
        results.join(cards, on=RUNNER_KEY, how="left", suffix="_card")
        .join(form.unique(RUNNER_KEY, keep="first"), on=RUNNER_KEY, how="left", suffix="_form")
        .join(sectionals, on=RUNNER_KEY, how="left", suffix="_sections")
        .with_columns(
            official_rating=pl.coalesce("official_rating_form", "official_rating_card"),
            gear=pl.coalesce("gear_form", "gear_card"),
            claim_lb=pl.when(pl.col("jockey") == pl.col("jockey_card")).then("claim_lb_card"),
            sectional_times_s=pl.when(is_same_time).then("sectional_times_s_sections"),
        )
    )
    return pl.concat([RUNNERS.conform(ran), declared])


def _horses(rows: pl.DataFrame) -> pl.DataFrame:
    """The profile's values, else the latest; but the earliest age, since an age is known only from when it was read."""
    is_profile = pl.col("kind") == "horse"
    latest = (
        rows.with_columns(profile_read_on=pl.when(is_profile).then("read_on"))
        .sort(is_profile, "read_on", "key")
        .group_by("horse_id")
        .agg(pl.col(set(HORSES.schema) - {"horse_id", "age", "age_seen_on"}).drop_nulls().last())
    )
    ages = rows.drop_nulls("age").sort("read_on", "key").unique("horse_id", keep="first")
    return latest.join(ages.select("horse_id", "age", age_seen_on="read_on"), on="horse_id", how="left")
