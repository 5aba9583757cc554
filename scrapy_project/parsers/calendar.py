"""A month of the fixture calendar: each meeting's day, venue and time of day."""

from datetime import date

from scrapy_project.errors import LayoutError
from scrapy_project.pages import COURSES, Page
from scrapy_project.parsers import markup
from scrapy_project.parsers.content import Content
from scrapy_project.parsers.markup import required, text


def parse_calendar(body: bytes) -> Content:
    block = markup.require(markup.content_of(body), "div", "fixture_tab", "calendar")
    heading = " ".join(text(cell) for cell in block.xpath("table/thead//td[@colspan='7']"))
    month = required("month", markup.day_first, "1/" + markup.match("month", r"^\d\d?/\d{4}$", heading)[0])
    cells = block.xpath("table/tbody/tr/td")
    if len(cells) < 28:
        raise LayoutError("date", f"the month has only {len(cells)} days")

    def day_of_month(cell: str) -> date:
        return month.replace(day=markup.whole(cell))

    meetings = []
    for cell in cells:
        if "calendar" in cell.get("class", "").split():
            day = required("date", day_of_month, text(markup.require(cell, "span", "f_fl", "date")))
            # The first picture is the venue's; D, N or another letter stands for day, night or twilight.
            marks = [mark.strip().upper() for mark in cell.xpath("p[1]//img/@alt")] or [""]
            meetings.append({"date": day, "venue": marks[0], "is_night": "N" in marks if len(marks) > 1 else None})
        elif COURSES.keys() & set(cell.xpath(".//img/@alt")):
            raise LayoutError("date", f"the day {text(cell)[:20]!r} has a venue but is not marked as a race day")
    if meetings and not any(meeting["venue"] in COURSES for meeting in meetings):
        raise LayoutError("venue", "no meeting is at a known one")
    return Content(Page.of_month(month), races=meetings)
