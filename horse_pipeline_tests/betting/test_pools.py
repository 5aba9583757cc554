from math import comb

import numpy as np
import polars as pl
import pytest
from hypothesis import given

from horse_pipeline.betting import ordering
from horse_pipeline.betting.book import CANDIDATES, open_book
from horse_pipeline.betting.multiples import Multiple
from horse_pipeline.betting.pools import POOLS, Finishes, pool_named, tickets
from horse_pipeline.errors import UserError
from horse_pipeline_tests.betting.races import DAY, EXPONENTS, fields, race, simulated_orders

WIN = np.array([0.34, 0.2, 0.15, 0.12, 0.08, 0.06, 0.03, 0.02])


@given(fields)
def test_each_pools_chances_sum_to_its_number_of_winning_tickets(win):
    finishes, paid = Finishes(win[None], EXPONENTS), 3 if len(win) >= 7 else 2
    for name, pool in POOLS.items():
        if len(win) >= pool.fewest_starters:
            winners = {"PLACE": paid, "QUINELLA PLACE": comb(paid, 2)}.get(name, 1)
            assert finishes.chances(pool).sum() == pytest.approx(winners)


@pytest.mark.parametrize("name", POOLS)
def test_each_pools_chances_agree_with_simulation(name):
    pool, count = POOLS[name], 100_000
    orders, times = np.unique(simulated_orders(WIN, EXPONENTS, count), axis=0, return_counts=True)
    first = orders[:, None, : 3 if "PLACE" in name else pool.picks]
    picked = tickets(pool, len(WIN))[None]
    is_paid = (first == picked) if pool.is_ordered else (picked[..., None] == first[:, :, None]).any(axis=3)
    exact = Finishes(WIN[None], EXPONENTS).chances(pool)[0]
    assert (abs(times @ is_paid.all(axis=2) - exact * count) < 4.5 * np.sqrt(exact * count) + 2).all()


def test_a_forecast_is_harvilles_product_when_the_exponents_are_one():
    chances = Finishes(np.array([[0.5, 0.3, 0.15, 0.05]]), ordering.HARVILLE).chances(POOLS["FORECAST"])[0]
    assert tickets(POOLS["FORECAST"], 4)[0].tolist() == [0, 1]
    assert chances[0] == pytest.approx(0.5 * 0.3 / 0.5)


@given(fields)
def test_positions_sum_to_one_both_ways_and_match_the_place_pool(win):
    positions = ordering.position_matrix(win, EXPONENTS)
    assert np.allclose([positions.sum(0), positions.sum(1)], 1)
    assert np.allclose(positions[:, 0], win)
    placed = positions[:, : ordering.places_paid(len(win))].sum(1)
    assert np.allclose(placed, Finishes(win[None], EXPONENTS).chances(POOLS["PLACE"])[0])


def test_a_field_too_large_to_sum_is_sampled_closely(monkeypatch):
    exact = ordering.position_matrix(WIN, EXPONENTS)
    monkeypatch.setattr(ordering, "LARGEST_EXACT_FIELD", 4)
    assert np.allclose(ordering.position_matrix(WIN, EXPONENTS), exact, atol=0.004)


def test_exponents_are_recovered_from_the_orders_that_they_made():
    places = simulated_orders(WIN, EXPONENTS, 4000, len(WIN)).argsort(axis=1) + 1
    runners = pl.DataFrame(
        {"race_no": np.arange(places.size) // 8, "win_probability": np.tile(WIN, 4000), "place": places.ravel()}
    )
    assert ordering.fit_exponents(runners.with_columns(date=DAY))[:4] == pytest.approx(EXPONENTS, abs=0.05)


def test_a_book_names_tickets_by_saddlecloth_and_prices_them_from_the_win_odds():
    runners = race(WIN[::-1], 0.825 / WIN[::-1]).with_columns(pl.col("horse_no") + 2)
    book = open_book(runners, EXPONENTS)
    assert book.tickets["TIERCE"]["combination"][0] == "10 9 8"
    assert book.tickets["TRIO"]["combination"][0] == "8 9 10"
    assert book.tickets["QUARTET"].height == CANDIDATES
    for name, rows in book.tickets.items():
        assert rows["probability"].is_sorted(descending=True)
        assert np.allclose(rows["probability"] * rows["price"], 1 - POOLS[name].takeout)


def test_a_small_field_has_fewer_pools_and_a_gap_in_the_odds_leaves_no_prices():
    book = open_book(race([0.4, 0.3, 0.2, 0.1], [2, 3, None, 8]), EXPONENTS)
    offered = [name for name, rows in book.tickets.items() if rows.height]
    assert offered == ["WIN", "PLACE", "QUINELLA", "FORECAST", "TIERCE"]
    assert pl.concat(book.tickets.values())["price"].count() == 0


def test_pools_are_found_by_the_names_that_people_type():
    assert [pool_named(name).name for name in ("quinella-place", "First4")] == ["QUINELLA PLACE", "FIRST 4"]
    with pytest.raises(UserError, match="The pools are WIN"):
        pool_named("exacta")


def test_a_double_or_treble_multiplies_its_legs():
    runners = pl.concat(race([0.8, 0.2], [None, None], race_no) for race_no in (3, 4, 5))
    assert Multiple.parse("Double", " 4:2, 3 : 1").probability(runners) == pytest.approx(0.16)
    assert Multiple.parse("Treble", "3:2,4:2,5:2").probability(runners) == pytest.approx(0.008)
    with pytest.raises(UserError, match="9 in race 4"):
        Multiple.parse("Double", "3:1,4:9").probability(runners)


@pytest.mark.parametrize("text", ["", "3:1", "3:1,3:2", "3:1,4:2,5:3", "3:1,4:x", "3:1,4:2,"])
def test_a_malformed_double_is_refused_with_an_example(text):
    with pytest.raises(UserError, match="such as 3:7,4:1"):
        Multiple.parse("Double", text)
