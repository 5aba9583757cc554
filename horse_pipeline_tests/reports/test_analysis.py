from datetime import date

import numpy as np
import polars as pl
import pytest

from horse_pipeline.errors import UserError
from horse_pipeline.reports.analysis import analysis_report, described_runs, win_rates
from horse_pipeline.reports.analysis_weather import time_against
from horse_pipeline.reports.analysis_weight import within_horses
from horse_pipeline.reports.correlation import correlations
from horse_pipeline.sources.simulator import as_card
from horse_pipeline.warehouse.history import History
from horse_pipeline.warehouse.schema import RACE_KEY, RUNNER_KEY
from horse_pipeline_tests.reports.pages import HOSTILE, parsed, words


@pytest.fixture
def career():
    """One horse that wins, is withdrawn, falls, and runs second; its age is first seen on the third day."""
    days = [date(2020, 10, day) for day in (1, 2, 3, 4)]
    runners = pl.DataFrame(
        {
            "date": days,
            "race_no": 1,
            "horse_id": "A",
            "status": ["FINISHED", "WV", "FE", "FINISHED"],
            "place": [1, None, None, 2],
            "body_weight_lb": [1000, None, 1010, 995],
        }
    )
    horses = [{"horse_id": "A", "origin": "AUS", "age": 5, "age_seen_on": days[2]}]
    return described_runs(History.of(races=runners.select(RACE_KEY), runners=runners, horses=horses))


def test_careers_are_counted_as_of_race_day(career):
    assert career.select("starts", "wins", "seconds", "previous_place", "weight_difference_lb").rows() == [
        (0, 0, 0, None, None),
        (1, 1, 0, 1, 10),
        (2, 1, 0, None, -15),
    ]


def test_an_age_counts_only_from_the_day_it_was_seen(career):
    assert career.select("age", "age_seen").rows() == [(None, "Only later"), (5, "By race day"), (5, "By race day")]


def starters(horse_ids, won, colour="Bay"):
    return pl.DataFrame({"horse_id": horse_ids, "won": won, "colour": colour, "by_chance": 0.1, "by_odds": 0.1})


def test_a_common_group_has_most_winners_and_yet_the_lower_win_rate():
    bays = starters(range(90), [1.0] * 6 + [0.0] * 84)
    greys = starters(range(90, 100), [1.0] * 4 + [0.0] * 6, "Grey")
    rows = win_rates(pl.concat([greys, bays]), "colour")
    assert [(row["value"], row["winner_share"], row["win_rate"].value) for row in rows] == [
        ("Bay", 0.6, pytest.approx(6 / 90)),
        ("Grey", 0.4, pytest.approx(0.4)),
    ]


def test_one_champions_wins_give_a_wider_interval_than_as_many_by_different_horses():
    won = [1.0] * 10 + [0.0] * 90
    few, many = (win_rates(starters(ids, won), "colour")[0]["win_rate"] for ids in (np.arange(100) // 10, range(100)))
    assert few.value == pytest.approx(many.value)
    assert few.high - few.low > 2 * (many.high - many.low)


def test_correlations_use_the_rows_that_have_both_values():
    rows = pl.DataFrame({"a": [1, 2, 3, 100], "b": [3, 2, 1, None]})
    assert correlations(rows, ["a", "b"]) == pytest.approx(np.array([[1, -1], [-1, 1]]))


def test_weight_within_a_horse_is_not_confused_with_weight_between_horses():
    horse, run = np.divmod(np.arange(200), 20)
    runs = pl.DataFrame({"horse_id": horse, "weight": 50 * horse + run, "time": run - 50 * horse})
    assert correlations(runs, ["weight", "time"])[0, 1] < -0.9
    within = within_horses(runs, "weight", "time")
    assert within["r"].to_list() == pytest.approx([1] * 10)
    assert abs(within["luck"].mean()) < 0.2


def test_races_that_share_a_days_weather_do_not_narrow_its_interval():
    rng = np.random.default_rng(0)
    rain = rng.normal(size=60)
    days = pl.DataFrame({"date": range(60), "rain_mm": rain, "time_pct": rain + rng.normal(size=60)})
    once, repeated = (time_against(rows, "rain_mm")["r"] for rows in (days, pl.concat([days] * 9)))
    assert once.value == pytest.approx(days.select(pl.corr("rain_mm", "time_pct")).item())
    assert repeated == pytest.approx(once)


def test_the_page_has_every_part_and_names_stay_text(simulated):
    horses = simulated.horses.with_columns(name=pl.lit(HOSTILE), colour=pl.lit("<script>"))
    page = parsed(analysis_report(simulated.replace(horses=horses), True))
    assert [heading.get_text() for heading in page.find_all("h2")][:5] == ["Age", "Origin", "Colour", "Sex", "Draw"]
    titles = [title.get_text() for title in page.select("figcaption strong")]
    assert titles.count("Share of winners") == titles.count("Win rate") == 5
    assert {"Class", "Odds", "Weights", "Weight difference", "Previous place", "Career counts"} < set(titles)
    assert {"Temperature", "Humidity", "Rain", "Condition", "Moon", HOSTILE} < set(titles)
    assert page.select_one(".simulated") and not page.find("script")


def test_a_history_of_nothing_but_places_says_what_is_missing(simulated):
    bare = History.of(
        races=simulated.races.select(RACE_KEY), runners=simulated.runners.select(*RUNNER_KEY, "status", "place")
    )
    text = words(analysis_report(bare, False))
    assert text.count("Not known for any starter") == 5
    assert "No race with a finishing time has weather readings" in text
    assert "No horse has 10 runs" in text


def test_races_not_yet_run_cannot_be_analysed(simulated):
    with pytest.raises(UserError, match="nothing to analyse"):
        analysis_report(as_card(simulated, simulated.races["date"].min()), True)
