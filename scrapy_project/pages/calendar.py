"""A month of the fixture calendar: each meeting's day, venue and time of day."""

from collections.abc import Iterator
from datetime import date, timedelta

from horse_pipeline.notation import dates, numbers
from horse_pipeline.notation.races import VENUES
from horse_pipeline.seasons import FIRST_MONTH
from scrapy_project import markup
from scrapy_project.errors import LayoutError
from scrapy_project.kinds import ANY_ABSENCE, SETTLING, Content, Link, PageId, PageKind, Scope, Visit
from scrapy_project.markup import required, text


def page_of(day: date) -> PageId:
    return PageId("calendar", f"{day:%Y-%m}")


def meetings_in(visit: Visit, scope: Scope) -> list[tuple[date, str]]:
    """The day and venue of each of the month's meetings that the crawl covers. Other venues are overseas."""
    meetings = visit.content.races if visit.content else []
    return [(row["date"], row["venue"]) for row in meetings if scope.covers(row["date"]) and row["venue"] in VENUES]


def _months(scope: Scope) -> Iterator[Link]:
    for month in sorted({day.replace(day=1) for day in scope.days()}, reverse=True):
        # Asked for a month with no racing, the site shows another one.
        may_be_empty = month.month == FIRST_MONTH or month > scope.today
        yield Link(page_of(month), month, ANY_ABSENCE if may_be_empty else ())


def _parse(body: bytes, asked: PageId | None) -> Content:
    block = markup.require(markup.content_of(body), "div", "fixture_tab", "calendar")
    heading = " ".join(text(cell) for cell in block.xpath("table/thead//td[@colspan='7']"))
    month = required("month", dates.day_first, "1/" + markup.match("month", r"^\d\d?/\d{4}$", heading)[0])
    cells = block.xpath("table/tbody/tr/td")
    if len(cells) < 28:
        raise LayoutError("date", f"the month has only {len(cells)} days")

    def day_of_month(cell: str) -> date:
        return month.replace(day=numbers.whole(cell))

    meetings = []
    for cell in cells:
        if "calendar" in cell.get("class", "").split():
            day = required("date", day_of_month, text(markup.require(cell, "span", "f_fl", "date")))
            # The first picture is the venue's; D, N or another letter stands for day, night or twilight.
            marks = [mark.strip().upper() for mark in cell.xpath("p[1]//img/@alt")] or [""]
            meetings.append({"date": day, "venue": marks[0], "is_night": "N" in marks if len(marks) > 1 else None})
        elif VENUES.keys() & set(cell.xpath(".//img/@alt")):
            raise LayoutError("date", f"the day {text(cell)[:20]!r} has a venue but is not marked as a race day")
    if meetings and not any(meeting["venue"] in VENUES for meeting in meetings):
        raise LayoutError("venue", "no meeting is at a known one")
    return Content(page_of(month), {"races": meetings})


CALENDAR = PageKind(
    "calendar",
    r"\d{4}-\d\d",
    address=lambda page, site: site.url(f"fixture?calyear={page.key[:4]}&calmonth={page.key[5:]}"),
    parse=_parse,
    is_final=lambda link, content, read_on: read_on >= link.day + timedelta(days=31) + SETTLING,
    start=_months,
    marker=rb'class="fixture_tab',
    is_index=True,
    rank=90,
)
