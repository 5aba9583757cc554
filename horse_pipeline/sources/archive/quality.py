"""Quality checks: pages that parse and yet cannot be trusted are set aside, and the rest make the history."""

from collections.abc import Iterator
from datetime import date
from statistics import fmean

import polars as pl

from horse_pipeline.sources.archive.assembly import PAGE_DAY, assemble
from horse_pipeline.sources.archive.reading import PAGE_RANK, PAGES, Parsed, without
from horse_pipeline.warehouse.checks import CHECKS, Check
from horse_pipeline.warehouse.history import History
from horse_pipeline.warehouse.repeats import field_key, repeated
from horse_pipeline.warehouse.rows import among
from horse_pipeline.warehouse.schema import FINISHED, IS_DECIDED, RACE_KEY, RUNNER_KEY
from horse_pipeline.warehouse.tables import TABLES
from scrapy_project.kinds import SETTLING
from scrapy_project.pages import KINDS

EXPECTED = ("race_class", "lengths_behind", "win_odds", "place_dividends", "official_rating", "sire")
"""The site has these for every year, so even the first meeting crawled must have them."""
USUAL_OVER_MEETINGS = 10
USUAL_FILL = 0.8
FALLEN_FILL = 0.4
FEWEST_RACES = 3
"""With fewer, an empty column may be the nature of the races, as with unrated newcomers."""

Problems = dict[str, str]
"""What is wrong with each page, by its name."""


def sound_history(parsed: Parsed, stored: History, today: date | None = None) -> tuple[History, Problems]:
    """The history that the sound pages tell, and the other pages. Fill rates are checked only if `today` is given."""
    problems = dict(parsed[PAGES].select("page", "problem").drop_nulls().iter_rows())
    problems |= _of_other_races(parsed)
    history = assemble(parsed, problems)
    found = dict(_repeated_fields(without(parsed, problems), history, stored))
    if today:
        found |= _fallen_fill_rates(without(parsed, problems), history, today)
    # Setting a page aside can bring out another fault, so the rules are checked until they hold.
    while found := found or dict(_broken_rules(without(parsed, problems), history)):
        problems, found = found | problems, {}
        history = assemble(parsed, problems)
    return history, problems


def gaps(history: History) -> Iterator[str]:
    """What the site may truly lack, but most users would expect."""
    finishers = history.runners.filter(status=FINISHED)
    if (untimed := finishers["sectional_times_s"].null_count()) * 2 > finishers.height:
        yield f"The site gave no sectional times for {untimed:,} of the {finishers.height:,} finishers crawled."


def _of_other_races(parsed: Parsed) -> Iterator[tuple[str, str]]:
    """The pages about one race, such as its comments, most of whose horses are not in that race's result."""
    results = parsed["runners"].filter(page_kind="result")
    for name, table in TABLES.items():
        if set(RUNNER_KEY) <= set(table.key):
            rows = among(parsed[name].filter(PAGE_DAY.is_not_null(), pl.col("page_kind") != "card"), results)
            ran = rows.join(results.select(*RUNNER_KEY, has_run=True).unique(), on=RUNNER_KEY, how="left")
            shares = ran.group_by("page").agg(pl.col("has_run").fill_null(False).mean())
            for page in shares.filter(pl.col("has_run") < 0.5)["page"].sort():
                yield page, "its horses are not those of the race's result"


def _repeated_fields(parsed: Parsed, history: History, stored: History) -> Iterator[tuple[str, str]]:
    for name, table in TABLES.items():
        fields = repeated(table, history.tables[name], stored.tables[name])
        for page, _ in _sources(parsed[name], fields, field_key(table)):
            yield page, "the same horses, with the same results, stand under another date too"


def _broken_rules(parsed: Parsed, history: History) -> Iterator[tuple[str, str]]:
    """The warehouse would refuse these rows too, but could not say which page they are from."""
    for check in CHECKS:
        for page, row in _pages_breaking(check, parsed[check.table], check.offenders(history)):
            yield page, f"{check.meaning}, but not in {', '.join(f'{name} {value}' for name, value in row.items())}"


def _pages_breaking(check: Check, rows: pl.DataFrame, offenders: pl.DataFrame) -> Iterator[tuple[str, dict]]:
    key = [name for name in TABLES[check.table].key if name in offenders.columns]
    if check.name != "ranges":
        yield from _sources(rows, offenders, key)
        return
    for (column,), cells in offenders.group_by("column", maintain_order=True):
        yield from _sources(rows.with_columns(value=pl.col(column).cast(pl.String)), cells, [*key, "value"])


def _sources(rows: pl.DataFrame, wanted: pl.DataFrame, key: list[str]) -> Iterator[tuple[str, dict]]:
    """The page that has the say on each of the `wanted` rows, with the first of its rows."""
    if wanted.height:
        pages = among(rows, wanted, key).sort(PAGE_RANK).unique(key, keep="first").select(*key, "page")
        for row in wanted.join(pages, on=key).sort("page", *key).unique("page", keep="first").iter_rows(named=True):
            yield row.pop("page"), row


def _fallen_fill_rates(parsed: Parsed, history: History, today: date) -> Iterator[tuple[str, str]]:
    """The pages of meetings that lack a column which the meetings before them had."""
    # Racing at Conghua may have no betting and no sectional timing, and only class races need a rating band.
    has_no_band = ~pl.col("race_class").str.starts_with("Class")
    runs = (
        history.fields()
        .filter(pl.col("venue") != "CH", pl.col("race_no").n_unique().over("date") >= FEWEST_RACES)
        .join(history.horses, on="horse_id")
        .with_columns(pl.col("rating_band").fill_null(pl.when(has_no_band).then(pl.lit("none"))))
    )
    paid = history.dividends.filter(pool="PLACE").group_by(RACE_KEY).len("place_dividends")
    finishers = runs.filter(status=FINISHED).join(paid, on=RACE_KEY, how="left")
    for name, kind in KINDS.items():
        listed, pages = parsed["runners"].filter(page_kind=name), parsed[PAGES].filter(page_kind=name)
        due = among(runs.filter(~IS_DECIDED), listed) if name == "card" else _runs_due(finishers, listed, today)
        for column in kind.watched:
            for day, fill, usual in _falls(due, column):
                lacking = due.filter(pl.col(column).is_null(), date=day)["horse_id"]
                is_at_fault = PAGE_DAY.eq_missing(day) | pl.col("page").is_in((f"{name}/" + lacking).implode())
                for page in pages.filter(is_at_fault)["page"]:
                    yield page, f"{column}: {fill:.0%} filled on {day}, where {usual:.0%} is usual"


def _runs_due(finishers: pl.DataFrame, listed: pl.DataFrame, today: date) -> pl.DataFrame:
    """The runs that one kind of page should describe: the `listed` ones, and later ones that are overdue.

    Sectionals and form take some days to appear, and the site lacks them for the odd meeting. So runs are overdue only
    if two or more settled meetings have come since the last that was listed.
    """
    marks = listed.select(*RUNNER_KEY, is_listed=True).unique()
    runs = finishers.join(marks, on=RUNNER_KEY, how="left").with_columns(pl.col("is_listed").fill_null(False))
    day = pl.col("date")
    last_listed = day.filter(pl.col("is_listed").mean().over("date") >= FALLEN_FILL).max().fill_null(date.min)
    is_overdue = (day > last_listed) & (day <= today - SETTLING)
    return runs.filter(pl.col("is_listed") | (is_overdue & (day.filter(is_overdue).n_unique() > 1)))


def _falls(runs: pl.DataFrame, column: str) -> Iterator[tuple[date, float, float]]:
    """Each day on which the column's fill rate fell, with the usual rate. Such days never lower what is usual."""
    earlier = [1.0] if column in EXPECTED else []
    for day, fill in runs.group_by("date").agg(pl.col(column).is_not_null().mean()).sort("date").iter_rows():
        if fill < FALLEN_FILL and earlier and (usual := fmean(earlier[-USUAL_OVER_MEETINGS:])) >= USUAL_FILL:
            yield day, fill, usual
        else:
            earlier.append(fill)
