from datetime import timedelta
from math import inf, nan

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import minimize

from horse_pipeline.betting.book import open_book
from horse_pipeline.betting.kelly import exclusive_outcomes
from horse_pipeline.betting.pools import POOLS, Finishes, wins_by_placing
from horse_pipeline.betting.staking import Staking, kelly_stakes, with_terms, within_caps
from horse_pipeline.betting.strategies import Plan, Strategy, placed_bets, race_facts, wanted_bets
from horse_pipeline.errors import UserError
from horse_pipeline_tests.betting.races import DAY, EXPONENTS, fields, race

WIN = POOLS["WIN"]
CHANCES = [0.4, 0.25, 0.15, 0.1, 0.06, 0.04]


def uncapped(bankroll, **more):
    return Staking(bankroll_hkd=bankroll, race_cap_hkd=bankroll, day_cap_hkd=bankroll, **{"kelly_fraction": 1} | more)


def stakes(chances, prices, staking):
    return kelly_stakes(WIN, *exclusive_outcomes(np.array(chances)), np.array(prices, float), staking)


def bets_of(runners, plan, staking):
    return placed_bets(wanted_bets(open_book(runners, EXPONENTS), race_facts(runners), plan, staking), staking)


def test_benters_example_is_a_bet_of_416_for_39_60(monkeypatch):
    """He maximises the expected profit, which is what Kelly does with a boundless bankroll."""
    pool = type(WIN)("WIN", 1, takeout=0.17, fewest_starters=2)
    monkeypatch.setitem(POOLS, "WIN", pool)
    staking = uncapped(1e12, pool_hkd=100_000)
    (stake,) = kelly_stakes(pool, *exclusive_outcomes(np.array([0.06])), np.array([20.0]), staking)
    bet = pl.select(date=DAY, race_no=1, pool=pl.lit("WIN"), probability=0.06, price=20.0, winners=1, stake_hkd=stake)
    assert stake == pytest.approx(416, abs=1)
    assert with_terms(bet, staking)["expected_hkd"].item() == pytest.approx(39.60, abs=0.05)


def test_one_bet_gets_kellys_own_formula_and_a_fraction_gets_that_share_of_it():
    assert stakes([0.3], [5], uncapped(1000)) == pytest.approx([125])
    assert stakes([0.3], [5], uncapped(1000, kelly_fraction=0.2)) == pytest.approx([25])
    assert stakes([0.19], [5], uncapped(1000)) == [0]


@given(fields, st.integers(0, 1000))
def test_joint_stakes_match_the_exact_solution_for_a_win_pool(win, seed):
    """Smoczynski and Tomkins (2010): take horses in order of value while they beat the reserve rate."""
    shares = win * np.random.default_rng(seed).lognormal(0, 0.5, len(win))
    prices = (0.825 * shares.sum() / shares).clip(1.01)
    taken, reserve = [], 1.0
    for horse in np.argsort(-win * prices):
        if win[horse] * prices[horse] > reserve:
            taken.append(horse)
            reserve = (1 - win[taken].sum()) / (1 - (1 / prices[taken]).sum())
    assert stakes(win, prices, uncapped(1000)) == pytest.approx(1000 * (win - reserve / prices).clip(0), abs=0.05)


@pytest.mark.parametrize("pool_hkd", [None, 20_000])
def test_place_stakes_match_a_general_optimiser_though_several_tickets_win_at_once(pool_hkd):
    pool, finishes = POOLS["PLACE"], Finishes(np.array([[*CHANCES[:-1], 0.02, 0.02]]), EXPONENTS)
    wins, chances = wins_by_placing(pool, 7)[:3], finishes.placings()[0].copy()
    prices, size = np.array([1.1, 1.25, 1.15]) / (wins @ chances), pool_hkd or inf

    def loss(stakes):
        paid = prices * (1 + stakes.sum() / size) / (1 + stakes * prices / (size * 0.825 / 3))
        return -1e4 * chances @ np.log(np.maximum(1000 - stakes.sum() + (stakes * paid) @ wins, 1e-9))

    best = minimize(loss, np.full(3, 50.0), bounds=[(0, 1000)] * 3, tol=1e-13)
    found = kelly_stakes(pool, wins, chances, prices, uncapped(1000, pool_hkd=pool_hkd), winners=3)
    assert found.sum() > 100
    assert found == pytest.approx(best.x, abs=1)


def test_the_rebate_makes_a_bet_only_where_the_ticket_is_large_enough_to_earn_it():
    assert stakes([0.19], [5], uncapped(1e7)) == [0]
    assert stakes([0.19], [5], uncapped(1e7, has_rebate=True)) == pytest.approx([1e7 * 0.031 / (4 * 0.9)])
    assert stakes([0.19], [5], uncapped(1e5, has_rebate=True)) == [0]


wishes = st.lists(st.tuples(st.integers(0, 1), st.integers(1, 4), st.floats(0, 900)), min_size=1, max_size=25)


@given(wishes, st.integers(10, 800), st.integers(10, 2000), st.integers(0, 300))
def test_stakes_are_whole_units_within_the_wish_and_both_caps(wishes, race_cap, day_cap, spent):
    rows = [(DAY + timedelta(day), race_no, stake, stake) for day, race_no, stake in wishes]
    wanted = pl.DataFrame(rows, ["date", "race_no", "stake_hkd", "wish"], orient="row")
    bets = within_caps(wanted, Staking(race_cap_hkd=race_cap, day_cap_hkd=day_cap), spent)
    stake = pl.col("stake_hkd")
    assert bets.filter((stake % 10 != 0) | (stake <= 0) | (stake > pl.col("wish") + 0.01)).is_empty()
    assert bets.filter(stake.sum().over("date", "race_no") > race_cap).is_empty()
    assert bets.filter(stake.sum().over("date") > day_cap - spent).is_empty()


def test_a_race_shrinks_in_proportion_and_the_days_money_goes_in_race_order():
    wanted = pl.DataFrame({"race_no": [1, 1, 2, 3], "stake_hkd": [300.0, 100.0, 99.0, 50.0]}).with_columns(date=DAY)
    assert within_caps(wanted, Staking(race_cap_hkd=200, day_cap_hkd=300))["stake_hkd"].to_list() == [150, 50, 90, 10]


@pytest.mark.parametrize(
    ("plan", "backed"),
    [
        (Plan("WIN", "top_pick"), [(1, "1"), (2, "1")]),
        (Plan("WIN", "value", 0.1), [(1, "2"), (1, "5"), (2, "2"), (2, "5")]),
        (Plan("WIN", "value", 0.3), [(1, "5"), (2, "5")]),
        (Plan("WIN", "kelly", 0.3), [(1, "5"), (2, "5")]),
        (Plan("WIN", "polling", 0.75), [(1, "1")]),
        (Plan("TIERCE", "class_filter", classes=("Class 2",)), [(2, "1 2 3")]),
    ],
)
def test_each_rule_backs_what_it_says(plan, backed):
    odds = [1.7, 5, 4, 8, 25, 20]
    runners = pl.concat([race(CHANCES, odds), race(CHANCES, odds, 2, votes=0.5, race_class="Class 2")])
    assert bets_of(runners, plan, Staking())["race_no", "combination"].rows() == backed


def test_a_flat_value_bet_is_dropped_when_it_would_drown_its_own_price():
    runners, plan = race(CHANCES, [1.7, 3, 4, 8, 20, 20]), Plan("WIN", "value", 0.05)
    assert bets_of(runners, plan, Staking(flat_hkd=200, pool_hkd=1e6)).height == 1
    assert bets_of(runners, plan, Staking(flat_hkd=200, pool_hkd=1e4)).is_empty()


@pytest.mark.parametrize(
    "wrong", [{"bankroll_hkd": nan}, {"flat_hkd": 15}, {"kelly_fraction": 2}, {"race_cap_hkd": 0}, {"pool_hkd": -1}]
)
def test_impossible_amounts_are_refused(wrong):
    with pytest.raises(UserError, match="must be"):
        Staking(**wrong)


@pytest.mark.parametrize(
    "wrong", [{"pool": "SIX UP"}, {"thresholds": [-0.1]}, {"rule": "top_pick", "thresholds": [0.1]}]
)
def test_impossible_strategies_are_refused(wrong):
    with pytest.raises(UserError):
        Strategy(**{"rule": "value"} | wrong)
