"""The parsers on the Club's real pages. No value from a page is written here: each is checked against another."""

import json
import re
from collections import Counter
from datetime import date

import polars as pl
import pytest
from lxml import html

from horse_pipeline.sources.archive.saved import read_saved_pages
from horse_pipeline.warehouse.checks import require_valid
from horse_pipeline.warehouse.history import History
from horse_pipeline.warehouse.schema import FINISHED, POOLS, RACE_KEY
from horse_pipeline.warehouse.tables import TABLES
from scrapy_project.errors import AnotherPage, LayoutError, NoInformation
from scrapy_project.kinds import PageId
from scrapy_project.pages import parse_page
from scrapy_project.pages.weather import HOURLY, read_hours

NECK, NOSE = 0.3, 0.05


def named(kind, path):
    return PageId(kind, re.search(r"\d{4}-\d\d-\d\d_\w\w_R\d\d|HK_\d{4}_\w\d{3}", path.name)[0])


def assert_pays_its_placings(result):
    """The dividends, the odds and the placings are printed apart, and must tell one story."""
    finishers = sorted((run for run in result.runners if run["place"]), key=lambda run: run["place"])
    numbers = [str(run["horse_no"]) for run in finishers]
    paid = {(row["pool"], row["combination"]): row["dividend_hkd"] for row in result.dividends}
    assert {pool for pool, _ in paid} >= set(POOLS)
    assert 0 <= paid["WIN", numbers[0]] / 10 - finishers[0]["win_odds"] + 1e-9 < 1
    assert [picks for pool, picks in paid if pool == "PLACE"] == numbers[: 3 if len(numbers) > 6 else 2]
    assert ("QUARTET", " ".join(numbers[:4])) in paid
    assert all(run["running_positions"].split()[-1] == str(run["place"]) for run in finishers)
    for column in ("finish_time_s", "lengths_behind"):
        values = [run[column] for run in finishers]
        assert values == sorted(values)
    require_valid(History.of(**result.tables))


@pytest.fixture(scope="module")
def january_2009(pages):
    saved = read_saved_pages(sorted(pages.glob("results/en_aspx_*")))
    assert not (saved.problems or saved.passed_over or saved.notes)
    return saved.history


def test_all_english_results_parse_and_hold_together(january_2009):
    assert (january_2009.races.height, january_2009.runners.height) == (57, 738)
    assert january_2009.races.select("race_name", "race_class", "prize_hkd").null_count().row(0) == (0, 0, 0)
    require_valid(january_2009)


def test_they_agree_with_the_history_except_that_it_reads_a_neck_as_a_nose(january_2009, real_history):
    differences, compared = Counter(), 0
    for name, rows in january_2009.items():
        both = rows.join(getattr(real_history, name), on=TABLES[name].key)
        for column in set(rows.columns) - set(TABLES[name].key):
            pairs = both.select(column, f"{column}_right").drop_nulls().rows()
            differences.update((column, *pair) for pair in pairs if pair[0] != pair[1])
            compared += len(pairs)
    assert differences == {("lengths_behind", NECK, NOSE): 9}
    assert compared > 10_000


def test_they_lack_no_row_of_the_history_and_add_only_what_it_leaves_out(january_2009, real_history):
    known = real_history.where(pl.col("date").is_in(january_2009.races["date"].implode()))
    extra = {}
    for name in ("races", "runners", "dividends"):
        ours, theirs = getattr(january_2009, name), getattr(known, name)
        assert theirs.join(ours, on=TABLES[name].key, how="anti").is_empty()
        extra[name] = ours.join(theirs, on=TABLES[name].key, how="anti")
    assert extra["races"].is_empty()
    assert extra["runners"].height == 22 and FINISHED not in extra["runners"]["status"]
    assert extra["dividends"].height == 149 and not extra["dividends"]["pool"].is_in(POOLS).any()


def test_todays_results_parse_in_chinese(pages):
    results = [parse_page(named("result", path), path.read_bytes()) for path in pages.glob("results/zh_2026_*")]
    assert len(results) == 55
    for result in results:
        assert_pays_its_placings(result)
        assert 8 <= result.last_race <= 11 and not result.notes
        assert None not in [result.races[0][name] for name in ("race_class", "going", "prize_hkd")]
        assert {row["horse_id"] for row in result.incidents} <= {run["horse_id"] for run in result.runners}
    assert sum(bool(result.incidents) for result in results) > 40
    statuses = Counter(run["status"] for result in results for run in result.runners)
    assert statuses.keys() == {FINISHED, "PU", "W", "WV", "WV-A"} and statuses["W"] == 3


def test_todays_horse_pages_parse_in_chinese(pages):
    horses = [parse_page(named("horse", path), path.read_bytes()) for path in pages.glob("horse/*")]
    profiles = pl.DataFrame([horse.horses[0] for horse in horses])
    assert profiles.height == 15 and profiles.drop("age").null_count().sum_horizontal().item() == 0
    assert profiles["age"].null_count() == 1 and set(profiles["sex"]) == {"Gelding"}
    runs = pl.DataFrame([run for horse in horses for run in horse.runners])
    assert runs.height == 248 and runs["official_rating"].null_count() == 3 and runs["gear"].null_count() == 0
    assert runs["official_rating"].drop_nulls().is_between(10, 130).all()
    assert not runs.select(*RACE_KEY, "horse_id").is_duplicated().any()


def test_todays_calendar_lists_the_meeting_of_a_saved_result(pages):
    body = (pages / "fixture/zh_2026_fixture_2026-01.html").read_bytes().replace("二0二六年一月".encode(), b"1/2026")
    meetings = parse_page(PageId("calendar", "2026-01"), body).races
    assert len(meetings) == 9 and {"date": date(2026, 1, 28), "venue": "HV", "is_night": True} in meetings
    assert all(meeting["is_night"] == (meeting["date"].weekday() == 2) for meeting in meetings)
    with pytest.raises(AnotherPage):
        parse_page(PageId("calendar", "2025-08"), body)


def test_the_real_card_parses_without_its_reserves_and_with_claims_taken_off(pages):
    path = next(pages.glob("racecard/*"))
    card = parse_page(named("card", path), path.read_bytes())
    assert None not in card.races[0].values() and card.last_race == 9
    assert [run["horse_no"] for run in card.runners] == list(range(1, 13))
    assert all(None not in row.values() for row in [*card.runners, *card.horses])
    assert any(run["claim_lb"] for run in card.runners) and not any("(" in run["jockey"] for run in card.runners)
    rows = html.parse(path).xpath("//table[contains(@class, 'starter')]/tbody/tr")
    weights, overweights = ([int(row[column].text_content().strip() or 0) for row in rows] for column in (5, 7))
    assert any(overweights)
    for run, weight, overweight in zip(card.runners, weights, overweights, strict=True):
        assert run["carried_weight_lb"] == weight - run["claim_lb"] + overweight


def test_the_english_result_excerpt_parses(pages):
    path = pages / "excerpts/en_2026_results_2026-09-27_ST_R01.html"
    result = parse_page(named("result", path), path.read_bytes())
    assert (len(result.runners), len(result.dividends), result.last_race) == (12, 13, 11)
    assert (result.races[0]["surface"], result.races[0]["course"]) == ("AWT", None)
    assert_pays_its_placings(result)


def test_the_abandoned_excerpt_parses_once_its_label_and_strip_are_put_back(pages):
    path = next(pages.glob("excerpts/*abandoned*"))
    heading = (
        '<table class="js_racecard"><tr><td><img src="racecard_rt_7_o.gif"></td></tr></table>'
        '<div class="raceMeeting_select"><span class="f_fl">Race Meeting: 13/11/2024 Happy Valley</span></div>'
    )
    body = path.read_text(encoding="utf-8").replace('commContent">', f'commContent">{heading}').encode()
    result = parse_page(named("result", path), body)
    assert result.races[0]["cancellation"] == "ABANDONED" and not result.runners
    assert len(result.dividends) == 3 and not any(row["pool"] in POOLS for row in result.dividends)


@pytest.mark.parametrize(("state", "has_age", "runs"), [("active", True, 0), ("retired", False, 1)])
def test_the_english_horse_excerpts_parse(pages, state, has_age, runs):
    path = next(pages.glob(f"excerpts/*horse_{state}*"))
    horse = parse_page(named("horse", path), path.read_bytes())
    profile = dict(horse.horses[0])
    assert (profile.pop("age") is not None) == has_age and all(profile.values()) and "(" not in profile["name"]
    assert len(horse.runners) == runs and all(all(run.values()) for run in horse.runners)
    with pytest.raises(AnotherPage):
        parse_page(PageId("horse", "HK_2022_H001"), path.read_bytes())


@pytest.mark.parametrize("kind", ["result", "card", "sectional"])
def test_no_information_is_known_in_both_languages(pages, kind):
    for path in (pages / "excerpts/en_2026_no_information.html", next(pages.glob("no_information/*"))):
        with pytest.raises(NoInformation):
            parse_page(PageId(kind, "2026-03-25_HV_R01"), path.read_bytes())


def test_open_meteos_real_replies_are_read_and_foreign_units_refused(pages):
    metric = ["temperature_2m", "relative_humidity_2m", "precipitation"]
    for name in ("archive_hourly_adelaide", "forecast_hourly_adelaide"):
        reply = json.loads((pages / f"open_meteo/{name}.json").read_bytes())
        hours = read_hours(reply, metric)
        assert [hour["hour"] for hour in hours] == list(range(24)) * 3
        assert all([hour[HOURLY[variable]] for hour in hours] == reply["hourly"][variable] for variable in metric)
    reply = json.loads((pages / "open_meteo/forecast_hourly_toronto.json").read_bytes())
    assert {"Clear", "Cloudy"} <= {hour["condition"] for hour in read_hours(reply, ["weather_code"])}
    with pytest.raises(LayoutError, match=r"temperature_c.*°F"):
        read_hours(reply, metric)


def test_a_folder_of_every_kind_of_saved_page_in_both_languages_is_read(pages):
    saved = read_saved_pages(path for path in sorted(pages.rglob("*.html")) if path.parent.name != "excerpts")
    assert not saved.problems and not saved.notes
    assert {path.parent.name for path in saved.passed_over} == {"entries", "fixture", "no_information"}
    history = saved.history
    require_valid(history)
    assert history.races.height == 57 + 55 + 1 and history.runners["status"].null_count() == 12
    both = history.horses.drop_nulls(["name", "name_zh"])
    assert both.height and both["name"].str.contains("^[A-Z]").all()
