"""Pages that parse and yet cannot be trusted: a column has emptied, or the rows break a rule of the warehouse."""

from collections.abc import Iterator
from datetime import date

import polars as pl

from horse_pipeline.crawling.reading import Parsed
from horse_pipeline.warehouse.checks import CHECKS
from horse_pipeline.warehouse.history import History
from horse_pipeline.warehouse.schema import FINISHED, HAS_RUN, RACE_KEY, RUNNER_KEY
from scrapy_project.pages import Page
from scrapy_project.plan import SETTLING

WATCHED = {
    "result": (
        *("season_race_no", "race_name", "race_class", "rating_band", "prize_hkd"),
        *("body_weight_lb", "lengths_behind", "running_positions", "win_odds", "place_dividends"),
    ),
    "sectional": ("sectional_times_s",),
    "horse": ("official_rating", "gear", "origin", "colour", "sex", "import_type", "sire", "dam", "dam_sire"),
    "card": ("post_time", "race_class", "official_rating"),
}
"""By the kind of page that gives them, the columns that may be empty in one race but not suddenly in most."""
EXPECTED = ("race_class", "lengths_behind", "win_odds", "place_dividends", "official_rating", "sire")
"""The site has these for every year, so even the first meeting crawled must have them."""
USUAL_OVER_MEETINGS = 10
USUAL_FILL = 0.8
FALLEN_FILL = 0.4


def fallen_fill_rates(history: History, parsed: Parsed, today: date) -> Iterator[tuple[Page, str]]:
    """The pages with an empty cell, at meetings that lack a column which the meetings before them had."""
    # Racing at Conghua may have no betting and no sectional timing.
    runs = history.fields().filter(pl.col("venue") != "CH").join(history.horses, on="horse_id")
    paid = history.dividends.filter(pool="PLACE").group_by(RACE_KEY).len("place_dividends")
    finishers = runs.filter(status=FINISHED).join(paid, on=RACE_KEY, how="left")
    for kind, columns in WATCHED.items():
        if kind == "card":
            due = runs.join(parsed["races"].filter(kind=kind), on=RACE_KEY, how="semi")
        else:
            due = _due(finishers, parsed["runners"].filter(kind=kind), today)
        for column in columns:
            for run in _empty_after_a_fall(due, column).iter_rows(named=True):
                page = Page(kind, run["horse_id"]) if kind == "horse" else _race_page(kind, run)
                yield page, f"{column}: {run['fill']:.0%} filled on {run['date']}, where {run['usual']:.0%} is usual"


def _due(finishers: pl.DataFrame, listed: pl.DataFrame, today: date) -> pl.DataFrame:
    """The runs that a kind of page lists, and those that it has ceased to list.

    Sectionals and form take some days to appear, and the site lacks them for the odd meeting. That is no fault
    unless they are gone from two settled meetings, and from all since.
    """
    marks = listed.select(*RUNNER_KEY, is_listed=True).unique()
    runs = finishers.join(marks, on=RUNNER_KEY, how="left").with_columns(pl.col("is_listed").fill_null(False))
    day = pl.col("date")
    last_listed = day.filter(pl.col("is_listed").mean().over("date") >= FALLEN_FILL).max().fill_null(date.min)
    is_overdue = (day > last_listed) & (day <= today - SETTLING)
    return runs.filter(pl.col("is_listed") | (is_overdue & (day.filter(is_overdue).n_unique() > 1)))


def _empty_after_a_fall(runs: pl.DataFrame, column: str) -> pl.DataFrame:
    earlier = pl.col("fill").shift(fill_value=1.0 if column in EXPECTED else None)
    fallen = (
        runs.group_by("date")
        .agg(fill=pl.col(column).is_not_null().mean())
        .sort("date")
        .with_columns(usual=earlier.rolling_mean(USUAL_OVER_MEETINGS, min_samples=1))
        .filter(pl.col("usual") >= USUAL_FILL, pl.col("fill") < FALLEN_FILL)
    )
    return runs.filter(pl.col(column).is_null()).join(fallen, on="date").sort(RUNNER_KEY)


def gaps(history: History) -> Iterator[str]:
    """What the site may truly lack, but most users would expect."""
    finishers = history.runners.filter(status=FINISHED)
    if (untimed := finishers["sectional_times_s"].null_count()) * 2 > finishers.height:
        yield f"The site gave no sectional times for {untimed:,} of the {finishers.height:,} finishers crawled."


def broken_rules(history: History) -> Iterator[tuple[Page, str]]:
    """The warehouse would refuse these rows too, but could not say which page they are from."""
    venues = dict(history.races.select("date", "venue").iter_rows())
    has_result = set(history.runners.filter(HAS_RUN).select(RACE_KEY).iter_rows())
    for rule in CHECKS:
        for row in rule.offenders(history).iter_rows(named=True):
            if rule.table == "horses":
                page = Page("horse", row["horse_id"])
            elif rule.table == "weather":
                page = Page.of_meeting("weather", row["date"], row["venue"])
            else:
                kind = "result" if (row["date"], row["race_no"]) in has_result else "card"
                page = _race_page(kind, row | {"venue": venues[row["date"]]})
            yield page, f"{rule.meaning}, but not in {', '.join(f'{name} {value}' for name, value in row.items())}"


def _race_page(kind: str, row: dict) -> Page:
    return Page.of_race(kind, row["date"], row["venue"], row["race_no"])
