"""One cell's text: numbers, dates and racing's own words."""

from contextlib import suppress
from datetime import date, datetime, time

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from horse_pipeline.notation import dates, horses, people, pools, races, runs
from horse_pipeline.notation.dates import date_reader
from horse_pipeline.notation.numbers import number_reader
from horse_pipeline.notation.text import UnknownWord, printable, tidy
from horse_pipeline.warehouse.tables import TABLES

SPELLINGS = [
    (tidy, "P O'Neil", " P\xa0 O’Neil\u200b", "Ｐ O'Neil"),
    (tidy, "Zoë", "Zoe\u0308"),
    (races.venue, "ST", "st", "Sha Tin", "SHATIN Racecourse", "沙田", "ＳＴ"),
    (races.race_class, "Class 4", "4", "4.0", "c4", "class four", "Class 4 (Restricted)"),
    (races.race_class, "Group 3", "G3", "Hong Kong Group Three"),
    (races.rating_band, "60-40", "(060 - 040)", "60–40"),
    (races.surface, "AWT", "All Weather Track", "dirt"),
    (races.course, "C+3", "c + 3", "TURF - “C+3” Course"),
    (races.course, None, "ALL WEATHER TRACK"),
    (races.going, "GOOD TO FIRM", "g/f", "Good-to-Firm"),
    (runs.placing, ("FINISHED", 3), "3", "03", "3 DH", "3dh", "=3", "3rd", "3.0"),
    (runs.placing, ("W", None), "scr", "Withdrawn"),
    (runs.margin, 3.25, "3-1/4", "3 1/4", "3¼", "3,25"),
    (runs.margin, 0.0, "+SH", "-1/2"),
    (runs.seconds, 69.85, "1:09.85", "1.09.85", "69,85", "00:01:09.850", "1:09,85"),
    (runs.sectional_times, "13.50 21.00", "13.5 21", "13,50 21,00", "13.5, 21.0", "13.5/21"),
    (runs.running_positions, "6 4 10", "6-4-10", "6,4,10", "6.0 4.0 10.0"),
    (dates.post_time, time(13, 5), "13:05", "1:05 pm", "13:05:00"),
    (people.rider, ("A B Chan", 7), "A B Chan (-7)", "A B Chan(-7)"),
    (runs.gear, "B/TT1", "b / tt1"),
    (pools.pool, "QUINELLA PLACE", "qpl", "Quinella-Place", "位置Q"),
    (pools.pool, "TIERCE", "三重彩"),
    (pools.pool, "TRIO", "單T", "单T"),
    (pools.pool, "2ND DOUBLE TRIO", "第二口孖T", "2nd Double Trio"),
    (pools.pool, "TRIPLE TRIO(CONSOLATION)", "三T(安慰獎)", "TRIPLE TRIO (Consolation)"),
    (pools.dividend, 2_267_781.0, "226,778.10/$1.0", "2,267,781.00"),
    (pools.dividend, None, "REFUND", "Not Win", "詳情", "退款"),
    (races.race_class, "Class 2", "第二班", "2R", "Class 2 - 1200M - (100-80)"),
    (races.race_class, "Group 1", "香港一級賽", "G1"),
    (races.race_class, "Griffin", "新馬賽", "Griffin Race"),
    (races.going, "GOOD TO YIELDING", "好地至黏地", "好/黏", "GY"),
    (races.going, "WET SLOW", "濕慢地", "湿慢地"),
    (races.track, ("ST", "TURF", "B+2"), 'ST / Turf / "B+2"', '沙田草地"B+2"'),
    (races.track, ("ST", "AWT", None), "ST_AWT", "沙田全天候", "SHA TIN ALL WEATHER TRACK"),
    (races.race_number, 3, "3", "R3", "3(46)", "RACE 3 (46)", "第 3 場"),
    (runs.placing, ("FINISHED", 2), "2 平頭馬"),
    (runs.margin, 0.3, "N", "Neck", "頸位"),
    (runs.margin, 0.1, "SH", "Short Head", "短馬頭位"),
    (runs.margin, 0.75, "3/4L"),
    (runs.margin, None, "ML", "多個馬位", "---"),
    (runs.running_positions, "5 5 2", "552"),
    (runs.running_positions, "6 10 10", "6 1010"),
    (horses.horse, ("晨光", "H901"), "晨光 (H901)", "晨光（CH901）(已退役)"),
    (horses.horse, ("FIRST LIGHT", None), "First Light (GB)"),
    (horses.horse_id, "HK_2023_J901", "2023_J901", "hk_2023_j901"),
    (horses.horse_id, "G901", "CG901", "g901", "FIRST LIGHT (G901)"),
    (horses.sex, "Gelding", "g", "棗／棕 / 閹", "Bay / Gelding"),
    (horses.colour, "Bay", "棗／棕 / 閹", "Bay / Brown / Gelding"),
    (horses.origin, "NZ", "紐西蘭", "NZ / 5"),
    (people.person, "C Y Chan", "C.Y. Chan", "C. Y. Chan"),
    (people.initials_and_surname, ("CY", "CHAN"), "CY Chan", "C Y CHAN", "Chan, Chi Yan"),
    (people.initials_and_surname, ("A", "DESILVA"), "A de Silva", "Ana De Silva"),
    (dates.moment, datetime(2024, 7, 14, 12, 55), "2024-07-14 12:55", "14/07/2024 12:55 pm", "2024-07-14T04:55:00Z"),
    (dates.moment, datetime(2024, 7, 14, 12), "45487.5"),
    (dates.day, date(2019, 9, 8), "8/9/2019", "9/8/2019", "2019年9月8日, 星期日"),
    (dates.day, date(2024, 7, 3), "3/7/2024"),
]


@pytest.mark.parametrize(
    ("read", "text", "value"), [(read, text, value) for read, value, *texts in SPELLINGS for text in texts]
)
def test_spellings(read, text, value):
    assert read(text) == value


@pytest.mark.parametrize(
    ("read", "text"),
    [
        (races.venue, "Ascot"),
        (runs.placing, "3.5"),
        (runs.seconds, "1:75.00"),
        (dates.post_time, "25:00"),
        (runs.margin, "far"),
        (races.surface, "sand"),
        (races.course, "Z"),
    ],
)
def test_what_is_wrong_says_what_was_expected(read, text):
    with pytest.raises(ValueError, match="expected"):
        read(text)


@pytest.mark.parametrize("read", [races.going, races.race_class, pools.pool, horses.sex, horses.origin])
def test_a_word_outside_a_closed_list_is_told_from_a_bad_cell(read):
    with pytest.raises(UnknownWord):
        read("Brown")


def test_the_calendar_does_not_settle_what_could_be_a_holiday_meeting():
    # 1 October 2024 was a Tuesday and a race day; 10 January was a Wednesday.
    with pytest.raises(ValueError, match="could be 2024-10-01 or 2024-01-10"):
        dates.day("1/10/2024")


@pytest.mark.parametrize(
    "lines",
    [
        [
            "Race 2 - A CUP",
            "Sunday, July 14, 2019, Sha Tin, 13:30",
            'Turf, "B" Course, 1000M, Good',
            "Rating: 60-40, Class 4",
        ],
        [
            "第 2 場 - A CUP",
            "2019年7月14日, 星期日, 沙田, 13:30",
            '草地, "B" 賽道, 1000米, 好地',
            "評分: 60-40, 第四班",
        ],
    ],
)
def test_a_cards_title_lines(lines):
    assert races.heading(lines) == {
        "race_no": 2,
        "race_name": "A CUP",
        "date": date(2019, 7, 14),
        "venue": "ST",
        "post_time": time(13, 30),
        "surface": "TURF",
        "course": "B",
        "distance_m": 1000,
        "going": "GOOD",
        "rating_band": "60-40",
        "race_class": "Class 4",
    }


def test_escape_codes_are_written_out():
    assert printable("a\x1b[2J\x9b") == r"a\x1b[2J\x9b"


def test_only_pools_without_an_order_are_sorted():
    assert pools.combination("TRIO", "11,02,7") == "2 7 11"
    assert pools.combination("TIERCE", "11-02-7") == "11 2 7"


@given(st.integers(4_000, 59_999), st.sampled_from(":."))
def test_any_time_reads_back(hundredths, mark):
    minutes, rest = divmod(hundredths, 6000)
    assert runs.seconds(f"{minutes}{mark}{rest / 100:05.2f}") == hundredths / 100


@given(st.lists(st.integers(0, 10**9), min_size=1), st.sampled_from([",.", ".,", " ,", "'."]))
def test_any_amount_reads_back_in_any_country(tenths, marks):
    texts = [f"{amount / 10:,.1f}".translate(str.maketrans(",.", marks)) for amount in tenths]
    assert list(map(number_reader(texts, False, None), texts)) == [amount / 10 for amount in tenths]


def test_a_separator_is_settled_by_the_column_or_the_range_and_never_guessed():
    assert number_reader(["1,020", "35.5"], False, None)("1,020") == 1020
    assert number_reader(["1,020", "35,5"], False, None)("1,020") == 1.02
    assert number_reader(["1.020"], True, (600, 1600))("1.020") == 1020
    with pytest.raises(ValueError, match=r"could be 1020 or 1\.02"):
        number_reader(["1,020"], False, None)("1,020")


@given(
    st.lists(st.dates(date(1985, 1, 1), date(2060, 1, 1))),
    st.sampled_from(["%Y-%m-%d", "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%y", "%Y%m%d", "%a %d %b %Y", "%Y/%m/%d 00:00"]),
)
def test_any_dates_read_back_beside_one_that_tells_day_from_month(days, layout):
    days = [*days, date(2024, 7, 14)]
    texts = [day.strftime(layout) for day in days]
    assert list(map(date_reader(texts), texts)) == days


@pytest.mark.parametrize("text", ["45487", "14th July 2024", "2024-07-13T16:00:00Z", "2024年7月14日"])
def test_other_dates(text):
    assert date_reader([text])(text) == date(2024, 7, 14)


@pytest.mark.parametrize(
    ("column", "cause"),
    [
        (["03/07/2024"], "could be 2024-07-03 or 2024-03-07"),
        (["14/07/2024", "07/14/2024"], "both day-first and month-first"),
        (["31/02/2024"], "expected a date"),
        (["0224-07-14"], "expected a year"),
    ],
)
def test_doubtful_dates_are_refused(column, cause):
    with pytest.raises(ValueError, match=cause):
        date_reader(column)(column[0])


@settings(max_examples=150)
@given(st.text() | st.text("0123456789:.,/-+ ()EDHRM½٣", max_size=12))
def test_any_text_gives_a_value_or_a_value_error(text):
    declared = {read for table in TABLES.values() for c in table.columns for read in (c.read, c.otherwise) if read}
    for read in (
        *declared,
        dates.moment,
        lambda line: races.heading([line]),
        date_reader([text]),
        number_reader([text], True, None),
    ):
        with suppress(ValueError):
            assert read(text) == read(f"  {text} ")
