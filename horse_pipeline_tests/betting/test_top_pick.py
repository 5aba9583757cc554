from datetime import date

import polars as pl
import pytest

from horse_pipeline.betting.scores import with_results
from horse_pipeline.betting.top_pick import LOWEST_ODDS, RANDOM, gain_curves, outcome, top_pick_bets
from horse_pipeline.warehouse.history import History
from horse_pipeline.warehouse.schema import RACE_KEY, RUNNER_KEY

DAYS = [date(2020, 1, day) for day in (1, 2, 3)]


@pytest.fixture
def bets():
    """The model picks 3 and the market 1. Horse 3 is paid on day one though placed last; day three has no pools."""
    runners = [
        {
            "date": day,
            "race_no": 1,
            "horse_id": f"H{n}",
            "horse_no": n,
            "status": "FINISHED",
            "place": n,
            "win_odds": odds,
        }
        for day in DAYS
        for n, odds in ((1, 2.0), (2, 2.0), (3, 5.0))
    ]
    paid = [(DAYS[0], "WIN", "3", 54.0), (DAYS[1], "WIN", "1", 21.0), (DAYS[1], "PLACE", "1", 12.0)]
    paid.append((DAYS[1], "PLACE", "2", 12.0))
    dividends = pl.DataFrame(paid, schema=["date", "pool", "combination", "dividend_hkd"], orient="row")
    history = History.of(runners=runners, dividends=dividends.with_columns(race_no=1))
    predictions = history.runners.select(*RUNNER_KEY, model=pl.lit("form"), win_probability=pl.col("horse_no") / 6)
    return top_pick_bets(with_results(predictions, history), history)


def test_dividends_decide_and_races_without_one_are_left_out(bets):
    result = outcome(bets, "form", "WIN")
    assert result["bets"] == 2
    figures = [result[name].value for name in ("accuracy", "net_gain_hkd", "return_per_bet", "over_lowest_odds")]
    assert figures == pytest.approx([0.5, 34, 1.7, 1.65])
    assert outcome(bets, "form", "PLACE")["net_gain_hkd"].value == -10


def test_joint_favourites_go_to_the_lower_horse_number(bets):
    assert bets.filter(model=LOWEST_ODDS, pool="WIN")["gain_hkd"].to_list() == [-10, 11]


def test_random_betting_is_the_mean_over_the_starters(bets):
    assert bets.filter(model=RANDOM, pool="WIN").select("paid", "gain_hkd").rows() == [(1 / 3, 8), (1 / 3, -3)]


def test_curves_accumulate_by_day_with_the_baselines_last(bets):
    curves = gain_curves(bets, "WIN")
    assert list(curves) == ["form", LOWEST_ODDS, RANDOM]
    assert [part.to_list() for part in curves["form"]] == [DAYS[:2], [44, 34]]


def test_lowest_odds_betting_returns_the_published_figure_to_the_dollar(real_history):
    tested = real_history.fields().filter(pl.col("date") >= date(2021, 8, 1))
    uniform = tested.select(*RUNNER_KEY, model=pl.lit("uniform"), win_probability=1 / pl.len().over(RACE_KEY))
    result = outcome(top_pick_bets(with_results(uniform, real_history), real_history), LOWEST_ODDS, "WIN")
    assert result["bets"] == 2500
    assert result["accuracy"].value == pytest.approx(766 / 2500)
    assert result["net_gain_hkd"].value == pytest.approx(21_101 - 25_000, abs=0.005)
