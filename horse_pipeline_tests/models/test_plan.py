from datetime import date, timedelta

import polars as pl
import pytest

from horse_pipeline.errors import UserError
from horse_pipeline.models.catalogue import BLEND, FORM
from horse_pipeline.models.plan import Plan
from horse_pipeline.models.walk_forward import out_of_sample, periods_to_test


@pytest.mark.parametrize(
    ("races_by_season", "first_days"),
    [
        ([800] * 6, [date(2018, 8, 1), date(2019, 8, 1), date(2020, 8, 1)]),
        ([800] * 5 + [10], [date(2017, 8, 1), date(2018, 8, 1), date(2019, 8, 1), date(2020, 8, 1)]),
        ([50, 800, 800], [date(2017, 8, 1)]),
        ([300], [date(2015, 9, 21)]),
    ],
)
def test_the_default_test_period(races_by_season, first_days):
    races = [
        {"date": date(2015 + season, 9, 1) + timedelta(race // 10), "race_no": race % 10, "has_run": True}
        for season, count in enumerate(races_by_season)
        for race in range(count)
    ]
    assert [period.first for period in periods_to_test(pl.DataFrame(races))] == first_days


def test_each_season_is_predicted_from_earlier_races_only(simulated_features):
    tests = list(Plan().tests(simulated_features))
    assert [(period.first.year, data.architecture) for period, data in tests] == [
        (year, architecture) for year in (2016, 2017) for architecture in (FORM, BLEND)
    ]
    assert all(data.rows["date"].max() < period.first for period, data in tests)


def test_a_model_cannot_be_tested_on_races_it_was_trained_on(form, simulated_features):
    with pytest.raises(ValueError, match="was trained on"):
        out_of_sample(form, simulated_features)


def test_an_empty_test_period_names_the_span_of_the_history(simulated_features):
    with pytest.raises(UserError, match=r"holds no race.*runs from 2015-09"):
        list(Plan(test_from=date(2030, 1, 1)).tests(simulated_features))


def test_too_little_history_says_what_to_do(simulated_features):
    with pytest.raises(UserError, match=r"Too little history.*later --test-from"):
        list(Plan(test_from=date(2015, 10, 1)).tests(simulated_features))


def test_without_odds_blend_is_left_out_unless_it_alone_is_asked_for(simulated_features):
    unpriced = simulated_features.with_columns(win_odds=pl.lit(None, pl.Float64))
    assert {data.architecture.name for _, data in Plan().tests(unpriced)} == {"form"}
    with pytest.raises(UserError, match="with results and odds"):
        list(Plan.of(["blend"]).tests(unpriced))


def test_an_experiment_is_never_a_live_model(simulated_features):
    assert Plan.of().live(simulated_features) == [FORM, BLEND]
    assert Plan.of(ratings=["glicko"]).live(simulated_features) == []


@pytest.mark.parametrize("choice", [{"models": ["from"]}, {"ratings": ["elo"]}])
def test_an_unknown_name_lists_the_choices(choice):
    with pytest.raises(UserError, match="Choose from"):
        Plan.of(**choice)
