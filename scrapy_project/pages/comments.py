"""The comments on running of one race. They appear five to eight days after it."""

from collections.abc import Iterator
from datetime import date, timedelta

from horse_pipeline.notation import runs
from horse_pipeline.warehouse.tables.comments import PUBLISHED_WITHIN_DAYS
from scrapy_project import markup
from scrapy_project.errors import LayoutError, NoInformation
from scrapy_project.kinds import ANY_ABSENCE, RACE_PAGE_KEY, Content, Link, PageId, PageKind, Scope, Visit
from scrapy_project.pages.result import race_run

EARLIEST_AFTER = timedelta(days=4)
HEADERS = {"horse_id": "Horse Name|馬名", "comment": "Comment|走勢評述"}


def _of_result(visit: Visit, scope: Scope) -> Iterator[Link]:
    """Until they appear, the site shows another meeting's, or a row with no comment for each horse."""
    if (result := race_run(visit)) and scope.today >= result.page.day + EARLIEST_AFTER:
        yield Link(PageId("comments", result.page.key), result.page.day, ANY_ABSENCE)


def _is_final(link: Link, content: Content | None, read_on: date) -> bool:
    return content is not None and read_on >= link.day + timedelta(days=PUBLISHED_WITHIN_DAYS)


def _parse(body: bytes, asked: PageId | None) -> Content:
    """The page prints no date. Its link to the race's result says which race it is."""
    root = markup.content_of(body)
    if not markup.horse_ids(root) and markup.find(root, "table", "table_bd") is None:
        raise NoInformation("the site has no comments for it")
    table = markup.require(root, "table", "table_bd", "comment")
    comments = markup.texts_by_horse(table, HEADERS, runs.comment)
    if not comments:
        raise NoInformation("the site has no comments for it yet")
    if not (race := markup.linked_race(markup.require(root, "div", "corunning_tab", "race_no"))):
        raise LayoutError("race_no", "the page has no link to its race's result")
    day, venue, race_no = race
    rows = [{"date": day, "race_no": race_no} | comment for comment in comments]
    return Content(PageId.of_race("comments", day, venue, race_no), {"comments": rows})


COMMENTS = PageKind(
    "comments",
    RACE_PAGE_KEY,
    address=lambda page, site: site.url(f"corunning?date={page.day:%Y%m%d}&raceno={page.race_no}", page.day),
    parse=_parse,
    is_final=_is_final,
    follows={"result": _of_result},
    marker=rb"""class=["']corunning\b""",
    rank=6,
)
