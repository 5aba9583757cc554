"""Whatever is done to a page, a parser gives the right answer or a PageError."""

import json
import random
import re
from contextlib import suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from lxml import html as markup

from horse_pipeline.warehouse.history import History
from horse_pipeline_tests.crawling.support import html_of, opening, race_pages, settled
from horse_pipeline_tests.replica.site import Site
from scrapy_project.errors import Garbled, PageError
from scrapy_project.kinds import PageId
from scrapy_project.pages import parse_page
from scrapy_project.pages.calendar import page_of
from scrapy_project.pages.weather import HOURLY

HISTORY = opening(2)
RESULT, SECTIONAL, CARD, COMMENTS = (
    race_pages(HISTORY, kind)[3] for kind in ("result", "sectional", "card", "comments")
)
TRIALS = PageId("trials", str(HISTORY.trials["date"].max()))
WEATHER = PageId.of_meeting("weather", RESULT.day, RESULT.venue)
HTML_PAGES = [
    RESULT,
    SECTIONAL,
    CARD,
    COMMENTS,
    TRIALS,
    PageId("horse", HISTORY.runners["horse_id"][0]),
    page_of(RESULT.day),
]
BODIES = {
    page: html_of(Site(HISTORY, page.day if page == CARD else settled(HISTORY)), page).encode()
    for page in [*HTML_PAGES, WEATHER]
}
JUNK = [
    *(b"", b"0", b"-1", b"9" * 30, b"9" * 5000, b"1e999", b"nan", b"1/0", b"/", b"(", b"DH", b"REFUND", b"$0", b"/$0"),
    *(b"\x00", b"\xff\xfe", b"&#0;", b"&#xD800;", "²٣".encode(), b"<?x?>", b"<!--", b"<script>", b"<footer", b"null"),
    *(b"<td>", b"</td>", b"<tr>", b"</tr>", b"<table>", b"</table>", b"</div>", b"<div>" * 400, b"[" * 5000),
]
TOKEN = re.compile(rb"<[^<>]*>|\w+|.", re.DOTALL)


def mutated(body, luck):
    tokens = TOKEN.findall(body)
    for _ in range(luck.choice([1, 1, 2, 8])):
        start = luck.randrange(len(tokens))
        other = luck.randrange(len(tokens))
        new = luck.choice([[luck.choice(JUNK)], [luck.choice(JUNK)], tokens[other : other + 20], []])
        tokens[start : start + luck.choice([0, 1, 1, 1, 5, 60])] = new
    return b"".join(tokens)


def assert_survives(page, body, rounds):
    luck, answers = random.Random(str(page)), []
    for _ in range(rounds):
        with suppress(PageError):
            answers.append(parse_page(page, mutated(body, luck)))
    assert 0 < len(answers) < rounds and {answer.page for answer in answers} == {page}
    tables = {name: [row for answer in answers for row in answer.tables[name]] for name in answers[0].tables}
    assert all(History.of(**{name: rows}).tables[name].height == len(rows) for name, rows in tables.items())


@pytest.mark.parametrize("page", BODIES, ids=str)
def test_a_mangled_page_gives_rows_that_fit_the_tables_or_a_page_error(page):
    assert_survives(page, BODIES[page], rounds=150)


def test_so_does_a_mangled_real_page(pages):
    body = (pages / "excerpts/en_2026_results_2026-09-27_ST_R01.html").read_bytes()
    assert_survives(PageId("result", "2026-09-27_ST_R01"), body, rounds=150)


@given(st.sampled_from(list(BODIES)), st.floats(0, 0.999))
def test_a_page_cut_off_anywhere_is_refused(page, share):
    with pytest.raises(Garbled):
        parse_page(page, BODIES[page][: int((len(BODIES[page]) - 1) * share)])


@given(st.sampled_from(list(BODIES)), st.binary(max_size=200))
def test_bytes_that_are_no_page_are_refused(page, body):
    for wrapped in (body, b'<div class="commContent">' + body + b"</html>"):
        with pytest.raises(PageError):
            parse_page(page, wrapped)


@given(st.sampled_from([RESULT, CARD]), st.randoms())
def test_columns_may_come_in_any_order_and_new_ones_may_be_added(page, luck):
    root = markup.fromstring(BODIES[page])
    rows = root.xpath("//table[contains(@class, 'draggable')]/*/tr")
    order = luck.sample(range(len(rows[0]) + 1), len(rows[0]) + 1)
    for row in rows:
        cells = [*row, markup.fragment_fromstring("<td>7</td>")]
        row[:] = [cells[index] for index in order]
    assert parse_page(page, markup.tostring(root)) == parse_page(page, BODIES[page])


@given(st.sampled_from(HTML_PAGES), st.sampled_from(["\r\n\t", " &nbsp; ", "<!-- <td>9</td> -->"]), st.randoms())
def test_spaces_comments_and_styles_change_nothing(page, padding, luck):
    odds = random.Random(luck.random())
    styled = re.sub("<td>", lambda _: odds.choice(["<td>", f'<TD style="width: 9px">{padding}']), BODIES[page].decode())
    assert parse_page(page, styled.encode()) == parse_page(page, BODIES[page])


@settings(max_examples=150)
@given(
    st.sampled_from(["time", *HOURLY]), st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=5)
)
def test_any_value_in_a_weather_reply_is_read_as_it_is_or_refused(variable, value):
    reply = json.loads(BODIES[WEATHER])
    reply["hourly"][variable][5] = value
    try:
        reading = parse_page(WEATHER, json.dumps(reply).encode()).weather[5][HOURLY[variable]]
    except PageError:
        return
    if variable == "weather_code":
        assert value is None or 0 <= value < 100
    else:
        assert reading == pytest.approx(value) and not isinstance(value, bool)
