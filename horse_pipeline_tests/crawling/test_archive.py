"""From archived or saved pages to the warehouse: all of it, or nothing."""

import gzip
from datetime import timedelta

import polars as pl
import pytest

from horse_pipeline.crawling import reading
from horse_pipeline.crawling.crawl import store_archive
from horse_pipeline.errors import UserError
from horse_pipeline.sources.importing import import_path
from horse_pipeline.warehouse.store import data_version, has_history, kind_of, read_history
from horse_pipeline_tests.crawling.support import (
    assert_same,
    changed,
    days_of,
    fill_archive,
    html_of,
    opening,
    race_pages,
    settled,
)
from horse_pipeline_tests.replica.pages import NO_INFORMATION
from horse_pipeline_tests.replica.site import Site
from scrapy_project.pages import LARGEST_PAGE

HISTORY = opening(4)
DAYS = days_of(HISTORY)
RESULTS = race_pages(HISTORY, "result")
RACING = ("races", "runners", "horses", "dividends")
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
    monkeypatch.setattr(reading, "parse_page", lambda page, body: parse_page(page, body.replace(b"Lord ", b"Sir ")))
    assert not store_archive(home).has_changes
    monkeypatch.setattr(reading, "_parser_version", lambda: "mended")
    store_archive(home)
    assert read_history(home).horses["sire"].drop_nulls().str.starts_with("Sir ").all()


def test_a_changed_layout_stores_nothing_and_the_user_can_go_on_without_the_page(home):
    fill_archive(home, opening(3))
    store_archive(home)
    before = data_version(home)
    odd = RESULTS[-1]
    archive = fill_archive(home, HISTORY, edit=lambda page, html: html.replace("Dr.", "Gate") if page == odd else html)
    with pytest.raises(UserError, match=f"{odd}  # draw: no columns are headed 'Dr.'.*RaceNo=3"):
        store_archive(home)
    assert data_version(home) == before and archive.doubted() == [odd]

    archive.skip_list.write_text(archive.problem_list.read_text())
    store_archive(home)
    assert read_history(home).races.height == len(RESULTS) - 1 and not archive.problem_list.exists()


@pytest.mark.parametrize(
    ("table", "column", "page"),
    [
        ("runners", "body_weight_lb", "result/"),
        ("runners", "lengths_behind", "result/"),
        ("runners", "official_rating", "horse/HK_"),
        ("races", "race_name", "result/"),
    ],
)
def test_a_fall_in_a_fill_rate_names_the_page_and_the_field(home, table, column, page):
    fill_archive(home, changed(HISTORY, table, LAST_DAY, **{column: None}))
    with pytest.raises(UserError, match=rf"{page}\S+  # {column}: \d+% filled on {DAYS[-1]}"):
        store_archive(home)
    assert not has_history(home)


def test_dividends_that_are_missing_from_the_first_page_on_are_noticed(home):
    fill_archive(home, HISTORY.replace(dividends=HISTORY.dividends.clear()))
    with pytest.raises(UserError, match="place_dividends: 0% filled"):
        store_archive(home)


def test_form_that_no_longer_links_to_its_races_is_noticed(home):
    fill_archive(
        home, HISTORY, edit=lambda page, html: html.replace("localresults", "x") if page.kind == "horse" else html
    )
    with pytest.raises(UserError, match="official_rating: 0% filled"):
        store_archive(home)


@pytest.mark.parametrize(
    ("untimed", "today"),
    [(DAYS[1:3], None), (DAYS[:2], None), (DAYS[3:], None), (DAYS[2:], DAYS[-1] + timedelta(1))],
    ids=["between", "before they began", "one meeting", "not yet out"],
)
def test_meetings_with_no_sectional_times_are_no_fault(home, untimed, today):
    history = changed(HISTORY, "runners", pl.col("date").is_in(untimed), sectional_times_s=None)
    fill_archive(home, history, today)
    store_archive(home)
    assert_stored(home, history)


def test_sectional_times_that_have_ceased_are_a_fault(home):
    fill_archive(home, changed(HISTORY, "runners", pl.col("date") >= DAYS[2], sectional_times_s=None))
    with pytest.raises(UserError, match=f"sectional/{DAYS[2]}"):
        store_archive(home)


def test_a_row_that_breaks_a_rule_of_the_warehouse_names_its_page(home):
    winner = LAST_DAY & (pl.col("race_no") == 3) & (pl.col("place") == 1)
    fill_archive(home, changed(HISTORY, "runners", winner, carried_weight_lb=1130))
    with pytest.raises(UserError, match=f"{RESULTS[-1]}  # .*carried_weight_lb, value 1130"):
        store_archive(home)


def test_other_files_in_the_archive_are_passed_over(home):
    path = fill_archive(home, HISTORY).path(RESULTS[0])
    for name in (f"._{path.name}", f"copy of {path.name}"):
        path.with_name(name).write_bytes(b"not a page")
    store_archive(home)
    assert_stored(home)


def test_a_damaged_file_is_named(home):
    path = fill_archive(home, HISTORY).path(RESULTS[0])
    path.write_bytes(path.read_bytes()[:200])
    with pytest.raises(UserError, match="is damaged"):
        store_archive(home)


@pytest.fixture
def saved(tmp_path):
    folder, site = tmp_path / "saved", Site(HISTORY, settled(HISTORY))
    folder.mkdir()
    names = ["LocalResults.aspx", "page (1).htm", "no suffix", *(f"{n}.html" for n in range(len(RESULTS) - 3))]
    for name, page in zip(names, reversed(RESULTS), strict=True):
        (folder / name).write_text(html_of(site, page))
    return folder


def test_import_reads_saved_results_whatever_their_names(home, saved):
    (saved / "again.html").write_bytes((saved / "0.html").read_bytes())
    (saved / "nothing.html").write_text(NO_INFORMATION)
    import_path(home, saved)
    stored = read_history(home)
    assert stored.races["race_name"].equals(HISTORY.races["race_name"]) and stored.dividends.equals(HISTORY.dividends)
    columns = ["horse_id", "status", "place", "finish_time_s", "win_odds"]
    assert stored.runners[columns].equals(HISTORY.runners[columns])


@pytest.mark.parametrize(
    ("edit", "cause"),
    [
        (lambda html: html[:3000], "cut off"),
        (lambda html: html.replace("HANDICAP", "CUP"), "the same race as"),
        (lambda html: html + " " * LARGEST_PAGE, "over 8 MB"),
    ],
)
def test_import_refuses_a_bad_page_by_its_name_and_stores_nothing(home, saved, edit, cause):
    (saved / "bad.html").write_text(edit((saved / "0.html").read_text()))
    with pytest.raises(UserError, match=f"bad.html: .*{cause}"):
        import_path(home, saved)
    assert not has_history(home)
