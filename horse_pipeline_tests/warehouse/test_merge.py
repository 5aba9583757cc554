from datetime import date

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from horse_pipeline.errors import UserError
from horse_pipeline.seasons import now
from horse_pipeline.sources.simulator import simulate
from horse_pipeline.warehouse.checks import require_valid
from horse_pipeline.warehouse.history import History
from horse_pipeline.warehouse.merge import merge
from horse_pipeline.warehouse.tables import TABLES
from horse_pipeline_tests.files import assert_same_history
from horse_pipeline_tests.warehouse.meetings import DAY, PAID, RACE, card, dividend, result, runner

SEASON = simulate(seasons=1, meetings_per_season=4, races_per_meeting=3)
DAYS = sorted({day for _, rows in SEASON.items() if "date" in rows for day in rows["date"]})
CELLS = [(table.name, name) for table in TABLES.values() for name in table.schema if name not in table.key]


def merged(*histories):
    whole = History.of()
    for history in histories:
        whole = merge(whole, history)
    require_valid(whole)
    return whole


def paid(history):
    return sorted(history.dividends.select("pool", "combination", "dividend_hkd").rows())


@settings(max_examples=3)
@given(st.permutations(DAYS), st.lists(st.sampled_from(DAYS), max_size=2))
def test_meetings_may_come_in_any_order_and_any_number_of_times(days, repeats):
    assert_same_history(merged(*(SEASON.where(pl.col("date") == day) for day in days + repeats)), merged(SEASON))


@settings(max_examples=10)
@given(st.sets(st.sampled_from(CELLS)))
def test_empty_cells_never_erase_a_known_value(emptied):
    sparse = {name: rows.drop(column for table, column in emptied if table == name) for name, rows in SEASON.items()}
    whole = merged(SEASON)
    assert_same_history(merge(whole, History.of(**sparse)), whole)


def test_a_corrected_cell_replaces_the_old_one_and_nothing_else():
    expected = result().runners.with_columns(pl.col("win_odds").replace(7.0, 8.8))
    assert merged(result(), History.of(runners=[runner(2, win_odds=8.8)])).runners.equals(expected)


def test_a_disqualification_takes_the_place_and_leaves_the_time():
    amended = History.of(runners=[runner(1, status="DISQ"), *(runner(n, place=n - 1) for n in (2, 3, 4))])
    runners = merged(result(), amended).runners
    assert runners["place"].to_list() == [None, 1, 2, 3]
    assert runners["finish_time_s"][0] == 70


def test_a_whole_field_corrects_a_horses_id():
    renamed = result().runners.with_columns(pl.col("horse_id").replace("H4", "H9"))
    assert merged(result(), History.of(runners=renamed)).runners["horse_id"].to_list() == ["H1", "H2", "H3", "H9"]


def test_a_newer_card_drops_the_horses_that_it_leaves_out():
    assert merged(card(), card((1, 2, 5))).runners["horse_no"].to_list() == [1, 2, 5]


def test_a_result_keeps_its_cards_details_and_drops_horses_that_it_does_not_list():
    runners = merged(card((1, 2, 3, 4, 5), gear="B"), result()).runners
    assert runners.select("place", "gear").rows() == [(1, "B"), (2, "B"), (3, "B"), (4, "B")]


def test_a_card_after_its_result_only_fills_gaps():
    late = card((1, 2, 3, 4, 5), gear="B", win_odds=None)
    late = late.replace(runners=late.runners.with_columns(jockey=pl.lit("Replaced")))
    assert merged(result(), late).runners.equals(result().runners.with_columns(gear=pl.lit("B")))


def test_a_new_rider_does_not_inherit_the_claim():
    runners = merged(card(claim_lb=7), History.of(runners=[runner(1, jockey="Senior")])).runners
    assert runners["claim_lb"].to_list() == [None, 7, 7, 7]


def test_a_race_moved_to_the_all_weather_track_loses_its_rail():
    assert merged(card(), History.of(races=[RACE | {"surface": "AWT"}])).races["course"].to_list() == [None]


def test_a_race_declared_void_loses_its_result():
    void = merged(result(), History.of(races=[RACE | {"cancellation": "VOID"}]))
    assert void.runners.select("status", "place").unique().rows() == [("VOID", None)]
    assert void.fields().is_empty()


def test_a_result_overrules_an_abandonment():
    abandoned = History.of(races=[RACE | {"cancellation": "ABANDONED"}])
    assert merged(card(), abandoned).fields().is_empty()
    assert_same_history(merged(card(), abandoned, result()), result())


def test_one_person_has_one_spelling():
    spellings = [runner(n, jockey=name) for n, name in enumerate(["A DE SILVA"] * 2 + ["A de Silva"], start=1)]
    assert merged(card((1, 2, 3)), History.of(runners=spellings)).runners["jockey"].to_list() == ["A de Silva"] * 3


def test_one_sire_has_one_spelling():
    horses = [{"horse_id": "H1", "sire": "OLD GREY"}, {"horse_id": "H2", "sire": "Old Grey"}]
    assert merged(History.of(horses=horses)).horses["sire"].to_list() == ["Old Grey"] * 2


@given(st.permutations([(4, date(2021, 3, 1)), (5, date(2022, 3, 1)), (7, date(2024, 3, 1))]))
def test_the_earliest_sighting_of_an_age_is_kept(sightings):
    histories = (History.of(horses=[{"horse_id": "H1", "age": age, "age_seen_on": day}]) for age, day in sightings)
    assert merged(*histories).horses.select("age", "age_seen_on").rows() == [(4, date(2021, 3, 1))]


def test_an_undated_age_is_known_only_from_today():
    today = now().date()
    assert today <= merged(History.of(horses=[{"horse_id": "H1", "age": 4}])).horses["age_seen_on"][0] <= now().date()


def test_a_corrected_amount_leaves_the_rest_of_its_pool_even_beside_a_corrected_runner():
    correction = History.of(runners=[runner(2, place=2, win_odds=8.0)], dividends=[dividend("PLACE", "2", 19.0)])
    assert paid(merged(result(), correction)) == sorted([*PAID[:2], ("PLACE", "2", 19.0), PAID[3]])


def test_another_winner_replaces_the_pool():
    corrected = merged(result(), History.of(dividends=[dividend("WIN", "2", 70.0)]))
    assert paid(corrected) == [*PAID[1:], ("WIN", "2", 70.0)]


def test_an_amended_result_takes_back_a_dead_heats_dividend():
    dead_heat = result((1, 1, 3, 4), [*PAID, ("WIN", "2", 20.0)])
    assert paid(merged(dead_heat, result())) == sorted(PAID)


def test_a_source_with_only_each_pools_first_dividend_erases_none():
    assert paid(merged(result(), result(paid=PAID[:2]))) == sorted(PAID)


def test_part_of_a_pool_with_a_new_combination_is_refused():
    with pytest.raises(UserError, match=r"PLACE dividends given for race 1 of 2024-07-14 .* Give all"):
        merged(result(), History.of(dividends=[dividend("PLACE", "4", 50.0)]))


@given(st.permutations([(25.0, True), (28.0, False)]))
def test_a_reading_wins_over_a_forecast(reports):
    hour = {"date": DAY, "venue": "ST", "hour": 13, "span_h": 1}
    histories = (History.of(weather=[hour | {"temperature_c": c, "is_forecast": flag}]) for c, flag in reports)
    assert merged(*histories).weather.select("temperature_c", "is_forecast").rows() == [(28.0, False)]
