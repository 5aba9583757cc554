from datetime import date

import polars as pl
import pytest

from horse_pipeline.betting.settlement import PROFIT, settle
from horse_pipeline.warehouse.history import History
from horse_pipeline.warehouse.schema import HAS_RUN, RACE_KEY
from horse_pipeline_tests.betting.races import DAY

KEY = {"date": DAY, "race_no": 1}
RESULT = {1: ("FINISHED", 1), 2: ("FINISHED", 3), 3: ("WV", None), 4: ("FE", None), 10: ("FINISHED", 1)}
PAID = [("WIN", "1", 18.0), ("WIN", "10", 90.5), ("QUINELLA", "1 10", 200.0), ("TIERCE", "10 1 2", 4142.0)]
DEAD_HEAT = History.of(
    runners=[KEY | {"horse_id": str(n), "horse_no": n, "status": s, "place": p} for n, (s, p) in RESULT.items()],
    dividends=[KEY | {"pool": pool, "combination": horses, "dividend_hkd": paid} for pool, horses, paid in PAID],
)


@pytest.mark.parametrize(
    ("pool", "combination", "payout"),
    [
        ("WIN", "1", [36]),
        ("WIN", "10", [181]),
        ("WIN", "2", [0]),
        ("WIN", "4", [0]),  # a faller loses
        ("WIN", "3", [20]),  # a withdrawal is refunded
        ("QUINELLA", "10 1", [400]),
        ("QUINELLA", "1 3", [20]),
        ("TIERCE", "10 1 2", [8284]),
        ("TIERCE", "1 2 10", [0]),
        ("PLACE", "1", []),  # no dividend is on record, so the outcome is unknown
    ],
)
def test_a_ticket_is_paid_what_the_dividends_say(pool, combination, payout):
    bet = pl.DataFrame([KEY | {"pool": pool, "combination": combination, "stake_hkd": 20}]).cast({"race_no": pl.Int32})
    assert settle(bet, DEAD_HEAT)["payout_hkd"].to_list() == payout


def test_a_place_pool_with_only_its_first_dividend_settles_nothing(simulated):
    bets = (
        simulated.dividends.filter(pl.col("pool").str.ends_with("PLACE"))
        .with_columns(stake_hkd=10)
        .drop("dividend_hkd")
    )
    first_only = simulated.replace(dividends=simulated.dividends.unique([*RACE_KEY, "pool"], keep="first"))
    assert settle(bets, simulated).height == bets.height
    assert settle(bets, first_only).is_empty()


def test_only_a_losing_bet_gets_its_rebate():
    bets = pl.DataFrame({"stake_hkd": 10_000, "rebate_hkd": 1000.0, "payout_hkd": [0.0, 10_000, 25_000]})
    assert bets.select(PROFIT).to_series().to_list() == [-9000, 0, 15_000]


def win_bets_on(runners, history):
    bets = runners.with_columns(pool=pl.lit("WIN"), combination=pl.col("horse_no").cast(pl.String), stake_hkd=10)
    return settle(bets, history).filter(pl.col("payout_hkd") > 0)


@pytest.mark.parametrize(("day", "race_no"), [(date(2014, 5, 17), 7), (date(2015, 1, 28), 6), (date(2017, 6, 21), 3)])
def test_a_winner_disqualified_later_is_paid_and_the_promoted_horse_is_not(real_history, day, race_no):
    paid = win_bets_on(real_history.runners.filter(HAS_RUN, date=day, race_no=race_no), real_history)
    published = real_history.dividends.filter(date=day, race_no=race_no, pool="WIN")["dividend_hkd"].item()
    assert paid["status", "payout_hkd"].rows() == [("DISQ", published)]


def test_real_dead_heats_for_first_pay_both_horses_less_than_their_odds(real_history):
    is_shared = (pl.col("place") == 1).sum().over(RACE_KEY) == 2
    runners = real_history.runners.filter(HAS_RUN, pl.col("date").dt.year() >= 2017).filter(is_shared)
    paid = win_bets_on(runners, real_history)
    published = real_history.dividends.filter(pool="WIN").join(runners, on=RACE_KEY, how="semi")
    assert paid["place"].to_list() == [1] * 2 * runners.n_unique(RACE_KEY) != []
    assert sorted(paid["payout_hkd"]) == sorted(published["dividend_hkd"])
    assert (paid["payout_hkd"] < 10 * paid["win_odds"]).all()
