from datetime import date, timedelta

import polars as pl
import pytest

from horse_pipeline.errors import UserError
from horse_pipeline.raceday.card import Card
from horse_pipeline.sources.simulator import as_card
from horse_pipeline.warehouse.history import History
from horse_pipeline.warehouse.merge import merge
from horse_pipeline.warehouse.tables.runners import RUNNERS
from horse_pipeline_tests.raceday.support import DAY, DAYS, before, moment, season


def card_of(day):
    return as_card(season(), day).where(pl.col("date") == day)


def moved(history, day):
    return History.of(races=history.races.with_columns(date=day), runners=history.runners.with_columns(date=day))


def final_odds():
    return season().fields().filter(date=DAY).select("race_no", "horse_no", "win_odds")


def test_a_replay_sees_none_of_its_days_results_and_nothing_later():
    card = Card.of(season(), DAYS[-3])
    assert card.is_replay
    assert "not recorded" in card.notes[0]
    assert card.history.runners["date"].max() == DAYS[-3] > card.history.dividends["date"].max()
    assert card.runners.select(RUNNERS.results).count().sum_horizontal().item() == 0
    assert card.runners["horse_id"].to_list() == season().fields().filter(date=DAYS[-3])["horse_id"].to_list()


def test_the_next_card_is_todays_or_later_and_an_awaited_result_is_mentioned(clock):
    first, second = DAYS[-3] + timedelta(3), DAYS[-3] + timedelta(7)
    stored = merge(merge(before(DAYS[-2]), moved(card_of(DAYS[-2]), first)), moved(card_of(DAY), second))
    clock.time = moment(first, 9)
    assert Card.of(stored).day == first
    clock.time += timedelta(days=1)
    card = Card.of(stored)
    assert card.day == second
    assert first not in card.history.runners["date"]
    assert card.notes == (f"The results of {first} are not in yet. Price this card again once they are.",)
    assert "has passed" in Card.of(stored, first).notes[0]


def test_races_already_run_that_day_are_left_out():
    today = season().where(pl.col("date") == DAY)
    first = History.of(races=today.races.filter(race_no=1), runners=today.runners.filter(race_no=1))
    card = Card.of(merge(as_card(season(), DAY), first))
    assert (card.is_replay, card.runners["race_no"].min()) == (False, 2)
    assert "Already run, and left out: race 1." in card.notes


@pytest.mark.parametrize(
    ("latest", "day", "is_stale"),
    [
        (date(2020, 3, 1), date(2020, 3, 8), False),
        (date(2020, 3, 1), date(2020, 3, 22), True),
        (date(2020, 7, 12), date(2020, 9, 10), False),
        (date(2020, 7, 12), date(2020, 10, 1), True),
        (date(2019, 7, 14), date(2020, 9, 6), True),
    ],
)
def test_it_says_when_the_history_stops_well_before_the_card_but_not_for_the_summer_break(latest, day, is_stale):
    card = Card.of(moved(season().where(pl.col("date") == DAYS[0]), latest), given=moved(card_of(DAY), day))
    assert any(f"stops on {latest}" in note for note in card.notes) == is_stale


def test_a_card_whose_ids_are_not_the_historys_is_doubted():
    given = card_of(DAY)
    assert "debutants" not in str(Card.of(before(), given=given).notes)
    renamed = given.replace(runners=given.runners.with_columns(pl.col("horse_id") + "X"))
    assert "priced as debutants" in Card.of(before(), given=renamed).notes[-1]


def test_a_card_file_replaces_the_stored_field_and_only_its_races_are_priced():
    race = card_of(DAY)
    given = History.of(races=race.races.filter(race_no=2), runners=race.runners.filter(race_no=2).head(5))
    assert Card.of(as_card(season(), DAY), given=given).runners["race_no"].to_list() == [2] * 5


@pytest.mark.parametrize(
    ("stored", "day", "given", "complaint"),
    [
        (before(), None, None, "no upcoming race card"),
        (as_card(season(), DAY), date(2030, 1, 1), None, f"has no races on 2030-01-01. It has a card for {DAY}"),
        (before(), date(2030, 1, 1), card_of(DAY), "The card file has no races"),
        (card_of(DAY), None, None, "no results before"),
        (before(), None, card_of(DAY).replace(runners=card_of(DAY).runners.head(1)), "nothing to price"),
    ],
)
def test_with_nothing_to_price_it_says_what_to_do(stored, day, given, complaint):
    with pytest.raises(UserError, match=complaint):
        Card.of(stored, day, given)


def test_a_race_with_some_odds_missing_has_none_and_odds_that_do_not_add_up_are_doubted():
    odds = final_odds().slice(1).with_columns(pl.col("win_odds") * (1 + (pl.col("race_no") == 3)))
    card = Card.of(as_card(season(), DAY)).with_odds(odds, "odds.csv")
    assert card.runners.filter(pl.col("win_odds").is_null())["race_no"].unique().to_list() == [1]
    assert card.runners.filter(race_no=1)["win_odds"].count() == 0
    assert "no odds in race 1:" in card.notes[-2]
    assert "The odds of race 3 do not add up" in card.notes[-1]


@pytest.mark.parametrize(
    ("change", "complaint"), [({"horse_no": pl.col("horse_no") + 14}, "no such runner"), ({"date": DAYS[0]}, "no odds")]
)
def test_odds_of_another_meeting_are_refused(change, complaint):
    with pytest.raises(UserError, match=f"odds.csv .*{complaint}"):
        Card.of(as_card(season(), DAY)).with_odds(final_odds().with_columns(**change), "odds.csv")


def test_a_card_without_surfaces_is_priced_as_turf_only_where_that_is_certain():
    def surfaces(history, **race):
        races = card_of(DAY).races.with_columns(**{name: pl.lit(value) for name, value in race.items()})
        card = Card.of(history, given=History.of(races=races, runners=card_of(DAY).runners))
        return set(card.runners["surface"])

    bare = {"surface": None, "course": None, "venue": "ST", "distance_m": 1200}
    for clue in ({"venue": "HV"}, {"course": "C+3"}, {"distance_m": 1400}):
        assert surfaces(before(), **bare | clue) == {"TURF"}
    with pytest.raises(UserError, match="Add the column `surface`"):
        surfaces(before(), **bare)
    unsurfaced = before().replace(races=before().races.with_columns(surface=pl.lit(None, pl.String)))
    assert surfaces(unsurfaced, **bare | {"surface": "AWT"}) == {None}
