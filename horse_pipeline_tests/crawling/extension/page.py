"""The paddock report of one race."""

from horse_pipeline.notation import numbers
from scrapy_project import markup
from scrapy_project.kinds import RACE_PAGE_KEY, Content, Link, PageId, PageKind
from scrapy_project.pages.result import race_run


def _of_result(visit, scope):
    return [Link(PageId("paddock", result.page.key), result.page.day)] if (result := race_run(visit)) else []


def _parse(body, asked):
    root = markup.content_of(body)
    day, venue, race_no = markup.linked_race(root)
    table = markup.require(root, "table", "paddock", "sweating")
    rows = markup.texts_by_horse(table, {"horse_id": "Horse", "sweating": "Sweating"}, numbers.whole)
    key = {"date": day, "race_no": race_no}
    return Content(PageId.of_race("paddock", day, venue, race_no), {"paddock": [key | row for row in rows]})


PADDOCK = PageKind(
    "paddock",
    RACE_PAGE_KEY,
    address=lambda page, site: site.url(f"paddock?racedate={page.day:%Y/%m/%d}&RaceNo={page.race_no}"),
    parse=_parse,
    follows={"result": _of_result},
)
