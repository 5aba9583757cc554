from datetime import date, timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st

from horse_pipeline.errors import UserError
from horse_pipeline.warehouse.store import add_history
from horse_pipeline_tests.crawling.support import days_of, opening
from scrapy_project import settings
from scrapy_project.kinds import CLUB, SETTLING, Span
from scrapy_project.state import CrawlState, asked_day, chosen_site, owed_after, owed_before, spans_to_crawl

TODAY = date(2016, 3, 1)
DAYS = st.dates(date(2015, 1, 1), date(2016, 4, 1))
SPANS = st.lists(st.tuples(DAYS, DAYS).map(lambda ends: Span(*sorted(ends))), max_size=4)


def test_an_empty_home_gets_the_current_season_and_five_before_it(home):
    assert spans_to_crawl(home, None, None, TODAY) == [Span(date(2010, 8, 1), date.max)]


def test_a_home_with_imported_races_goes_on_from_the_last_of_them(home):
    add_history(home, opening(2), "simulated")
    assert spans_to_crawl(home, None, None, TODAY) == [Span(days_of(opening(2))[-1], date.max)]


@given(SPANS, SPANS, DAYS)
def test_a_day_stays_owed_until_it_has_been_crawled_and_has_settled(owed, spans, day):
    def has(some):
        return any(span.first <= day <= span.last for span in some)

    assert has(owed_before(owed, spans)) == (has(owed) or has(spans))
    must_stay = (has(owed) and not has(spans)) or (has(spans) and day > TODAY - SETTLING)
    assert has(owed_after(owed, spans, TODAY)) or not must_stay
    assert not has(owed_after([], spans, TODAY)) or day >= TODAY - 2 * SETTLING


def test_dates_that_cannot_be_crawled_are_refused(home):
    for text, cause in [("14/07/2024", "not a date such as"), ("1999-01-01", "begins in 2006")]:
        with pytest.raises(UserError, match=cause):
            asked_day(text)
    with pytest.raises(UserError, match="before it begins"):
        spans_to_crawl(home, TODAY, TODAY - timedelta(1), TODAY)


def test_a_home_remembers_its_site_and_simulated_races_never_meet_the_clubs(home):
    assert chosen_site(home, None) == CLUB
    CrawlState("http://127.0.0.1:8000", "simulated", TODAY).save(home)
    assert chosen_site(home, None) == "http://127.0.0.1:8000"
    with pytest.raises(UserError, match="Use another home"):
        chosen_site(home, CLUB + "/")


@pytest.mark.parametrize("site", ["localhost:8000", "file:///pages", "http://", "http://[", "http://localhost:port"])
def test_a_site_must_be_a_web_address(home, site):
    with pytest.raises(UserError, match="must be an address"):
        chosen_site(home, site)


def test_the_defaults_are_one_request_a_second_and_nothing_listening():
    assert (settings.DOWNLOAD_DELAY, settings.CONCURRENT_REQUESTS_PER_DOMAIN) == (1, 1)
    assert not (settings.TELNETCONSOLE_ENABLED or settings.REMOTE_CONTROL_ENABLED or settings.COOKIES_ENABLED)


def test_a_damaged_state_file_says_what_to_do(home):
    CrawlState("http://127.0.0.1:8000", "simulated", TODAY).save(home)
    (home.pages / "crawl.json").write_text("{", encoding="utf-8")
    with pytest.raises(UserError, match=r"is damaged\. Delete it"):
        chosen_site(home, None)
