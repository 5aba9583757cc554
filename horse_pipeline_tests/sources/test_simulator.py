from datetime import date, timedelta

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from polars.testing import assert_frame_equal

from horse_pipeline.betting.scores import MARKET_PROBABILITY, r2, race_scores
from horse_pipeline.errors import UserError
from horse_pipeline.seasons import SEASON
from horse_pipeline.sources.simulation.population import Horses, profiles
from horse_pipeline.sources.simulator import as_card, simulate
from horse_pipeline.warehouse.checks import require_valid
from horse_pipeline.warehouse.schema import LOSING_STATUSES, POOLS, RACE_KEY, RUNNER_KEY
from horse_pipeline.warehouse.tables.runners import RUNNERS


@pytest.fixture(scope="module")
def history():
    return simulate(seasons=4, seed=3)


def numbers(column):
    return pl.col(column).str.split(" ").cast(pl.List(pl.Float64))


@settings(max_examples=12)
@given(st.integers(1, 3), st.sampled_from([1, 2, 7, 89]), st.sampled_from([1, 9, 20]), st.integers(0, 1000))
def test_any_size_gives_a_valid_history_of_that_size(seasons, meetings, races, seed):
    made = simulate(seasons, meetings, races, seed)
    require_valid(made)
    assert made.races.height == seasons * meetings * races
    assert made.runners.filter(status="FINISHED").group_by(RACE_KEY).len()["len"].min() >= 4
    assert made.runners.n_unique(RACE_KEY) == made.races.height


def test_the_seed_alone_decides_the_history():
    first, again, other = simulate(1, 6, seed=5), simulate(1, 6, seed=5), simulate(1, 6, seed=6)
    for (_, rows), (_, same) in zip(first.items(), again.items(), strict=True):
        assert_frame_equal(rows, same, check_exact=True)
    assert not first.runners.equals(other.runners)


@pytest.mark.parametrize("size", [(0, 88, 9), (1, 400, 9), (1, 88, 21)])
def test_an_impossible_size_is_refused(size):
    with pytest.raises(UserError, match="The simulator runs 1 to"):
        simulate(*size)


def test_every_column_is_filled_and_the_real_oddities_occur(history):
    require_valid(history)
    tables = ("races", "runners", "horses", "dividends", "weather", "trials", "comments", "incidents")
    empty = [column.name for name in tables for column in history.tables[name] if column.is_null().all()]
    assert [name for name in empty if not name.endswith("_zh")] == ["cancellation"]
    runners = history.runners
    assert runners["status"].is_in(LOSING_STATUSES).any()
    assert runners["status"].str.starts_with("W").any()
    assert runners.filter(place=1).select(RACE_KEY).is_duplicated().any()
    assert history.fields().group_by(RACE_KEY).len()["len"].min() < 7
    assert 0 < history.horses["sex"].null_count() < history.horses.height / 10
    assert set(history.dividends["pool"]) == set(POOLS)


def test_meetings_follow_the_clubs_calendar(history):
    days = history.races.select("venue", "is_night", pl.col("date").dt.weekday()).unique()
    assert set(days.rows()) == {("HV", True, 3), ("ST", False, 6), ("ST", False, 7)}
    assert 8 not in history.races["date"].dt.month()
    assert history.weather.group_by("date").len()["len"].to_list() == [24] * 4 * 88


def test_ids_never_collide_however_many_horses_arrive_in_a_season():
    rng = np.random.default_rng(0)
    horses = Horses.bred(rng, 12_000, resident=0)
    horses.import_season[:] = 2015
    made = profiles(rng, horses)
    assert made["horse_id"].str.contains(r"^HK_2015_[A-Z]\d{3}$").all()
    assert made["horse_id"].is_unique().all()
    assert made["name"].is_unique().all()


def test_horses_come_and_go(history):
    seasons = history.runners.group_by("horse_id").agg(first=SEASON.min(), last=SEASON.max())
    assert (seasons["first"] > 2015).mean() > 0.3
    assert (seasons["last"] < 2018).mean() > 0.3


def test_the_handicapper_weights_by_rating_and_raises_winners(history):
    runs = history.fields().with_columns(allotted=pl.col("carried_weight_lb") + pl.col("claim_lb"))
    below_top = pl.col("official_rating").max().over(RACE_KEY) - pl.col("official_rating")
    unclipped = runs.filter(pl.col("allotted") > 113).select((pl.col("allotted") + below_top).n_unique().over(RACE_KEY))
    assert (unclipped["allotted"] == 1).all()
    assert runs.filter(race_class="Class 4")["official_rating"].is_between(40, 60).all()
    rises = runs.with_columns(rise=pl.col("official_rating").diff(-1).neg().over("horse_id"))
    assert rises.filter(place=1)["rise"].mean() > 5 > 0 > rises.filter(place=9)["rise"].mean()


def test_times_margins_and_positions_agree_with_the_places(history):
    finishers = history.runners.filter(status="FINISHED").sort(*RACE_KEY, "place")
    agreement = finishers.select(
        sections=(numbers("sectional_times_s").list.sum() - pl.col("finish_time_s")).abs() < 1e-6,
        positions=numbers("running_positions").list.last() == pl.col("place"),
        counts=numbers("running_positions").list.len() == numbers("sectional_times_s").list.len(),
        order=pl.col("finish_time_s").diff().over(RACE_KEY).fill_null(0) >= 0,
        steps=pl.col("lengths_behind").is_in([0.05, 0.1, 0.2, 0.3]) | (pl.col("lengths_behind") * 4 % 1 == 0),
    )
    assert [column.name for column in agreement if not column.all()] == []


def test_the_market_is_sharp_and_takes_its_cut(history):
    runs = history.fields()
    book = runs.group_by(RACE_KEY).agg(book=(1 / pl.col("win_odds")).sum())["book"]
    assert book.is_between(1.2, 1.3).mean() > 0.99  # All but where a favourite's odds stop at 1.0.
    form = pl.col("place").fill_null(12).ewm_mean(span=4).shift().over("horse_id")
    strength = (-0.15 * form.fill_null(6) - 0.04 * pl.col("draw")).exp()
    runs = runs.with_columns(market=MARKET_PROBABILITY, strength=strength)
    runs = runs.with_columns(public=pl.col("strength") / pl.col("strength").sum().over(RACE_KEY))
    public, market = (r2(race_scores(runs, column)) for column in ("public", "market"))
    assert 0 < public.low < public.high < 0.1 < market.low < market.high < 0.22  # Handicaps level most of past form.


def test_the_win_dividend_is_the_winners_odds_before_truncation(history):
    winners = history.runners.filter(place=1).filter(pl.len().over(RACE_KEY) == 1)
    paid = winners.join(history.dividends.filter(pool="WIN"), on=RACE_KEY)
    assert paid.height == winners.height
    assert (paid["combination"] == paid["horse_no"].cast(pl.String)).all()
    assert (paid["dividend_hkd"] / 10 - paid["win_odds"]).is_between(-1e-9, 1).all()


def test_a_dead_heat_pays_each_combination_and_a_small_field_two_places(history):
    tied = history.runners.filter(place=1).filter(pl.len().over(RACE_KEY) == 2).head(2)
    low, high = sorted(tied["horse_no"])
    paid = history.dividends.join(tied, on=RACE_KEY, how="semi")
    assert set(paid.filter(pool="WIN")["combination"]) == {f"{low}", f"{high}"}
    assert set(paid.filter(pool="FORECAST")["combination"]) == {f"{low} {high}", f"{high} {low}"}
    assert paid.filter(pool="QUINELLA")["combination"].to_list() == [f"{low} {high}"]

    small = history.fields().filter(pl.len().over(RACE_KEY) < 7, pl.col("place") <= 2)
    paid = history.dividends.join(small, on=RACE_KEY, how="semi")
    assert paid.filter(pool="PLACE").height == small.height > 0
    assert "QUINELLA PLACE" not in paid["pool"]


def test_an_age_read_later_marks_the_better_horses_as_in_the_real_history(history):
    runs = (
        history.fields().join(history.horses, on="horse_id").with_columns(won=(pl.col("place") == 1).fill_null(False))
    )
    later, never = runs.filter(pl.col("age_seen_on") > pl.col("date")), runs.filter(pl.col("age").is_null())
    assert later["won"].mean() > 1.15 * never["won"].mean()
    assert history.horses["age_seen_on"].n_unique() > 100


def against_the_place(runs, signal):
    return runs.filter(status="FINISHED").select(pl.corr(signal, "place")).item()


def test_a_debutants_trial_tells_of_its_ability_beyond_its_rating(history):
    trials = history.trials
    assert set(trials["venue"]) == {"ST", "HV", "CH"}
    assert trials.join(history.runners, on=["date", "horse_id"]).is_empty()
    debuts = history.fields().unique("horse_id", keep="first").filter(SEASON > 2015, official_rating=52)
    first = debuts.join(trials.unique("horse_id", keep="first"), on="horse_id", suffix="_trial")
    assert (first["date_trial"] < first["date"]).mean() > 0.9
    assert against_the_place(first, "lengths_behind_trial") > 0.1
    assert against_the_place(first, pl.col("comment").str.contains("nicely|impressively").cast(pl.Int8)) < -0.1


@pytest.mark.parametrize("table", ["comments", "incidents"])
def test_a_horse_reported_as_unlucky_does_better_next_time_than_others_placed_alike(history, table):
    runs = history.fields().join(history.tables[table], on=RUNNER_KEY).sort("date")
    runs = runs.with_columns(next_place=pl.col("place").shift(-1).over("horse_id")).filter(place=9)
    is_unlucky = pl.col(table.removesuffix("s")).str.contains("badly")
    assert runs.filter(is_unlucky)["next_place"].mean() + 0.5 < runs.filter(~is_unlucky)["next_place"].mean()


def test_a_card_holds_the_past_whole_and_nothing_of_the_days_results(simulated):
    day = simulated.races["date"].unique()[30]
    card = as_card(simulated, day)
    require_valid(card)
    for name in ("races", "runners", "dividends", "weather"):
        rows, whole = (getattr(source, name).filter(pl.col("date") < day) for source in (card, simulated))
        assert_frame_equal(rows, whole)
    today = card.runners.filter(date=day)
    assert today["horse_id"].to_list() == simulated.fields().filter(date=day)["horse_id"].to_list()
    assert all(today[name].is_null().all() for name in RUNNERS.results)
    assert card.races["date"].max() == card.weather["date"].max() == day > card.dividends["date"].max()
    assert max(card.trials["date"].max(), card.incidents["date"].max(), card.comments["date"].max()) < day
    assert card.comments["seen_on"].max() <= day
    assert card.horses["age_seen_on"].max() <= day
    assert set(card.horses["horse_id"]) == set(card.runners["horse_id"])
    assert card.weather.filter(date=day)["is_forecast"].all()


def test_the_first_season_can_be_chosen():
    days = simulate(1, 4, first_season=2030).races["date"]
    assert date(2030, 9, 1) <= days.min() < days.max() < date(2030, 9, 1) + timedelta(330)
