from datetime import datetime, time
from math import log

import polars as pl
import pytest

from horse_pipeline.raceday.advice import BETS
from horse_pipeline.raceday.record import read_record, record
from horse_pipeline.raceday.track_record import track_record
from horse_pipeline.warehouse.history import History
from horse_pipeline_tests.raceday.support import DAY
from horse_pipeline_tests.reports.pages import HOSTILE, parsed, words

KEY = {"date": DAY, "race_no": 1}
IDS = ["HK_2014_T001", "HK_2014_T002", "HK_2014_T003", "HK_2014_T004"]
OUTCOMES = [("FINISHED", 2, 2.0), ("FINISHED", 1, 4.0), ("FINISHED", 3, 4.0), ("WV", None, None)]
RESULT = History.of(
    races=[KEY],
    runners=[
        KEY | {"horse_id": IDS[n], "horse_no": n + 1, "status": status, "place": place, "win_odds": odds}
        for n, (status, place, odds) in enumerate(OUTCOMES)
    ],
    dividends=[KEY | {"pool": "WIN", "combination": "2", "dividend_hkd": 42.5}],
)


def store(home, at, chances, stakes=None, ids=IDS, post_time=time(14), version="v1"):
    """A forecast made at a time of the race's day. It has odds if it has `stakes`, which are by horse number."""
    made = {"made_at": datetime.combine(DAY, time.fromisoformat(at))}
    race = KEY | made | {"model": "form", "model_version": version, "trained_through": None, "is_night": None}
    runners = [
        race | {"horse_id": horse, "horse_no": n, "win_probability": p, "place_probability": p, "post_time": post_time}
        for n, (horse, p) in enumerate(zip(ids, chances, strict=True), 1)
    ]
    terms = KEY | {"pool": "WIN", "rebate_hkd": 0, "model": "form", "is_proven": False}
    bets = [terms | {"combination": str(n), "stake_hkd": stake} for n, stake in (stakes or {}).items()]
    runners = pl.DataFrame(runners).cast({"post_time": pl.Time, "is_night": pl.Boolean, "race_no": pl.Int32})
    runners = runners.with_columns(win_odds=pl.lit(None if stakes is None else 3.0, pl.Float64))
    return record(home, runners, pl.DataFrame(bets, BETS).with_columns(**made))


def report(home, history=RESULT):
    page, summary = track_record(*read_record(home), history, simulated=False)
    return page, {row["model"]: row for row in summary.to_dicts()}


def test_a_changed_forecast_is_added_and_an_unchanged_one_is_not(home):
    first, second = [0.4, 0.3, 0.2, 0.1], [0.1, 0.2, 0.3, 0.4]
    assert store(home, "09:00", first) == 1
    stored = read_record(home)[0]
    assert store(home, "09:01", [p + 1e-9 for p in first]) == 0
    assert store(home, "09:02", first, version="v2") == 1
    assert store(home, "09:03", second) == 1
    assert store(home, "09:04", first) == 1, "going back to an earlier view is a change too"
    assert store(home, "09:05", first, {1: 10}) == store(home, "09:06", first, {1: 20}) == 1
    assert store(home, "09:07", first) == 0
    assert read_record(home)[0].head(4).equals(stored)


def test_the_last_forecast_before_the_off_is_scored_on_the_starters_and_its_bets_are_settled(home):
    store(home, "09:00", [0.7, 0.1, 0.1, 0.1], {1: 500})
    store(home, "13:50", [0.3, 0.3, 0.2, 0.2], {2: 20, 3: 10, 4: 50})
    store(home, "13:55", [0.2, 0.4, 0.2, 0.2])
    store(home, "14:05", [0.01, 0.97, 0.01, 0.01], {2: 1000})
    page, rows = report(home)
    assert rows["form"]["r2"] == pytest.approx(1 + log(0.5) / log(3))
    assert rows["form"]["r2_gain"] == pytest.approx(log(0.5 / 0.25) / log(3))
    assert (rows["form"]["bets"], rows["form"]["staked_hkd"], rows["form"]["profit_hkd"]) == (3, 80, 85 + 50 - 80)
    assert "Rehearsals" not in words(page)


def test_a_later_no_bet_cancels_the_earlier_bets(home):
    store(home, "09:00", [0.25] * 4, {2: 500})
    store(home, "10:00", [0.25] * 4, {})
    assert report(home)[1]["form"]["bets"] == 0


@pytest.mark.parametrize(
    ("at", "post_time", "counts"), [("14:00", time(14), 0), ("11:59", None, 1), ("12:01", None, 0)]
)
def test_a_forecast_made_once_the_race_may_have_started_is_only_a_rehearsal(home, at, post_time, counts):
    store(home, at, [0.25] * 4, post_time=post_time)
    page, rows = report(home)
    assert rows["form"]["is_in_time"] == counts
    assert ("Rehearsals" in words(page)) != counts


def test_a_debutants_guessed_id_is_matched_but_a_standby_leaves_the_race_unscored(home):
    store(home, "09:00", [0.25] * 4, ids=["HK_2013_T001", *IDS[1:]])
    assert report(home)[1]["form"]["races"] == 1
    store(home, "10:00", [0.25] * 4, ids=["HK_2014_T999", *IDS[1:]])
    page, rows = report(home)
    assert not rows
    assert "Left out 1" in words(page)


def test_races_to_come_and_bets_without_a_dividend_are_counted_apart(home):
    assert "No forecast has been stored" in words(report(home)[0])
    store(home, "09:00", [0.25] * 4, {1: 10}, version=HOSTILE)
    assert "Awaiting a result 1" in words(report(home, History.of())[0])
    page, rows = report(home, RESULT.replace(dividends=RESULT.dividends.clear()))
    assert rows["form"]["bets"] == 0
    assert "not counted: 1" in words(page)
    assert "<script>" in words(page)
    assert not parsed(page).find("script")
