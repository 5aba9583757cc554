"""Each parser on the replica's pages, as they are and with one thing changed."""

import re
from datetime import date, timedelta

import polars as pl
import pytest
from polars.testing import assert_frame_equal

from horse_pipeline.warehouse.schema import FINISHED, LOSING_STATUSES, WITHDRAWN_STATUSES
from horse_pipeline.warehouse.tables import TABLES
from horse_pipeline.warehouse.tables.incidents import INCIDENTS
from horse_pipeline.warehouse.tables.runners import RUNNERS
from horse_pipeline_tests.crawling.support import cancelled, changed, html_of, opening, race_pages, settled
from horse_pipeline_tests.replica.pages import CARD_NOT_AVAILABLE
from horse_pipeline_tests.replica.site import Site
from scrapy_project import kinds
from scrapy_project.errors import AnotherPage, Garbled, LayoutError, NoInformation
from scrapy_project.kinds import CLUB, PageId
from scrapy_project.pages import address_of, page_named, parse_page
from scrapy_project.pages.calendar import page_of

HISTORY = opening(2)
RESULT, SECTIONAL, CARD, COMMENTS = (
    race_pages(HISTORY, kind)[3] for kind in ("result", "sectional", "card", "comments")
)
TRIALS = PageId("trials", str(HISTORY.trials["date"].mode().min()))
RACE = (pl.col("date") == RESULT.day) & (pl.col("race_no") == 1)
FIELD = HISTORY.runners.filter(RACE).sort("place", nulls_last=True)
WINNER, SECOND, LAST = (FIELD.filter(status=FINISHED).row(index, named=True) for index in (0, 1, -1))
HORSE = PageId("horse", WINNER["horse_id"])


def parsed(page, history=HISTORY, edit=lambda html: html):
    site = Site(history, page.day if page.kind == "card" else settled(history))
    return parse_page(page, edit(html_of(site, page)).encode())


def swap(old, new):
    def edit(html):
        edited, count = re.subn(old, new, html)
        assert count, f"{old} is not on the page"
        return edited

    return edit


def run_with(page, run, edit=lambda html: html, **values):
    history = changed(HISTORY, "runners", RACE & (pl.col("horse_id") == run["horse_id"]), **values)
    return next((row for row in parsed(page, history, edit).runners if row["horse_id"] == run["horse_id"]), None)


def test_addresses_are_spelled_as_on_the_site_and_earlier_seasons_are_asked_for_directly():
    site, base = kinds.Site(CLUB, date(2024, 7, 10)), f"{CLUB}/en-us/local/information/"
    addresses = {
        "calendar/2024-07": "fixture?calyear=2024&calmonth=07",
        "result/2024-07-04_HV_R09": "localresults?racedate=2024/07/04&Racecourse=HV&RaceNo=9",
        "result/2023-07-16_ST_R01": "archive/localresults?racedate=2023/07/16&racecourse=ST&RaceNo=1",
        "sectional/2024-07-04_HV_R09": "displaysectionaltime?racedate=04/07/2024&RaceNo=9",
        "sectional/2023-07-16_ST": "archive/displaysectionaltime?racedate=16/07/2023&All=True",
        "comments/2024-07-04_HV_R09": "corunning?date=20240704&raceno=9",
        "trials/2024-07-05": "btresult?Date=2024/07/05",
        "trials/2010-08-20": "archive/btresult?Date=2010/08/20",
        "card/2024-07-14_ST_R11": "racecard?racedate=2024/07/14&Racecourse=ST&RaceNo=11",
        "horse/HK_2020_E001": "horse?horseid=HK_2020_E001&Option=1",
    }
    assert {name: address_of(page_named(name), site).removeprefix(base) for name in addresses} == addresses
    past, coming = (address_of(PageId(kind, "2024-07-04_HV"), site) for kind in ("weather", "forecast"))
    assert re.fullmatch(r"https://archive-api.open-meteo.com/v1/archive\?latitude=22.272.*&models=era5", past)
    assert coming.startswith("https://api.open-meteo.com/v1/forecast?")


def test_every_place_and_quinella_place_dividend_is_kept():
    pools = [row["pool"] for row in parsed(RESULT).dividends]
    assert (pools.count("PLACE"), pools.count("QUINELLA PLACE")) == (3, 3)


@pytest.mark.parametrize(("hkd", "printed"), [(4142.0, "4,142.00"), (2_500_001.0, "250,000.10/$1.0")])
def test_a_large_dividend_is_read_whole_and_per_ten_dollars(hkd, printed):
    history = changed(HISTORY, "dividends", RACE & (pl.col("pool") == "TIERCE"), dividend_hkd=hkd)
    assert printed in html_of(Site(history, settled(history)), RESULT)
    assert [row["dividend_hkd"] for row in parsed(RESULT, history).dividends if row["pool"] == "TIERCE"] == [hkd]


def test_multi_race_pools_are_kept_and_pools_that_pay_nothing_are_not():
    rows = "<tr><td>1ST DOUBLE</td><td>3/F</td><td>27.50</td></tr><tr><td>SIX UP</td><td>1/2</td><td>NOT WIN</td></tr>"
    dividends = parsed(RESULT, edit=swap("(?=<tr><td>\nJOCKEY)", rows)).dividends
    assert dividends[:-1] == parsed(RESULT).dividends
    assert [dividends[-1][name] for name in ("pool", "combination", "dividend_hkd")] == ["1ST DOUBLE", "3/F", 27.5]


def test_overseas_races_in_the_strip_are_not_counted_and_an_overseas_page_is_not_believed():
    assert "Racecourse=S1&RaceNo=12" in html_of(Site(HISTORY, settled(HISTORY)), RESULT)
    assert parsed(RESULT).last_race == 3
    with pytest.raises(AnotherPage, match="overseas"):
        parsed(RESULT, edit=swap("&nbsp; Sha Tin", " S1 Elsewhere"))


def test_both_winners_of_a_dead_heat_have_won():
    run = run_with(RESULT, SECOND, place=1, lengths_behind=0.0)
    assert (run["status"], run["place"], run["lengths_behind"]) == (FINISHED, 1, 0)


@pytest.mark.parametrize("status", [*LOSING_STATUSES, *WITHDRAWN_STATUSES])
def test_a_horse_with_no_place_is_kept_even_with_no_number(status):
    run = run_with(RESULT, LAST, status=status, place=None, horse_no=None, finish_time_s=None)
    assert (run["status"], run["place"], run["horse_no"]) == (status, None, None)


@pytest.mark.parametrize(("positions", "status"), [(None, "W"), ("4 9", "DNF")])
def test_a_blank_place_is_a_withdrawal_unless_the_horse_was_seen_running(positions, status):
    blanks = dict.fromkeys(RUNNERS.results) | {"status": "", "running_positions": positions}
    assert run_with(RESULT, LAST, **blanks)["status"] == status


@pytest.mark.parametrize("lengths", [0.05, 0.1, 0.2, 0.3, 0.5, 3.0, 3.25, 21.75, None])
def test_margins_are_read_as_lengths(lengths):
    assert run_with(RESULT, LAST, lengths_behind=lengths)["lengths_behind"] == lengths


def test_a_winner_promoted_by_the_stewards_is_no_lengths_behind():
    run = run_with(RESULT, WINNER, swap("---(?=  </td><td>\n<div><div>\\d)", "-SH"))
    assert run["lengths_behind"] == 0


@pytest.mark.parametrize(
    ("line", "race_class", "band"),
    [
        ("Class 4 (Bonus Prize Money) - 1200M - (60-40)", "Class 4", "60-40"),
        ("Class 3 - 1200M - (80-60) (Special Condition)", "Class 3", "80-60"),
        ("Hong Kong Group Three - 1200M - (95+)", "Group 3", "95+"),
        ("Griffin Race - 1200M", "Griffin", None),
        ("4 Year Olds - 1200M ", "4 Year Olds", None),
    ],
)
def test_class_lines(line, race_class, band):
    race = parsed(RESULT, edit=swap(r"Class \d - \d+M - \(.*?\)", line)).races[0]
    assert (race["race_class"], race["distance_m"], race["rating_band"]) == (race_class, 1200, band)


def test_abandoned_and_void_races_have_no_result():
    abandoned, void = (parsed(RESULT, cancelled(HISTORY, RACE, why)) for why in ("ABANDONED", "VOID"))
    assert (abandoned.races[0]["cancellation"], abandoned.runners, abandoned.dividends) == ("ABANDONED", [], [])
    assert void.races[0]["cancellation"] == "VOID" and len(void.runners) == FIELD.height
    assert not any(run["place"] for run in void.runners) and not void.dividends


def test_the_older_form_of_an_abandoned_race_lists_its_runners_with_no_place():
    def older(html):
        return swap("\nVOID ", "")(swap("is declared void", "has been abandoned or not offered")(html))

    result = parsed(RESULT, cancelled(HISTORY, RACE, "VOID"), older)
    assert result.races[0]["cancellation"] == "ABANDONED" and "VOID" in {run["status"] for run in result.runners}


def test_the_stewards_may_speak_of_a_void_race_without_voiding_this_one():
    assert parsed(RESULT, edit=swap("No report", "This race is declared void")).races == parsed(RESULT).races


@pytest.mark.parametrize("lists_runners", [True, False])
def test_a_race_numbered_0_with_no_banner_places_or_times_was_abandoned(lists_runners):
    def bare(html):
        html = swap("<div>This race.*?</div>|(?<=\n)VOID", "")(swap(r"RACE 1 \(\d+\)", "RACE 1 (0)")(html))
        return html if lists_runners else swap("(?s)<tbody><tr><td>\n  </td>.*(?=<footer)", "</table></div>")(html)

    result = parsed(RESULT, cancelled(HISTORY, RACE, "VOID"), bare)
    assert result.races[0]["cancellation"] == "ABANDONED" and bool(result.runners) == lists_runners
    assert not any(run["status"] == FINISHED for run in result.runners)
    assert parsed(RESULT, edit=swap(r"RACE 1 \(\d+\)", "RACE 1 (0)")).races[0]["cancellation"] is None


def test_a_word_that_is_not_known_is_left_out_and_noted():
    result = parsed(RESULT, edit=swap(r"(?<=Going :  </td><td>\n)[A-Z ]+", "SPONGY"))
    assert result.races[0]["going"] is None and result.runners == parsed(RESULT).runners
    assert result.notes == ["going 'SPONGY' is not a word known here, so it is left empty"]


def test_the_stewards_report_gives_a_row_for_each_runner_unless_it_is_prose():
    assert INCIDENTS.conform(parsed(RESULT).incidents).equals(HISTORY.incidents.filter(RACE))
    assert parsed(RESULT, HISTORY.replace(incidents=HISTORY.incidents.clear())).incidents == []


def test_trials_are_read_at_every_venue_without_the_horses_withdrawn():
    history = opening(12)
    day = history.trials.group_by("date").agg(pl.col("venue").n_unique()).filter(venue=3)["date"].min()
    rows = parsed(PageId("trials", str(day)), history).trials
    assert_frame_equal(TABLES["trials"].conform(rows), history.trials.filter(date=day))


def test_comments_that_are_not_out_are_told_from_those_that_are():
    assert {row["comment"] for row in parsed(COMMENTS).comments} == set(HISTORY.comments.filter(RACE)["comment"])
    with pytest.raises(AnotherPage, match="shows comments/2015-09-02"):
        parse_page(COMMENTS, html_of(Site(HISTORY, COMMENTS.day + timedelta(days=5)), COMMENTS).encode())
    none = "\nNo Comments on Running information for this horse.  </td></tr>"
    with pytest.raises(NoInformation):
        parsed(COMMENTS, edit=swap(r"\n[^<>]*[.)]  </td></tr>", none))


def test_one_page_gives_the_sectional_times_of_a_whole_meeting():
    whole = parsed(PageId.of_meeting("sectional", SECTIONAL.day, SECTIONAL.venue)).runners
    assert whole == [run for page in race_pages(HISTORY, "sectional")[3:] for run in parsed(page).runners]


def test_a_race_without_betting_has_neither_odds_nor_dividends():
    history = changed(HISTORY, "runners", RACE, win_odds=None).replace(dividends=HISTORY.dividends.clear())
    result = parsed(RESULT, history)
    assert not result.dividends and {run["win_odds"] for run in result.runners} == {None}


@pytest.mark.parametrize(
    ("page", "old", "new", "field"),
    [
        (RESULT, "Act. Wt.", "Carried", "carried_weight_lb"),
        (RESULT, "horseid=", "animal=", "horse_id"),
        (RESULT, "draggable", "sortable", "runners"),
        (RESULT, "Going :", "Ground :", "going"),
        (RESULT, r"\n1:(\d\d)\.", r"\n1m\1.", "finish_time_s"),
        (RESULT, r"\n\d:\d\d\.\d\d", "", "finish_time_s"),
        (RESULT, "dividend_tab", "payouts", "dividends"),
        (RESULT, r"Dividend \(HK\$\)", "Dividend (per $1)", "dividends"),
        (RESULT, "\nWIN ", "\nWINNER ", "dividends"),
        (RESULT, "<td>\nLBW  </td>", "<td>LBW</td><td>New</td>", "columns"),
        (SECTIONAL, "\nTime ", "\nSpeed ", "finish_time_s"),
        (SECTIONAL, r"<p>2(\d\.\d\d)", r"<p>3\1", "sectional_times_s"),
        (RESULT, "\nIncident ", "\nRemarks ", "incident"),
        (COMMENTS, "\nComment ", "\nStory ", "comment"),
        (COMMENTS, "localresults", "results", "race_no"),
        (TRIALS, "Barrier Trial Date", "Day", "date"),
        (TRIALS, "Batch&nbsp;1", "Heat 1", "trial_no"),
        (TRIALS, "\nLBW ", "\nMargin ", "lengths_behind"),
        (TRIALS, '(?s)^(.*?)class="bigborder"', r"\1", "horse_id"),
        (CARD, "\nWt. ", "\nWeight ", "weight"),
        (CARD, "Prize Money", "Purse", "prize_hkd"),
        (HORSE, "Colour / Sex", "Coat", "sex"),
        (HORSE, "bigborder", "form", "official_rating"),
        (page_of(RESULT.day), 'class="calendar"', 'class="raceday"', "date"),
        (PageId.of_meeting("weather", RESULT.day, "ST"), "km/h", "m/s", "wind_speed_kmh"),
    ],
    ids=str,
)
def test_a_changed_layout_names_the_field(page, old, new, field):
    with pytest.raises(LayoutError, match=f"^{field}:"):
        parsed(page, edit=swap(old, new))


@pytest.mark.parametrize("page", [RESULT, SECTIONAL, CARD, COMMENTS], ids=str)
def test_a_page_is_believed_only_if_its_date_venue_and_number_are_those_asked(page):
    html = html_of(Site(HISTORY, page.day if page.kind == "card" else settled(HISTORY)), page).encode()
    assert parse_page(page, html).page == page
    for key in [(date(2015, 1, 1), "ST", 1), (page.day, "HV", 1), (page.day, "ST", 2)]:
        with pytest.raises(AnotherPage):
            parse_page(PageId.of_race(page.kind, *key), html)


def test_what_is_not_a_result_is_told_apart():
    with pytest.raises(NoInformation):
        parsed(PageId.of_race("result", RESULT.day, "ST", 4))
    with pytest.raises(NoInformation, match="official"):
        parsed(RESULT, edit=swap(">Dividend<", ">Unofficial Dividends<"))
    with pytest.raises(AnotherPage, match="no race"):
        parsed(RESULT, edit=swap('(?s)<div class="race_tab">.*(?=<footer)', ""))
    with pytest.raises(AnotherPage, match="results page"):
        parse_page(CARD, html_of(Site(HISTORY, settled(HISTORY)), RESULT).encode())
    with pytest.raises(NoInformation):
        parse_page(CARD, CARD_NOT_AVAILABLE.encode())
    with pytest.raises(Garbled):
        parse_page(RESULT, b"<html><body>Please sign in to the hotel's network.</body></html>")


def test_sections_that_do_not_add_up_to_the_finish_time_are_left_out():
    assert run_with(SECTIONAL, LAST)["sectional_times_s"] == LAST["sectional_times_s"]
    assert run_with(SECTIONAL, LAST, finish_time_s=LAST["finish_time_s"] + 0.2) is None


@pytest.mark.parametrize(("overweight", "carried"), [("", 118), ("2", 120), ("+2", 120)])
def test_a_card_gives_the_weight_less_the_claim_plus_any_overweight(overweight, carried):
    edit = swap(r"(\n125  </td><td>\n[^<]*\(-7\)  </td><td>\n)", rf"\g<1>{overweight}")
    run = run_with(CARD, LAST, edit, carried_weight_lb=118, claim_lb=7)
    assert (run["carried_weight_lb"], run["claim_lb"], run["jockey"]) == (carried, 7, LAST["jockey"])


def test_a_scratched_horse_leaves_the_card_but_one_named_scratch_does_not():
    link = f'({LAST["horse_id"]}">)[^<]*</a>'
    assert run_with(CARD, LAST, swap(link, r"\1A HORSE</a> (Scratched)")) is None
    assert run_with(CARD, LAST, swap(link, r"\1SCRATCHED RECORD</a>")) is not None


def test_a_horse_that_has_never_run_has_a_profile_and_no_form():
    horse = parse_page(HORSE, html_of(Site(HISTORY, date(2015, 9, 1)), HORSE).encode())
    assert horse.horses[0]["name"] and horse.runners == []


def test_runs_overseas_are_left_out_of_the_form():
    abroad = '<tr><td><a href="/localresults?racedate=2015/01/01&Racecourse=S1&RaceNo=1"></a></td><td>1</td></tr>'
    assert parsed(HORSE, edit=swap("(?=<tr><td colspan=5>)", abroad)) == parsed(HORSE)


def test_weather_for_another_day_or_not_yet_out_is_not_believed():
    page = PageId.of_meeting("weather", RESULT.day, "ST")
    with pytest.raises(AnotherPage):
        parsed(page, edit=swap("28800", "0"))
    with pytest.raises(NoInformation):
        parse_page(page, html_of(Site(HISTORY, page.day), page).encode())
