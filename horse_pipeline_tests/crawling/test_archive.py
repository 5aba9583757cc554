"""From archived pages to the warehouse: the sound ones are stored, and the others named."""

import gzip
import re
import shutil
from datetime import datetime, time, timedelta

import polars as pl
import pytest

from horse_pipeline.seasons import HONG_KONG
from horse_pipeline.sources.archive import reading
from horse_pipeline.sources.archive.crawl import LINES_SHOWN, store_archive
from horse_pipeline.sources.archive.health import crawl_health
from horse_pipeline.warehouse.history import History
from horse_pipeline.warehouse.store import add_import, has_history, kind_of, read_history
from horse_pipeline_tests.crawling.support import (
    RACING,
    assert_same,
    changed,
    days_of,
    fill_archive,
    opening,
    race_pages,
    settled,
)
from scrapy_project.archive import Archive
from scrapy_project.kinds import PageId

HISTORY = opening(4)
DAYS = days_of(HISTORY)
RESULTS = race_pages(HISTORY, "result")
LAST_DAY = pl.col("date") == DAYS[-1]


def assert_stored(home, history=HISTORY):
    assert_same(read_history(home), changed(history, "races", True, is_night=None), RACING)


def test_pages_are_kept_compressed_and_parsed_again_only_when_a_parser_changes(home, monkeypatch):
    archive = fill_archive(home, HISTORY)
    assert gzip.decompress(archive.path(RESULTS[0]).read_bytes()).startswith(b"<html")
    store_archive(home)
    assert_stored(home)
    assert kind_of(home) == "simulated"
    assert set(read_history(home).horses["profile_read_on"]) == {settled(HISTORY)}

    parse_page = reading.parse_page
    monkeypatch.setattr(reading, "_parser_version", lambda version=reading._parser_version(): version)  # noqa: B008
    monkeypatch.setattr(reading, "parse_page", lambda page, body: parse_page(page, body.replace(b"Lord ", b"Sir ")))
    assert not store_archive(home).has_changes
    monkeypatch.setattr(reading, "_parser_version", lambda: "mended")
    store_archive(home)
    assert read_history(home).horses["sire"].drop_nulls().str.starts_with("Sir ").all()


def problems_of(home):
    """Stores the archive, and gives the pages that were set aside as the user is told of them."""
    summary, problems = store_archive(home), crawl_health(home).problems
    assert all(page in str(summary) for page in list(problems)[:LINES_SHOWN])
    assert set(map(str, Archive(home).problem_pages())) == set(problems)
    return problems


def test_every_page_with_a_changed_layout_is_named_at_once_and_the_rest_are_stored(home):
    odd = RESULTS[-4:]
    archive = fill_archive(home, HISTORY, edit=lambda page, html: html.replace("Dr.", "Gate") if page in odd else html)
    problems = problems_of(home)
    assert set(problems) == set(map(str, odd))
    assert re.fullmatch(r"draw: no columns are headed 'Dr.' \(http.*RaceNo=3\)", problems[str(odd[-1])])
    sound = HISTORY.where(pl.col("date") < DAYS[3]).runners.filter((pl.col("date") < DAYS[2]) | (pl.col("race_no") < 3))
    assert_same(read_history(home), HISTORY.replace(runners=sound), ["runners"])
    assert "4 recent pages" in crawl_health(home).warning

    archive.skip_list.write_text(archive.problem_list.read_text(encoding="utf-8"), encoding="utf-8")
    assert not problems_of(home) and not archive.problem_list.exists() and crawl_health(home).warning is None


@pytest.mark.parametrize(
    ("table", "column"), [("runners", "body_weight_lb"), ("runners", "lengths_behind"), ("races", "race_name")]
)
def test_meetings_whose_column_has_emptied_are_set_aside_however_many_they_become(home, table, column):
    fill_archive(home, changed(HISTORY, table, pl.col("date") > DAYS[0], **{column: None}))
    problems = problems_of(home)
    assert set(problems) == set(map(str, RESULTS[3:]))
    assert re.match(rf"{column}: \d+% filled on {DAYS[-1]}", problems[str(RESULTS[-1])])
    assert days_of(read_history(home)) == DAYS[:1]


def test_dividends_that_are_missing_from_the_first_page_on_are_noticed(home):
    fill_archive(home, HISTORY.replace(dividends=HISTORY.dividends.clear()))
    assert problems_of(home)[str(RESULTS[0])].startswith("place_dividends: 0% filled")
    assert not has_history(home)


def test_form_that_no_longer_links_to_its_races_is_noticed(home):
    fill_archive(
        home, HISTORY, edit=lambda page, html: html.replace("localresults", "x") if page.kind == "horse" else html
    )
    problems = problems_of(home)
    assert problems and all(page.startswith("horse/") and "0% filled" in why for page, why in problems.items())
    assert days_of(read_history(home)) == DAYS


@pytest.mark.parametrize(
    ("untimed", "today"),
    [(DAYS[1:3], None), (DAYS[:2], None), (DAYS[3:], None), (DAYS[2:], DAYS[-1] + timedelta(1))],
    ids=["between", "before they began", "one meeting", "not yet out"],
)
def test_meetings_with_no_sectional_times_are_no_fault(home, untimed, today):
    history = changed(HISTORY, "runners", pl.col("date").is_in(untimed), sectional_times_s=None)
    fill_archive(home, history, today)
    assert not problems_of(home)
    assert_stored(home, history)


def test_sectional_times_that_have_ceased_are_a_fault_that_holds_up_no_result(home):
    history = changed(HISTORY, "runners", pl.col("date") >= DAYS[2], sectional_times_s=None)
    fill_archive(home, history)
    assert set(problems_of(home)) == set(map(str, race_pages(HISTORY, "sectional")[6:]))
    assert_stored(home, history)


def test_a_value_out_of_range_sets_aside_the_page_that_gave_it(home):
    winner, other = (HISTORY.runners.filter(LAST_DAY, race_no=n, place=1)["horse_id"][0] for n in (3, 2))
    history = changed(HISTORY, "runners", LAST_DAY & (pl.col("horse_id") == winner), carried_weight_lb=1130)
    fill_archive(home, changed(history, "runners", LAST_DAY & (pl.col("horse_id") == other), official_rating=999))
    problems = problems_of(home)
    assert set(problems) == {str(RESULTS[-1]), f"horse/{other}"}
    assert "carried_weight_lb, value 1130" in problems[str(RESULTS[-1])]
    assert read_history(home).races.height == len(RESULTS) - 1


def test_one_days_trials_under_another_date_and_one_races_comments_under_anothers_are_not_believed(home):
    first, *_, last = HISTORY.trials["date"].unique()
    archive, read_at = fill_archive(home, HISTORY), datetime.combine(settled(HISTORY), time(), HONG_KONG)
    store_archive(home)
    copy, (wrong, *_, right) = PageId("trials", str(first - timedelta(1))), race_pages(HISTORY, "comments")[::3]
    trials = archive.body(PageId("trials", str(last))).decode()
    archive.save(copy, trials.replace(f"Date: {last:%d/%m/%Y}", f"Date: {copy.day:%d/%m/%Y}").encode(), read_at)
    comments = re.sub(
        "racedate=.*?raceno", f"racedate={wrong.day}&racecourse={wrong.venue}&raceno", archive.body(right).decode()
    )
    archive.save(wrong, comments.encode(), read_at)
    problems = problems_of(home)
    assert set(problems) == {str(copy), str(wrong)}
    assert "another date" in problems[str(copy)] and "not those of the race" in problems[str(wrong)]
    assert_same(read_history(home), HISTORY, ["trials", "comments"])


def test_a_day_that_clashes_with_an_import_holds_up_no_other(home):
    """The import has the winner running in another race that day, which no page describes."""
    fill_archive(home, HISTORY)
    race = HISTORY.where(pl.col("date") == DAYS[1]).races.head(1).with_columns(race_no=9)
    runner = HISTORY.runners.filter(date=DAYS[1], race_no=1, place=1).with_columns(race_no=9)
    add_import(home, History.of(races=race, runners=runner), "mine", "simulated")
    problems = problems_of(home)
    assert set(problems) == set(map(str, RESULTS[3:6])) and "starts once a day" in problems[str(RESULTS[3])]
    assert read_history(home).races.height == len(RESULTS) - 3 + 1


def test_other_files_in_the_archive_are_passed_over_and_a_damaged_page_is_named(home):
    path = fill_archive(home, HISTORY).path(RESULTS[0])
    for name in (f"._{path.name}", f"copy of {path.name}"):
        path.with_name(name).write_bytes(b"not a page")
    assert not problems_of(home)
    path.write_bytes(path.read_bytes()[:200])
    assert "is damaged" in problems_of(home)[str(RESULTS[0])]
    assert_stored(home)


def test_a_damaged_cache_of_parsed_pages_is_rebuilt(home):
    fill_archive(home, HISTORY)
    store_archive(home)
    (home.work / "pages/runners.parquet").write_bytes(b"PAR1")
    shutil.rmtree(home.tables)
    home.warehouse.unlink()
    store_archive(home)
    assert_stored(home)
