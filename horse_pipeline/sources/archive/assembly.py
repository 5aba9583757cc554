"""One history from the rows of many pages: a race's result or else its card, filled in from the other pages."""

from collections.abc import Collection

import polars as pl

from horse_pipeline.sources.archive.reading import PAGE_RANK, PAGES, Parsed, without
from horse_pipeline.warehouse.history import History
from horse_pipeline.warehouse.rows import except_, overlay
from horse_pipeline.warehouse.schema import RACE_KEY, RUNNER_KEY
from horse_pipeline.warehouse.tables import TABLES
from horse_pipeline.warehouse.tables.horses import HORSES
from horse_pipeline.warehouse.tables.races import RACES
from horse_pipeline.warehouse.tables.runners import RUNNERS
from scrapy_project.kinds import SETTLING
from scrapy_project.pages.sectional import TOLERANCE_S

PAGE_DAY = pl.col("page").str.extract(r"/(\d{4}-\d\d-\d\d)").str.to_date("%Y-%m-%d", strict=False)
"""The day in a page's name, if it has one."""


def assemble(parsed: Parsed, set_aside: Collection[str] = ()) -> History:
    """The history that the pages tell, without those that are `set_aside`."""
    # A race whose result cannot be read must not turn back into its card.
    cards = [page.replace("result/", "card/") for page in set_aside if page.startswith("result/")]
    sound = without(parsed, [*set_aside, *cards])
    tables = {name: _best_rows(name, sound[name]) for name in TABLES if name not in ("races", "runners", "horses")}
    races = _races(sound, _days_called_off(parsed[PAGES]))
    return History.of(races=races, runners=_runners(sound), horses=_horses(sound["horses"]), **tables)


def _best_rows(name: str, rows: pl.DataFrame) -> pl.DataFrame:
    """For each key, the row of the lowest rank of page, and then the latest. A row is seen when its page is read."""
    table = TABLES[name]
    if "seen_on" in table.schema:
        rows = rows.with_columns(pl.col("seen_on").fill_null(pl.col("read_on")))
    return rows.sort(PAGE_RANK, "read_on", descending=[False, True]).unique(table.key, keep="first")


def _days_called_off(pages: pl.DataFrame) -> pl.Series:
    """The days that, a week on, have no results."""
    results = pages.filter(page_kind="result").with_columns(date=PAGE_DAY)
    has_none = pl.col("is_absent").all().over("date") & pl.col("page").str.ends_with("_R01")
    return results.filter(has_none, pl.col("read_on") >= pl.col("date") + SETTLING)["date"]


def _races(parsed: Parsed, called_off: pl.Series) -> pl.DataFrame:
    cards, results = (RACES.conform(parsed["races"].filter(page_kind=kind)) for kind in ("card", "result"))
    cards = cards.with_columns(
        cancellation=pl.when(pl.col("date").is_in(called_off.implode())).then(pl.lit("ABANDONED"))
    )
    # A race moved to the all-weather track must not keep its card's rail.
    races = overlay(RACES, cards, results).with_columns(course=pl.when(surface="TURF").then("course"))
    nights = parsed["races"].filter(page_kind="calendar").select("date", "venue", "is_night")
    return races.drop("is_night").join(nights, on=["date", "venue"], how="left")


def _runners(parsed: Parsed) -> pl.DataFrame:
    rows = parsed["runners"]
    results, cards = (RUNNERS.conform(rows.filter(page_kind=kind)) for kind in ("result", "card"))
    form, sectionals = (_best_rows("runners", rows.filter(page_kind=kind)) for kind in ("horse", "sectional"))
    declared = except_(cards, parsed["races"].filter(page_kind="result"), RACE_KEY)
    is_same_time = (pl.col("finish_time_s") - pl.col("finish_time_s_sections")).abs() <= TOLERANCE_S
    ran = (
        results.join(cards, on=RUNNER_KEY, how="left", suffix="_card")
        .join(form.select(*RUNNER_KEY, "official_rating", "gear"), on=RUNNER_KEY, how="left", suffix="_form")
        .join(RUNNERS.conform(sectionals), on=RUNNER_KEY, how="left", suffix="_sections")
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
    is_profile = pl.col("page_kind") == "horse"
    latest = (
        rows.with_columns(profile_read_on=pl.when(is_profile).then("read_on"))
        .sort(is_profile, "read_on", "page")
        .group_by("horse_id")
        .agg(pl.col(set(HORSES.schema) - {"horse_id", "age", "age_seen_on"}).drop_nulls().last())
    )
    ages = rows.drop_nulls("age").sort("read_on", "page").unique("horse_id", keep="first")
    return latest.join(ages.select("horse_id", "age", age_seen_on="read_on"), on="horse_id", how="left")
