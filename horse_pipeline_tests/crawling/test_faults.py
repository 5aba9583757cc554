"""How a crawl behaves when the site does not."""

import re
import subprocess
import sys
import time
from datetime import date
from functools import partial

import pytest

from horse_pipeline.crawling.crawl import crawl, fetch_racing, fetch_weather, store_archive
from horse_pipeline.errors import UserError
from horse_pipeline.warehouse.store import has_history, read_history
from horse_pipeline_tests.conftest import REPOSITORY
from horse_pipeline_tests.crawling.support import assert_same, days_of, opening, race_pages
from horse_pipeline_tests.replica.site import Reply
from scrapy_project.archive import Archive

HISTORY = opening(2)
FIRST = date(2015, 9, 1)
OPENER = race_pages(HISTORY, "result")[0]
RACING = ["races", "runners", "horses", "dividends"]
slow = partial(pytest.param, marks=pytest.mark.slow)


@pytest.fixture
def site(serve):
    return serve(HISTORY)


@pytest.mark.parametrize("fault", ["hang up", slow(404), slow("another meeting")])
def test_a_failed_request_is_never_no_meeting_and_is_all_that_the_next_crawl_asks_for(home, site, fault):
    site.fail(re.escape(OPENER.url("")), fault)
    with pytest.raises(UserError, match=f"(?s)1 of the pages could not be fetched.*{OPENER}"):
        crawl(home, FIRST, site=site.url)
    assert not has_history(home)
    fetched = set(site.requests) - {OPENER.url("")}
    site.rules.clear()
    site.requests.clear()
    fetch_racing(home, site=site.url)
    assert all(re.search("fixture|robots", address) for address in fetched & set(site.requests))
    store_archive(home)
    assert_same(read_history(home), HISTORY, RACING)


def test_a_kind_of_page_that_keeps_failing_stops_the_crawl_until_it_is_skipped(home, site):
    site.fail("sectional", 503)
    with pytest.raises(UserError, match=r"(?s)stopped after 5 failed sectional pages in a row.*HTTP 503"):
        fetch_racing(home, FIRST, site=site.url)
    assert len({address for address in site.requests if "sectional" in address}) == 5
    Archive(home).skip_list.write_text("sectional/*\n")
    fetch_racing(home, site=site.url)
    assert "no sectional times" in str(store_archive(home))
    assert_same(read_history(home), HISTORY, ["races", "dividends"])


@pytest.mark.parametrize(
    ("reply", "message"),
    [
        slow(Reply(status=401), "refused .* HTTP 401"),
        (Reply(status=403), "refused .* HTTP 403"),
        slow(Reply(status=429, headers={"Retry-After": "3600"}), "pause of 60 minutes"),
    ],
)
def test_a_refusal_stops_the_crawl_at_once(home, site, reply, message):
    site.fail("localresults", reply)
    with pytest.raises(UserError, match=message):
        fetch_racing(home, FIRST, site=site.url)
    assert [address for address in site.requests if "localresults" in address] == site.requests[-1:]


def test_it_says_who_it_is_waits_as_long_as_it_is_asked_to_and_obeys_robots_txt(home, site, capfd):
    site.robots = "User-agent: *\nDisallow: /en-us/local/information/displaysectionaltime\n"
    site.fail("localresults", Reply(status=429, headers={"Retry-After": "1"}), times=1)
    with pytest.raises(UserError, match=r"robots\.txt"):
        fetch_racing(home, FIRST, FIRST.replace(day=3), site.url)
    assert site.requests[0] == "/robots.txt" and not any("sectional" in address for address in site.requests)
    assert "HTTP 429. Trying again in 1 s." in capfd.readouterr().err
    assert [agent.split()[0] for agent in site.user_agents] == ["horse-pipeline"]


@pytest.mark.slow
def test_at_the_real_pace_it_says_how_long_it_will_take_and_shows_progress(site):
    arguments = [f"-asite={site.url}", f"-afirst={FIRST}", "-alast=2015-09-30"]
    command = [
        sys.executable,
        "-m",
        "scrapy",
        "crawl",
        "racing",
        *arguments,
        "-sDOWNLOAD_DELAY=1",
        "-sPROGRESS_EVERY_S=0",
    ]
    times = []
    site.fail("", lambda html: times.append(time.monotonic()) or html)
    with subprocess.Popen(command, cwd=REPOSITORY, stderr=subprocess.PIPE, text=True) as spider:
        lines = [spider.stderr.readline().strip() for _ in range(4)]
        spider.kill()
    assert lines[1] == f"Crawling 2 meetings from {site.url}: about 4 minutes."
    assert lines[3] == "Page 3: 2015-09-02 HV, meeting 1 of 2; about 4 minutes to go."
    assert times[3] - times[1] > 0.5


def test_a_redirect_to_another_host_is_not_followed(home, site):
    elsewhere = site.url.replace("127.0.0.1", "localhost") + "/elsewhere"
    site.fail("calmonth", Reply(status=302, headers={"Location": elsewhere}))
    with pytest.raises(UserError, match="not requested"):
        fetch_racing(home, FIRST, site=site.url)
    assert "/elsewhere" not in site.requests


@pytest.mark.slow
def test_a_page_that_was_doubted_is_fetched_again_however_old(home, site):
    site.fail(re.escape(OPENER.url("")), lambda html: re.sub(r"\n(1[123]\d)  <", r"\n\g<1>0<", html), times=1)
    fetch_racing(home, FIRST, site=site.url)
    with pytest.raises(UserError, match=f"{OPENER}  # .*carried_weight_lb"):
        store_archive(home)
    fetch_racing(home, site=site.url)
    store_archive(home)
    assert_same(read_history(home), HISTORY, RACING)


@pytest.mark.slow
def test_an_outage_at_open_meteo_does_not_hold_up_the_races_and_is_made_good(home, site, capfd):
    site.fail("/v1/", 500)
    crawl(home, FIRST, site=site.url)
    assert days_of(read_history(home)) == days_of(HISTORY) and read_history(home).weather.is_empty()
    assert "Some weather is missing" in capfd.readouterr().err
    site.rules.clear()
    assert fetch_weather(home) == (2, "")
    store_archive(home)
    assert_same(read_history(home), HISTORY)


@pytest.mark.slow
def test_a_spider_whose_command_is_killed_stops_by_itself(home, site):
    command = f"from horse_pipeline.crawling.crawl import *; crawl(Home.at(), '{FIRST}', site='{site.url}')"
    with subprocess.Popen([sys.executable, "-c", command]) as parent:

        def kill_the_command(html):
            parent.kill()
            time.sleep(0.3)
            return html

        site.fail("localresults", kill_the_command, times=1)
    with home.lock("crawl"):
        assert Archive(home).pages("result") == [OPENER]
