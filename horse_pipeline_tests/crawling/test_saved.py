"""Pages that a user has saved."""

import gzip
import re

import polars as pl
import pytest
from polars.testing import assert_frame_equal

from horse_pipeline.sources.archive.saved import read_saved_pages
from horse_pipeline.sources.simulator import as_card
from horse_pipeline_tests.crawling.support import assert_same, changed, html_of, opening, race_pages, settled
from horse_pipeline_tests.replica.pages import NO_INFORMATION
from horse_pipeline_tests.replica.site import Site
from scrapy_project.kinds import LARGEST_PAGE, PageId

HISTORY = opening(2)
CARD = race_pages(HISTORY, "card")[3]
CARD_HTML = html_of(Site(HISTORY, CARD.day), CARD)
CHINESE = {
    **{"Horse No.": "馬匹編號", "Horse Wt. (Declaration)": "排位體重", "Over Wt.": "可能超磅", "Wt.": "負磅"},
    **{"Horse": "馬名", "Jockey": "騎師", "Draw": "檔位", "Trainer": "練馬師", "Rtg.": "評分", "Age": "馬齡"},
    **{"Sex": "性別", "Gear": "配備", "Sire": "父系", "Dam": "母系", "Import Cat.": "進口類別", "g": "閹"},
}


@pytest.fixture
def folder(tmp_path):
    site = Site(HISTORY, settled(HISTORY))
    pages = [page for kind in ("result", "sectional", "comments") for page in race_pages(HISTORY, kind)]
    pages += [PageId("horse", horse_id) for horse_id in HISTORY.horses["horse_id"]]
    pages += [PageId("trials", str(day)) for day in HISTORY.trials["date"].unique()]
    for number, page in enumerate(pages):
        (tmp_path / f"{number}.html").write_text(html_of(site, page), encoding="utf-8")
    return tmp_path


def test_pages_of_every_kind_are_read_whatever_their_names(folder):
    (folder / "again.aspx").write_bytes((folder / "0.html").read_bytes())
    (folder / "nothing.html").write_text(NO_INFORMATION, encoding="utf-8")
    saved = read_saved_pages(sorted(folder.iterdir()))
    assert not saved.problems and list(saved.passed_over) == [folder / "nothing.html"]
    tables = ["races", "runners", "horses", "dividends", "incidents", "comments", "trials"]
    assert_same(saved.history, changed(HISTORY, "races", True, is_night=None), tables)


def test_every_bad_page_is_named_and_the_rest_are_read(folder):
    html = (folder / "0.html").read_text(encoding="utf-8")
    bad = {
        "cut off": html[:3000],
        "the same page as": html.replace("No report", "Bled"),
        "over 8 MB": html + " " * LARGEST_PAGE,
    }
    for cause, text in bad.items():
        (folder / f"{cause}.html").write_text(text, encoding="utf-8")
    saved = read_saved_pages(sorted(folder.iterdir()))
    assert {path.stem for path, why in saved.problems.items() if path.stem in why} == set(bad)
    assert saved.history.races.height == HISTORY.races.height


def in_chinese(html):
    html = re.sub(r"(?<=<td>\n)[^<>]+(?=  </td>)", lambda cell: CHINESE.get(cell[0], cell[0]), html)
    html = html.replace("Race 1 -", "第 1 場 -").replace("Prize Money", "獎金").replace("Rating", "評分")
    html = re.sub(r"\w+, September 0(\d), 2015, Sha Tin", r"2015年9月\1日, 星期日, 沙田", html)
    return re.sub(r'Turf, ("[\w+]+") Course, (\d+)M', r"草地, \1 賽道, \2米", html)


@pytest.mark.parametrize("html", [CARD_HTML, in_chinese(CARD_HTML)], ids=["English", "Chinese"])
def test_a_card_is_a_race_with_no_result_whose_ages_are_known_on_its_day(html):
    history, race = (
        read_saved_pages([gzip.compress(html.encode())]).history,
        (pl.col("date") == CARD.day) & (pl.col("race_no") == 1),
    )
    card = as_card(HISTORY, CARD.day)
    assert_frame_equal(history.runners, card.runners.filter(race))
    unseen = ["season_race_no", "is_night"]
    assert_frame_equal(history.races.drop(unseen), card.races.filter(race).drop(unseen))
    assert set(history.horses.drop_nulls("age")["age_seen_on"]) == {CARD.day}
