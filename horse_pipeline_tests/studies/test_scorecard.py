"""Scorecards, verdicts and the ways of selecting races, on hand-built races."""

from datetime import date, timedelta

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from horse_pipeline.betting.scores import Estimate
from horse_pipeline.betting.top_pick import LOWEST_ODDS, RANDOM
from horse_pipeline.studies.claims import FAILS, HOLDS, UNTOLD, verdict
from horse_pipeline.studies.reports.rank_network import paper_arithmetic
from horse_pipeline.studies.scorecard import Scorecard, scorecards_of
from horse_pipeline.studies.selection import poll, select_races
from horse_pipeline.warehouse.history import History

DAY = date(2020, 1, 1)
HORSES = (1, 2, 3, 4)
# In both races horse 2 wins at 5 and horse 1 is the favourite. Only the first has a dividend.
HISTORY = History.of(
    races=[{"date": DAY, "race_no": race, "race_class": "Class 2"} for race in (1, 2)],
    runners=[
        {"date": DAY, "race_no": race, "horse_id": f"H{no}", "horse_no": no, "status": "FINISHED"}
        | {"place": place, "win_odds": odds}
        for race in (1, 2)
        for no, place, odds in zip(HORSES, (2, 1, 3, 4), (2.0, 5.0, 6.0, 8.0), strict=True)
    ],
    dividends=[{"date": DAY, "race_no": 1, "pool": "WIN", "combination": "2", "dividend_hkd": 50.0}],
)


def forecasts(*picks):
    """One seed for each pick, which it gives 70% in both races."""
    return pl.DataFrame(
        {"date": DAY, "race_no": race, "horse_id": f"H{no}", "horse_no": no, "model": "net", "seed": seed}
        | {"win_probability": 0.7 if no == pick else 0.1}
        for seed, pick in enumerate(picks)
        for race in (1, 2)
        for no in HORSES
    ).cast({"race_no": pl.Int32})


def test_a_record_averages_its_seeds_picks_and_bets_only_where_there_is_a_dividend():
    scorecards = scorecards_of(forecasts(2, 1), HISTORY)
    row = scorecards["net"].row("Net")
    assert (row["races"], row["WIN_bets"], row["PLACE_bets"]) == (2, 1, 0)
    assert (row["hit"].value, row["WIN_return"].value) == (0.5, (4 - 1) / 2)
    assert row["r2"].value == pytest.approx(1 + np.log(0.7 * 0.1) / 2 / np.log(4))
    assert scorecards["net"].over(scorecards[LOWEST_ODDS], "WIN_return").value == 1.5 - -1
    assert [scorecards[RANDOM].mean(name).value for name in ("hit", "WIN_return")] == pytest.approx([0.25, 0.25])


@pytest.mark.parametrize(("picks", "hit", "agreement"), [((2, 2, 1), 1, 2 / 3), ((1, 2, 3, 1, 4), 0, 2 / 5)])
def test_a_poll_backs_the_horse_with_most_votes(picks, hit, agreement):
    races = poll(forecasts(*picks), HISTORY).races
    assert races["hit"].to_list() == [hit, hit]
    assert races["agreement"].to_list() == pytest.approx([agreement, agreement])


def test_a_tied_poll_goes_to_the_higher_mean_probability():
    bolder = pl.when(seed=1).then(pl.col("win_probability") ** 2 / 0.52).otherwise("win_probability")
    assert poll(forecasts(1, 2).with_columns(win_probability=bolder), HISTORY).mean("hit").value == 1


@pytest.mark.parametrize(
    ("ours", "claimed", "chance", "expected"),
    [
        (Estimate(0.22, 0.19, 0.25), 0.214, 0.08, HOLDS),
        (Estimate(0.30, 0.27, 0.33), 0.214, 0.08, HOLDS),
        (Estimate(0.17, 0.14, 0.20), 0.214, 0.08, FAILS),
        (Estimate(0.08, -0.10, 0.26), 0.06, 0, UNTOLD),
        (Estimate(-0.2, -0.35, 0.03), 0.06, 0, FAILS),
        (Estimate(0.5), 0.06, 0, UNTOLD),
    ],
)
def test_verdicts(ours, claimed, chance, expected):
    assert verdict(ours, claimed, chance) == expected


def races_in_two_places(count, returns, seed):
    random = np.random.default_rng(seed)
    is_east = np.arange(count) % 2 == 0
    return Scorecard(
        pl.DataFrame(
            {
                "date": [DAY + timedelta(int(day)) for day in np.arange(count) // 8],
                "is_east": is_east,
                "embedding": (10 * is_east[:, None] + random.normal(size=(count, 3))).tolist(),
                "gain": np.where(is_east, *returns) + random.normal(0, 0.1, count),
            }
        )
    )


@given(seed=st.integers(0, 999))
def test_races_are_selected_by_how_their_validation_neighbours_paid_never_by_their_own_result(seed):
    validation, test = races_in_two_places(120, (1, -1), seed), races_in_two_places(200, (-1, 1), seed + 1)
    selected = select_races(validation, test, "gain").test
    assert len(selected) and selected.races["is_east"].all()


def test_a_lucky_day_cannot_vouch_for_itself():
    races = races_in_two_places(200, (-1, -1), 0).races
    is_lucky = pl.int_range(pl.len()) < 20
    races = races.with_columns(
        date=pl.when(is_lucky).then(DAY).otherwise("date"),
        gain=pl.when(is_lucky).then(9).otherwise(-1),
        embedding=pl.when(is_lucky).then([99.0] * 3).otherwise("embedding"),
    )
    assert select_races(Scorecard(races), Scorecard(races), "gain").share == 1


def test_the_papers_table_by_class_contradicts_its_headline():
    implied = paper_arithmetic()
    assert implied["top"]["unweighted"] == pytest.approx(0.4857, abs=1e-4)
    assert implied["all"]["accuracy"] == pytest.approx(0.245, abs=2e-3)
    assert (implied["top"]["gain_hkd"], implied["all"]["gain_hkd"]) == (181.5, -2086.5)


def seeded(hits):
    """A scorecard from hits by (seed, race)."""
    seeds, count = hits.shape
    days = pl.date_range(DAY, DAY + timedelta(count - 1), eager=True)
    rows = pl.concat(
        pl.DataFrame({"date": days, "race_no": 1, "seed": seed, "hit": hits[seed]}) for seed in range(seeds)
    )
    return Scorecard(rows.drop("seed").group_by("date", "race_no").mean().sort("date"), rows)


def test_an_interval_covers_the_truth_when_seeds_differ():
    """Two models of equal skill, whose seeds are better or worse by about 4 points of accuracy."""
    rng, misses = np.random.default_rng(0), {"with seeds": 0, "races alone": 0}
    for _ in range(120):
        one, other = (seeded((rng.random((3, 600)) < rng.normal(0.22, 0.04, (3, 1))).astype(float)) for _ in range(2))
        for name, lead in zip(
            misses, (one.over(other, "hit"), Scorecard(one.races).over(Scorecard(other.races), "hit")), strict=True
        ):
            misses[name] += not lead.low <= 0 <= lead.high
    assert misses["with seeds"] <= 10 and misses["races alone"] >= 30


def test_seeds_that_agree_widen_nothing_and_a_part_of_the_races_keeps_its_seeds():
    hits = (np.random.default_rng(0).random(400) < 0.3).astype(float)
    alike = seeded(np.stack([hits] * 3))
    assert alike.mean("hit") == Scorecard(alike.races).mean("hit")
    early = seeded(np.stack([hits, hits, np.where(np.arange(400) < 200, 0, hits)])).where(pl.int_range(400) < 200)
    wide, narrow = early.mean("hit"), Scorecard(early.races).mean("hit")
    assert wide.value == narrow.value and wide.high - wide.low > 3 * (narrow.high - narrow.low)
