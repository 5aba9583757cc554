"""Whole crawls of the replica: what is stored, and what is asked for."""

import json
import os
import re
import signal
import subprocess
import sys
import time
from datetime import date, timedelta
from urllib.parse import unquote

import polars as pl
import pytest
from polars.testing import assert_frame_equal

from horse_pipeline.crawling.crawl import crawl, fetch_racing, store_archive
from horse_pipeline.errors import UserError
from horse_pipeline.sources.simulator import as_card, simulate
from horse_pipeline.warehouse.store import add_history, has_history, read_history
from horse_pipeline_tests.conftest import REPOSITORY
from horse_pipeline_tests.crawling.support import WEEK, assert_same, cancelled, changed, days_of, opening
from horse_pipeline_tests.replica.server import PASSING_FAULTS
from scrapy_project.archive import Archive

HISTORY = opening(4)
DAYS = days_of(HISTORY)
FIRST = date(2015, 8, 1)
DAY = timedelta(days=1)


def days_asked(requests, route):
    """The race days in the addresses of one route, whichever way round they are written."""
    found = (re.search(r"date=([\d/-]+)", unquote(address)) for address in requests if route in address)
    parts = (re.split("[/-]", each[1]) for each in found)
    return {date(*map(int, day if len(day[0]) == 4 else day[::-1])) for day in parts}


def refresh(home, site):
    """A crawl of the racing pages, with no dates. Returns what it asked for."""
    site.requests.clear()
    fetch_racing(home, None if has_history(home) else FIRST, site=site.url)
    store_archive(home)
    return list(site.requests)


@pytest.mark.slow
def test_a_season_crawled_through_faults_and_a_kill_equals_the_simulators_tables(home, serve):
    history = simulate(1, seed=2)
    site = serve(history, date(2016, 12, 1), faults=0.03)  # in the next season, when the horses are a year older
    site.fail(r"2015/10/.*RaceNo=4", "time-out", times=1)
    command = f"from horse_pipeline.crawling.crawl import *; crawl(Home.at(), '{FIRST}', site='{site.url}')"
    with subprocess.Popen([sys.executable, "-c", command], start_new_session=True) as first_try:
        while len(site.requests) < 1500 and first_try.poll() is None:
            time.sleep(0.05)
        os.killpg(first_try.pid, signal.SIGKILL)
    assert not has_history(home)
    archived = {page.url("") for page in Archive(home).pages() if page.kind != "calendar"}
    site.requests.clear()

    crawl(home, site=site.url)
    assert len(archived) > 1000 and not archived & set(site.requests)
    assert site.faults_met.keys() == {*PASSING_FAULTS, "time-out"}
    assert any("/archive/localresults" in address for address in site.requests)
    assert_same(read_history(home), history.replace(horses=history.horses.with_columns(pl.col("age") + 1)))


@pytest.mark.slow
def test_a_second_crawl_asks_only_for_the_new_week_the_recent_meetings_and_the_calendar(home, serve):
    history = opening(12)
    site = serve(history, days_of(history)[7] + DAY)
    crawl(home, FIRST, site=site.url)
    before = site.today
    site.today += WEEK
    site.requests.clear()
    crawl(home, site=site.url)

    due = {day for day in days_of(history) if before - WEEK < day < site.today}
    upcoming = {day for day in days_of(history) if site.today <= day <= site.today + WEEK}
    assert len(due) == 4 and days_asked(site.requests, "localresults") == days_asked(site.requests, "sectional") == due
    assert days_asked(site.requests, "racecard") == upcoming
    assert days_asked(site.requests, "/v1/") <= due | upcoming
    new = history.runners.filter(pl.col("date") >= before)
    assert set(re.findall(r"horseid=(\w+)", " ".join(site.requests))) <= set(new["horse_id"])
    assert {address.partition("calmonth=")[2] for address in site.requests} == {"", "09", "10"}
    past = pl.col("date") < site.today
    assert_same(read_history(home).where(past), history.where(past), ["races", "runners", "dividends"])


def test_a_card_is_a_race_with_no_result_until_its_result_takes_its_place(home, serve):
    site, on_the_day = serve(HISTORY, DAYS[-1] - DAY), pl.col("date") == DAYS[-1]
    crawl(home, FIRST, site=site.url)
    stored, card = read_history(home), as_card(HISTORY, DAYS[-1]).where(on_the_day)
    assert_frame_equal(stored.where(on_the_day).races.drop("season_race_no"), card.races.drop("season_race_no"))
    assert_frame_equal(stored.where(on_the_day).runners, card.runners)
    assert_frame_equal(stored.where(on_the_day).weather, card.weather)
    assert card.runners["claim_lb"].max() > 0
    assert set(stored.horses.drop_nulls("age")["age_seen_on"]) == {site.today}

    site.today += 2 * WEEK
    crawl(home, site=site.url)
    later = read_history(home)
    assert_same(later, HISTORY)
    assert later.where(on_the_day).races["post_time"].equals(card.races["post_time"])
    assert later.where(on_the_day).runners["claim_lb"].drop_nulls().equals(card.runners["claim_lb"])
    assert later.horses.join(stored.horses, on="horse_id", how="semi")["age_seen_on"].equals(
        stored.horses["age_seen_on"]
    )


@pytest.mark.slow
def test_an_amended_result_replaces_the_first(home, serve):
    site = serve(HISTORY, DAYS[-1] + DAY)
    last = HISTORY.runners.filter(date=DAYS[-1], race_no=1).drop_nulls("place").sort("place").row(-1, named=True)
    run = (pl.col("date") == DAYS[-1]) & (pl.col("horse_id") == last["horse_id"])
    amended = changed(HISTORY, "runners", run, status="DISQ", place=None, lengths_behind=None)
    refresh(home, site)
    site.show(amended)
    site.today += 5 * WEEK
    refresh(home, site)
    assert_same(read_history(home), amended, ["runners"])
    assert not days_asked(refresh(home, site), "localresults")


def test_odd_meetings_and_an_untrustworthy_strip_and_calendar(home, serve):
    """August shows September, the strip lacks the last race and lists overseas ones, and one meeting is never run."""
    at_conghua, second_day = pl.col("date") == DAYS[3], pl.col("date") == DAYS[1]
    history = cancelled(HISTORY, second_day & (pl.col("race_no") == 1), "ABANDONED")
    history = cancelled(history, second_day & (pl.col("race_no") == 2), "VOID")
    history = changed(changed(history, "races", at_conghua, venue="CH"), "runners", at_conghua, win_odds=None)
    history = history.replace(dividends=history.dividends.filter(~at_conghua))
    site = serve(history)
    site.strip_omits_last_race, site.called_off = True, {DAYS[2]}
    site.fail(r"2015/09/02.*RaceNo=[23]", "another meeting", times=2)
    assert not any("=S1" in address for address in refresh(home, site))

    stored, run = read_history(home), history.where(pl.col("date") != DAYS[2])
    columns = ["date", "race_no", "venue", "cancellation"]
    assert_frame_equal(stored.races[columns], run.races[columns])
    listed = run.runners.filter(~(second_day & (pl.col("race_no") == 1)))
    assert_frame_equal(stored.runners.drop("claim_lb"), listed.drop("claim_lb"))
    assert_frame_equal(stored.dividends, run.dividends)


@pytest.mark.slow
def test_the_card_of_a_meeting_that_is_called_off_does_not_stay_upcoming(home, serve):
    site = serve(opening(2), DAYS[1])
    refresh(home, site)
    site.called_off, site.today = {DAYS[1]}, DAYS[1] + WEEK
    refresh(home, site)
    stored = read_history(home)
    assert set(stored.races.filter(date=DAYS[1])["cancellation"]) == {"ABANDONED"}
    assert set(stored.fields()["date"]) == {DAYS[0]}


def test_only_the_days_asked_for_are_crawled(home, serve):
    site = serve(HISTORY)
    fetch_racing(home, DAYS[1], DAYS[2], site.url)
    store_archive(home)
    assert days_of(read_history(home)) == DAYS[1:3] == sorted(days_asked(site.requests, "localresults"))


def test_real_and_simulated_races_never_mix(home, serve):
    add_history(home, opening(1), "real")
    site = serve(HISTORY)
    with pytest.raises(UserError, match="serves simulated races"):
        fetch_racing(home, site=site.url)
    assert not Archive(home).pages()


def test_plain_scrapy_crawl_fills_the_same_archive_and_exports_its_items(home, serve, tmp_path):
    site = serve(opening(1))
    arguments = ["-a", f"site={site.url}", "-a", f"first={FIRST}", "-O", tmp_path / "items.jsonl"]
    command = [sys.executable, "-m", "scrapy", "crawl", "racing", *arguments]
    said = subprocess.run(command, cwd=REPOSITORY, check=True, capture_output=True, text=True).stderr
    assert re.fullmatch(r"Crawling 1 meeting from \S+: a minute or so\.\nAsked for \d+ pages; 0 failed\.\n", said)
    items = [json.loads(line) for line in (tmp_path / "items.jsonl").read_text().splitlines()]
    assert sum(len(item["dividends"]) for item in items) == opening(1).dividends.height
    store_archive(home)
    assert_same(read_history(home), opening(1), ["races", "runners", "horses", "dividends"])
