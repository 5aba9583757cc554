from datetime import date

import polars as pl
import pytest
from hypothesis import given, settings

from horse_pipeline.errors import UserError
from horse_pipeline.sources.cards import read_card, read_odds
from horse_pipeline.sources.simulator import simulate
from horse_pipeline.warehouse.schema import HAS_RUN
from horse_pipeline.warehouse.tables.runners import RUNNERS
from horse_pipeline_tests.files import assert_same_history, write_card, write_odds
from horse_pipeline_tests.sources.saving import WAYS, save_again, workbook

HISTORY = simulate(seasons=1, meetings_per_season=1, races_per_meeting=3)
DAY = HISTORY.races["date"][0]
STARTERS = HISTORY.runners.filter(HAS_RUN)
CARD = (
    "date,race_no,venue,distance,horse_no,horse_id,jockey,trainer,carried_weight,draw,age,place\n"
    "2024-07-14,1,ST,1200,1,H901,A Rider,A Trainer,135,2,5,\n"
    "2024-07-14,1,ST,1200,2,HK_2023_J902,B Rider,B Trainer,120,1,4,\n"
)


@pytest.fixture
def file(tmp_path):
    def holding(text):
        (tmp_path / "mine.csv").write_text(text, encoding="utf-8")
        return tmp_path / "mine.csv"

    return holding


def test_a_card_holds_all_that_is_known_before_the_race(tmp_path):
    card = read_card(write_card(HISTORY, DAY, tmp_path / "card.csv"))
    assert card.races.equals(HISTORY.races)
    assert card.runners.equals(RUNNERS.conform(STARTERS.drop(RUNNERS.results)))


@settings(max_examples=12)
@given(way=WAYS)
def test_however_a_card_is_saved(tmp_path, way):
    path = write_card(HISTORY, DAY, tmp_path / "card.csv")
    plain = read_card(path)
    assert_same_history(read_card(save_again(path, *way)), plain)


def test_a_result_left_in_a_card_is_not_read_but_a_withdrawal_is(file):
    card = read_card(file(CARD.replace("5,\n", "5,1\n").replace("4,\n", "4,WV\n")))
    assert card.runners.select("status", "place").rows() == [(None, None), ("WV", None)]


def test_a_cards_ages_are_known_on_its_day(file):
    assert read_card(file(CARD)).horses.select("age", "age_seen_on").rows() == [
        (age, date(2024, 7, 14)) for age in (5, 4)
    ]


def test_a_brand_code_finds_the_known_horse(file):
    known = pl.DataFrame({"horse_id": ["HK_2006_H901", "HK_2021_H901"]})
    assert read_card(file(CARD), known).runners["horse_id"][0] == "HK_2021_H901"


def test_a_misspelt_column_is_named(file, capsys):
    read_card(file(CARD.replace("age", "agee")))
    assert "'agee'" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("draw", "stall", "there is no column draw"),
        ("1200,2", "1400,2", "row 3, column distance: it is 1400, but row 2 gives 1200"),
        (",1200,", ",,", "row 2, column distance: it is empty"),
        ("1200,2", "1200,", "row 3, column horse_no: it is empty for a declared horse"),
        ("1200,2", "1200,1", "No two horses in a field have one number"),
        ("135", "61", "row 2, column carried_weight: cannot read '61': expected 80 to 170"),
        ("2024-07-14", "03/07/2024", "row 2, column date: .*could be 2024-07-03 or 2024-03-07"),
        (CARD, "", "it has no rows"),
    ],
)
def test_card_refusals(file, old, new, message):
    with pytest.raises(UserError, match=rf"(?s)mine\.csv.*{message}"):
        read_card(file(CARD.replace(old, new)))


@given(way=WAYS)
def test_however_odds_are_saved(tmp_path, way):
    odds = read_odds(save_again(write_odds(HISTORY, DAY, tmp_path / "odds.csv"), *way))
    assert odds.rows() == sorted(STARTERS.select("race_no", "horse_no", "win_odds").rows())


@pytest.mark.parametrize("header", ["race,horse number,current odds", "Race No.,Horse,Win", "race_no,No.,odds"])
def test_a_withdrawn_horse_has_no_odds_and_an_unpriced_one_no_row(file, header):
    assert read_odds(file(f"{header}\nR1,1,3.5\nR1,2,SCR\nR1,3,\n")).rows() == [(1, 1, 3.5), (1, 2, None)]


def test_odds_with_a_sheet_for_each_race(tmp_path):
    header = ["race", "no", "odds"]
    (tmp_path / "odds.xlsx").write_bytes(
        workbook(About=[["My odds"], ["at noon"]], R2=[header, [2, 1, 8]], R1=[header, [1, 1, 3.5]])
    )
    assert read_odds(tmp_path / "odds.xlsx").rows() == [(1, 1, 3.5), (2, 1, 8.0)]


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("1,1,0.5", "row 2, column odds: cannot read '0.5': expected 1 to 9,999"),
        ("1,1,7/2", "row 2, column odds: cannot read '7/2'"),
        ("1,1,3,5", "row 2: it has 4 cells"),
        (",1,3.5", "row 2, column race: it is empty"),
        ("1,1,3.5\n1,1,4.5", "row 3, .*row 2 gives 3.5"),
        ("1,1,3.5\n1,1,SCR", "row 3, .*row 2 gives"),
        ("1,1,", "it gives no odds"),
    ],
)
def test_odds_refusals(file, rows, message):
    with pytest.raises(UserError, match=message):
        read_odds(file(f"race,no,odds\n{rows}\n"))


def test_a_real_card(real_history, tmp_path):
    day = date(2024, 7, 14)
    card = read_card(write_card(real_history, day, tmp_path / "card.csv"), real_history.horses)
    assert card.runners.equals(RUNNERS.conform(real_history.runners.filter(HAS_RUN, date=day).drop(RUNNERS.results)))
