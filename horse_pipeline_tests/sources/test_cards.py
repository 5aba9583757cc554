"""The files of race day: a card, odds and a result."""

from datetime import date, datetime

import polars as pl
import pytest
from hypothesis import given, settings

from horse_pipeline.errors import UserError
from horse_pipeline.sources.files.cards import read_card
from horse_pipeline.sources.files.documents import Document, pasted
from horse_pipeline.sources.files.odds import read_odds
from horse_pipeline.sources.files.results import read_result
from horse_pipeline.sources.simulator import simulate
from horse_pipeline.warehouse.history import History
from horse_pipeline.warehouse.merge import merge
from horse_pipeline.warehouse.schema import HAS_RUN
from horse_pipeline.warehouse.tables.runners import RUNNERS
from horse_pipeline_tests.files import assert_same_history, write_card, write_odds
from horse_pipeline_tests.sources.saving import WAYS, save_again, workbook

SIMULATED = simulate(seasons=1, meetings_per_season=1, races_per_meeting=3)
SIMULATED_DAY = SIMULATED.races["date"][0]
STARTERS = SIMULATED.runners.filter(HAS_RUN)
DAY = date(2024, 7, 14)
LAST_RUN = {"date": date(2024, 6, 1), "race_no": 1}
HORSES = {"HK_2021_H901": "FIRST LIGHT", "HK_2023_J902": "SECOND WIND", "HK_2022_H910": "THIRD TIME"}
STORED = merge(
    History.of(),
    History.of(
        races=[LAST_RUN],
        runners=[
            LAST_RUN
            | {
                "horse_id": horse_id,
                "place": at + 1,
                "jockey": f"{'ABC'[at]} Rider",
                "trainer": f"{'ABC'[at]} K Handler",
            }
            for at, horse_id in enumerate(HORSES)
        ],
        horses=[{"horse_id": horse_id, "name": name} for horse_id, name in HORSES.items()],
        people=[{"role": "jockey", "alias": "甲騎師", "name": "A Rider"}],
    ),
)
CARD = (
    "date,race_no,venue,distance,horse_no,horse_id,name,jockey,trainer,carried_weight,draw,age,place\n"
    "2024-07-14,1,ST,1200,1,H901,FIRST LIGHT,A Rider,A K Handler,135,2,5,\n"
    "2024-07-14,1,ST,1200,2,HK_2023_J902,SECOND WIND,B Rider,B K Handler,120,1,4,\n"
)
HEADER = "Horse No.\tLast 6 Runs\tColour\tHorse\tWt.\tJockey\tDraw\tTrainer\tRtg.\tRtg.+/-\tGear\n"
PASTED = (
    'Race 1 - A CUP\nSunday, July 14, 2024, Sha Tin, 13:00\nTurf, "B" Course, 1000M, Good\nRating: 60-40, Class 4\n'
    f"{HEADER}1\t2/4\t\tFIRST LIGHT\t135\tA Rider (-7)\t2\tA K Handler\t58\t-2\tB\n"
    "2\t-\t\tNEW COMER\t120\tB Rider\t1\tB K Handler\t52\t-\n"
    "Stand-by Starter\nNo.\tHorse\tWt.\tRtg.\tTrainer\n1\tSPARE WHEEL\t130\t55\tA K Handler\nB :\tBlinkers\nNotes:\n"
    "Race 2 - A PLATE\nSunday, July 14, 2024, Sha Tin, 13:30\nAll Weather Track, 1650M\nClass 5\n"
    f"{HEADER}1\t1\t\tSECOND WIND\t130\tB Rider\t2\tB K Handler\t40\t0\t\n"
    "2\t1\t\tTHIRD TIME\t125\tC Rider\t1\tC K Handler\t35\t0\t\n"
    "3\t1\t\tFOURTH WALL (J904)\t120\tA Rider\t3\tC K Handler\t30\t0\t\n"
)
MEETING = read_card(pasted(PASTED), STORED).history


def card(text=CARD, **changes):
    for old, new in changes.items():
        text = text.replace(old.replace("_", " "), new)
    return read_card(Document.of("mine.csv", text.encode()), STORED)


def ids(card_file):
    return card_file.history.runners.sort("horse_no")["horse_id"].to_list()


def test_a_card_holds_all_that_is_known_before_the_race(tmp_path):
    declared = read_card(write_card(SIMULATED, SIMULATED_DAY, tmp_path / "card.csv"), SIMULATED)
    assert declared.history.races.equals(SIMULATED.races)
    assert declared.history.runners.equals(RUNNERS.conform(STARTERS.drop(RUNNERS.results)))
    assert declared.notices == ()


@settings(max_examples=8)
@given(way=WAYS)
def test_however_a_card_is_saved(tmp_path, way):
    path = write_card(SIMULATED, SIMULATED_DAY, tmp_path / "card.csv")
    plain = read_card(path, SIMULATED).history
    assert_same_history(read_card(save_again(path, *way), SIMULATED).history, plain)


def test_a_meeting_pasted_from_the_clubs_pages():
    assert MEETING.races.select("race_name", "surface", "distance_m", "race_class").rows() == [
        ("A CUP", "TURF", 1000, "Class 4"),
        ("A PLATE", "AWT", 1650, "Class 5"),
    ]
    shown = ("horse_id", "carried_weight_lb", "claim_lb", "official_rating")
    assert MEETING.runners.filter(race_no=1).select(shown).rows() == [
        ("HK_2021_H901", 128, 7, 58),
        ("NEW COMER", 120, None, 52),
    ]
    (notice,) = read_card(pasted(PASTED), STORED).notices
    assert "no horse named NEW COMER" in notice.text and not notice.stops_stakes


def test_a_result_left_in_a_card_is_not_read_but_a_withdrawal_is():
    runners = card(CARD.replace("5,\n", "5,1\n").replace("4,\n", "4,WV\n")).history.runners
    assert runners.select("status", "place").rows() == [(None, None), ("WV", None)]


def test_a_feeds_words_for_a_runner_and_a_reserve():
    text = (
        CARD.replace("place", "status").replace(",\n", ",Declared\n") + "2024-07-14,1,ST,1200,,H910,,,,135,,4,Standby\n"
    )
    assert card(text).history.runners["status"].to_list() == [None, None]


def test_a_date_that_could_be_two_is_the_one_soon_after_the_latest_result():
    assert card(CARD.replace("2024-07-14", "4/6/2024")).history.races["date"].to_list() == [date(2024, 6, 4)]


def test_a_cards_ages_are_known_on_its_day():
    assert card().history.horses.select("age", "age_seen_on").rows() == [(5, DAY), (4, DAY)]


@pytest.mark.parametrize("brand", ["H901", "CH901", "HK_2022_H901", ""])
def test_a_brand_or_a_name_finds_the_known_horse(brand):
    assert (ids(found := card(H901=brand))[0], found.notices) == ("HK_2021_H901", ())


@pytest.mark.parametrize("rider", ["A. Rider", "A RIDER", "Alan Rider", "甲騎師"])
def test_people_take_the_names_of_the_history(rider):
    found = card(A_Rider=rider, A_K_Handler="AK Handler")
    assert found.history.runners.select("jockey", "trainer").row(0) == ("A Rider", "A K Handler")
    assert not any(notice.stops_stakes for notice in found.notices)


@pytest.mark.parametrize(
    ("changes", "first", "words", "stops_stakes"),
    [
        ({"H901": "H910"}, "HK_2021_H901", "H910 is THIRD TIME in the history, and FIRST LIGHT is HK_2021_H901", True),
        ({"H901": "H991"}, "HK_2021_H901", "H991 is not in the history", True),
        ({"FIRST_LIGHT": "NEW NAME"}, "HK_2021_H901", "the same horse renamed", False),
        ({"H901,FIRST_LIGHT": ",FIRST LIHGT"}, "FIRST LIHGT", "Is it FIRST LIGHT (HK_2021_H901)?", True),
        ({"H901,FIRST_LIGHT": "X17,"}, "X17", "X17 is neither a brand", True),
        ({"A_K_Handler": "A K Handlre"}, "HK_2021_H901", "A K Handlre (is it A K Handler?)", True),
        ({"A_Rider": "V Visitor"}, "HK_2021_H901", "no record of the jockey V Visitor", False),
        ({"A_Rider": "丁騎師"}, "HK_2021_H901", "in the other language", True),
        ({"A_Rider": "A Rider (-5)"}, "HK_2021_H901", "A claim was seen and not taken off", False),
        ({"age": "agee"}, "HK_2021_H901", "Columns not used in mine.csv: agee", False),
    ],
)
def test_what_does_not_fit_the_history_is_said(changes, first, words, stops_stakes):
    found = card(**changes)
    (notice,) = found.notices
    assert words in notice.text
    assert (ids(found)[0], notice.stops_stakes) == (first, stops_stakes)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("draw", "slot", "there is no column draw"),
        ("1200,2", "1400,2", "row 3, column distance: it is 1400, but row 2 gives 1200"),
        (",1200,", ",,", "row 2, column distance: it is empty"),
        ("1200,2", "1200,", "row 3, column horse_no: it is empty for a declared horse"),
        ("1200,2", "1200,1", "No two horses in a field have one number"),
        ("135", "61", "row 2, column carried_weight: cannot read '61': expected 80 to 170"),
        ("2024-07-14", "01/10/2024", "row 2, column date: .*could be 2024-10-01 or 2024-01-10"),
        (CARD, "", "it has no rows"),
    ],
)
def test_card_refusals(old, new, message):
    with pytest.raises(UserError, match=rf"(?s)mine\.csv.*{message}"):
        card(CARD.replace(old, new))


def odds(text, race_no=None):
    return read_odds(pasted(text), MEETING, DAY, race_no)


def prices(odds_file):
    return odds_file.prices.select("race_no", "pool", "combination", "odds").rows()


@settings(max_examples=10)
@given(way=WAYS)
def test_however_odds_are_saved(tmp_path, way):
    path = save_again(write_odds(SIMULATED, SIMULATED_DAY, tmp_path / "odds.csv"), *way)
    expected = STARTERS.select("race_no", pl.lit("WIN"), pl.col("horse_no").cast(str), "win_odds")
    assert prices(read_odds(path, SIMULATED, SIMULATED_DAY)) == sorted(expected.rows())


@pytest.mark.parametrize("header", ["race,horse number,current odds", "Race No.,Horse,Win", "場次,馬號,獨贏"])
def test_a_withdrawn_horse_has_no_odds_and_an_unpriced_one_is_not_withdrawn(header):
    found = odds(f"{header}\nR2,1,3.5\nR2,2,SCR\nR2,3,\n")
    assert (prices(found), found.withdrawn.rows()) == ([(2, "WIN", "1", 3.5)], [(DAY, 2, 2)])


@pytest.mark.parametrize(
    "text",
    [
        "Race 2\n14/07/2024, SUN, 13:30\nNo.\tHorse Name\tWin\tPlace\tWin & Place\n"
        "2\tTHIRD TIME\t3.5\t1.6\t\nF\tField\t\t\t\n",
        "horse,win,place\nThird Time,3.5,1.6\n",
        "race_no,horse_no,odds,place_odds\n2,2,3.5,1.6\n",
        "race,pool,combination,odds\n2,WIN,2,3.5\n2,位置,02,1.6\n",
        "Race 2\n2 3.5 1.6",
        "2 third time 3.5 1.6",
        "R2\nWIN 2 3.5\nPLA 2 1.6",
    ],
)
def test_win_and_place_odds_in_every_form(text):
    assert prices(odds(text)) == [(2, "PLACE", "2", 1.6), (2, "WIN", "2", 3.5)]


def test_any_pool_at_any_moment():
    found = odds(
        'pool,combination,odds,seen_at\nQIN,3-1,12,2024-07-14 09:00\nQIN,1-3,10,12:55\nTierce,3>1>2,"1,020.5",12:55\n',
        2,
    )
    assert found.prices.select("seen_at", "pool", "combination", "odds").rows() == [
        (datetime(2024, 7, 14, 9), "QUINELLA", "1 3", 12),
        (datetime(2024, 7, 14, 12, 55), "QUINELLA", "1 3", 10),
        (datetime(2024, 7, 14, 12, 55), "TIERCE", "3 1 2", 1020.5),
    ]


def test_odds_with_a_sheet_for_each_race():
    book = workbook(About=[["My odds"], ["at noon"]], R2=[["no", "odds"], [1, 8]], R1=[["no", "odds"], [1, 3.5]])
    assert prices(read_odds(Document.of("odds.xlsx", book), MEETING, DAY)) == [(1, "WIN", "1", 3.5), (2, "WIN", "1", 8)]


def test_odds_that_show_the_card_or_themselves_to_be_out_of_date_stop_the_stakes():
    scratched = MEETING.runners.with_columns(status=pl.when(horse_no=3).then(pl.lit("W")))
    found = read_odds(pasted("race,no,jockey,odds\n2,1,Z Other,2\n2,3,,9\n"), MEETING.replace(runners=scratched), DAY)
    assert prices(found) == [(2, "WIN", "1", 2)]
    assert [(notice.race_no, notice.stops_stakes) for notice in found.notices] == [(2, True)] * 2


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("race,no,odds\n1,1,0.5", "row 2, column odds: cannot read '0.5': expected 1 to 9,999"),
        ("race,no,odds\n1,1,7/2", "row 2, column odds: cannot read '7/2'"),
        ("race,no,odds\n1,1,3,5", "row 2: it has 4 cells"),
        ("race,no,odds\n,1,3.5\n1,2,4", "row 2, column race: it is empty"),
        ("race,no,odds\n1,1,3.5\n1,1,4.5", "row 3, .*row 2 gives 3.5"),
        ("race,no,odds\n1,1,3.5\n1,1,SCR", "row 3, .*row 2 gives"),
        ("race,no,odds\n1,1,", "it gives no odds"),
        ("race,no,odds\n1,9,3.5", "no. 9 in race 1, but the card"),
        ("date,race,no,odds\n2024-07-10,1,1,3.5", "no odds for 2024-07-14"),
        (
            "race,no,horse,odds\n1,1,SECOND WIND,3.5",
            "no. 1 of race 1 is FIRST LIGHT on the card and SECOND WIND in the odds",
        ),
        ("race,no,brand,odds\n1,1,J902,3.5", "does not fit the card"),
        ("no,odds\n1,3.5", "which race"),
        ("race,pool,combination,odds\n2,TRIO,1 2,9", "too many or too few"),
        ("race,pool,combination,odds\n2,WINNER,1,9", "WINNER is no pool"),
        ("Race 1\n1 3.5\nthree 4", "line 3: cannot read"),
    ],
)
def test_odds_refusals(text, message):
    with pytest.raises(UserError, match=f"(?s){message}"):
        odds(text)


FINISH = [(1, 3, "J904"), (2, 1, "J902"), (3, 2, "H910")]


def result(text, race_no=2):
    history = read_result(pasted(text), MEETING, DAY, race_no)
    places = history.runners.sort("horse_no").select(pl.coalesce(pl.col("place").cast(str), "status"))
    return places.to_series().to_list(), history.dividends.select("pool", "combination", "dividend_hkd").rows()


def test_a_result_pasted_from_the_clubs_page():
    text = (
        "RACE 2 (822)\nClass 5 - 1650M - (40-0)\t\tGoing :\tGOOD\nPla.\tHorse No.\tHorse\tLBW\tFinish Time\tWin Odds\n"
        "1\t2\tTHIRD TIME (H910)\t-\t1:39.50\t3.5\n2\t1\tSECOND WIND (J902)\tN\t1:39.55\t2.1\n"
        "PU\t3\tFOURTH WALL (J904)\t---\t---\t12\nWV\t\tGONE EARLY (J905)\t---\t---\t---\n"
        "Dividend\nPool\tWinning Combination\tDividend (HK$)\nWIN\t2\t35.50\nPLACE\t2\t14.00\n1\t12.50\n"
        "FORECAST\t2,1\t1,120.00\n1ST DOUBLE\t1/2\t80.00\n1/1\t20.00\n"
    )
    paid = [("FORECAST", "2 1", 1120), ("PLACE", "1", 12.5), ("PLACE", "2", 14), ("WIN", "2", 35.5)]
    assert result(text, None) == (["2", "1", "PU"], paid)


def test_a_whole_page_as_a_browser_copies_it():
    text = (
        "".join(f"選單 {n}\n" for n in range(99))
        + "賽事日期: 14/07/2024  沙田\n17/07/2024\n第 2 場 (822)\t\t\n第五班 - 1650米\t場地狀況 :\t好地\n"
        + "名次\t馬號\t馬名\t沿途\n走位\t完成\n時間\n"
        + "".join(f"{at}\t{n}\t某馬 ({brand})\t\n3 {at}\n\t1:39.{at}0\n" for at, n, brand in FINISH)
        + "備註: 索引\n派彩\n彩池\t勝出組合\t派彩 (HK$)\n獨贏\t3\t48.00\n"
        + "競賽事件報告\n名次\t馬號\t競賽事件\n1\t3\t無。\n"
    )
    history = read_result(pasted(text), MEETING, DAY)
    assert history.runners.sort("place").select("horse_no", "running_positions", "finish_time_s").row(0) == (
        3,
        "3 1",
        99.1,
    )
    assert (history.runners.height, history.dividends.height) == (3, 1)


@pytest.mark.parametrize(
    ("text", "places", "paid"),
    [
        ("2 3 1", ["3", "1", "2"], []),
        ("Race 2: 2=3, 1", ["3", "1", "1"], []),
        ("2-1, 3 scr\nwin 2 35.5", ["2", "1", "W"], [("WIN", "2", 35.5)]),
        ("2 1\nQIN 2,1 120", [], [("QUINELLA", "1 2", 120)]),
        ("獨贏 2 35.5", [], [("WIN", "2", 35.5)]),
    ],
)
def test_a_typed_result(text, places, paid):
    assert result(text) == (places, paid)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("2 1", r"no\. 3 not given"),
        ("2 1 9", r"no runner no\. 9"),
        ("2 1 2", "given twice"),
        ("Race 1: 2 1", "the result of race 1"),
        ("2 1 3\nWIN 1 35.5", "not placed first"),
        ("2 1 3\nWIN 2 3.5", r"for HK\$10"),
        ("Pla.,Horse No.,Horse\n1,1,FIRST LIGHT", "does not fit the card"),
        ("hello", "it is no result"),
    ],
)
def test_result_refusals(text, message):
    with pytest.raises(UserError, match=message):
        result(text)


def test_a_real_card(real_history, tmp_path):
    declared = read_card(write_card(real_history, DAY, tmp_path / "card.csv"), real_history)
    starters = real_history.runners.filter(HAS_RUN, date=DAY)
    assert declared.history.runners.equals(RUNNERS.conform(starters.drop(RUNNERS.results)))


def test_the_clubs_saved_card_page(shared):
    (page,) = (shared / "data/pages/racecard").iterdir()
    third = read_card(Document.of("card.html", page.read_bytes()), History.of()).history.runners.filter(horse_no=3)
    assert third.select("carried_weight_lb", "claim_lb").rows() == [(131, 2)]
