"""One cell's text: numbers, dates and racing's own words."""

from contextlib import suppress
from datetime import date, time

import pytest
from horse_pipeline.sources.cells import date_reader, number_reader
from horse_pipeline.sources.columns import READERS
from hypothesis import given, settings
from hypothesis import strategies as st

from horse_pipeline.notation import names

SPELLINGS = [
    (names.tidy, "P O'Neil", " P\xa0 O’Neil\u200b", "Ｐ O'Neil"),
    (names.tidy, "Zoë", "Zoe\u0308"),
    (names.venue, "ST", "st", "Sha Tin", "SHATIN Racecourse", "沙田", "ＳＴ"),
    (names.race_class, "Class 4", "4", "4.0", "c4", "class four", "Class 4 (Restricted)"),
    (names.race_class, "Group 3", "G3", "Hong Kong Group Three"),
    (names.rating_band, "60-40", "(060 - 040)", "60–40"),
    (names.surface, "AWT", "All Weather Track", "dirt"),
    (names.course, "C+3", "c + 3", "TURF - “C+3” Course"),
    (names.course, None, "ALL WEATHER TRACK"),
    (names.going, "GOOD TO FIRM", "g/f", "Good-to-Firm"),
    (names.placing, ("FINISHED", 3), "3", "03", "3 DH", "3dh", "=3", "3rd", "3.0"),
    (names.placing, ("W", None), "scr", "Withdrawn"),
    (names.margin, 3.25, "3-1/4", "3 1/4", "3¼", "3,25"),
    (names.margin, 0.0, "+SH", "-1/2"),
    (names.seconds, 69.85, "1:09.85", "1.09.85", "69,85", "00:01:09.850", "1:09,85"),
    (names.sectional_times, "13.50 21.00", "13.5 21", "13,50 21,00", "13.5, 21.0", "13.5/21"),
    (names.running_positions, "6 4 10", "6-4-10", "6,4,10", "6.0 4.0 10.0"),
    (names.post_time, time(13, 5), "13:05", "1:05 pm", "13:05:00"),
    (names.rider, ("A B Chan", 7), "A B Chan (-7)", "A B Chan(-7)"),
    (names.gear, "B/TT1", "b / tt1"),
    (names.pool, "QUINELLA PLACE", "qpl", "Quinella-Place"),
]


@pytest.mark.parametrize(
    ("read", "text", "value"), [(read, text, value) for read, value, *texts in SPELLINGS for text in texts]
)
def test_spellings(read, text, value):
    assert read(text) == value


@pytest.mark.parametrize(
    ("read", "text"),
    [
        (names.venue, "Ascot"),
        (names.placing, "3.5"),
        (names.seconds, "1:75.00"),
        (names.post_time, "25:00"),
        (names.margin, "far"),
        (names.surface, "sand"),
        (names.course, "Z"),
    ],
)
def test_what_is_wrong_says_what_was_expected(read, text):
    with pytest.raises(ValueError, match="expected"):
        read(text)


def test_only_pools_without_an_order_are_sorted():
    assert names.combination("TRIO", "11,02,7") == "2 7 11"
    assert names.combination("TIERCE", "11-02-7") == "11 2 7"


@given(st.integers(4_000, 59_999), st.sampled_from(":."))
def test_any_time_reads_back(hundredths, mark):
    minutes, rest = divmod(hundredths, 6000)
    assert names.seconds(f"{minutes}{mark}{rest / 100:05.2f}") == hundredths / 100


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


@settings(max_examples=300)
@given(st.text() | st.text("0123456789:.,/-+ ()EDHRM½٣", max_size=12))
def test_any_text_gives_a_value_or_a_value_error(text):
    for read in (*READERS.values(), date_reader([text]), number_reader([text], True, None)):
        with suppress(ValueError):
            assert read(text) == read(f"  {text} ")
