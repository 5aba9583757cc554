"""Sectional times: a page for each race, or for a meeting of an earlier season one page with all its races."""

import re
from collections.abc import Iterator
from contextlib import suppress

from horse_pipeline.notation import races, runs
from scrapy_project import markup
from scrapy_project.errors import LayoutError, NoInformation
from scrapy_project.kinds import (
    ANY_ABSENCE,
    MEETING_PAGE_KEY,
    Content,
    Link,
    PageId,
    PageKind,
    Row,
    Scope,
    Site,
    Visit,
    is_of_earlier_season,
)
from scrapy_project.markup import Element, text, value
from scrapy_project.pages.result import race_run

TOLERANCE_S = 0.055
"""How far the rounded sections may be from the finishing time."""
TIME_HEADERS = ("Time", "時間", "完成時間")


def _is_whole_meeting(page: PageId) -> bool:
    return "_R" not in page.key


def _address(page: PageId, site: Site) -> str:
    which = "All=True" if _is_whole_meeting(page) else f"RaceNo={page.race_no}"
    return site.url(f"displaysectionaltime?racedate={page.day:%d/%m/%Y}&{which}", page.day)


def _of_result(visit: Visit, scope: Scope) -> Iterator[Link]:
    if result := race_run(visit):
        page = PageId("sectional", result.page.key)
        if is_of_earlier_season(page.day, scope.today) and page not in scope.archived:
            page = PageId.of_meeting("sectional", page.day, page.venue)
        yield Link(page, page.day, ANY_ABSENCE, result.last_race)


def _races_left_out(visit: Visit, scope: Scope) -> Iterator[Link]:
    """One odd race makes a whole meeting's page unreadable, and must not cost the others their times."""
    page = visit.link.page
    if _is_whole_meeting(page) and not visit.is_absent:
        shown = {runner["race_no"] for runner in visit.content.runners} if visit.content else set()
        for race_no in sorted(set(range(1, visit.link.last_race + 1)) - shown):
            yield Link(PageId.of_race("sectional", page.day, page.venue, race_no), page.day, ANY_ABSENCE)


def _parse(body: bytes, asked: PageId | None) -> Content:
    root = markup.content_of(body)
    if not markup.horse_ids(root) and markup.find(root, "table", "race_table") is None:
        raise NoInformation("the site has no sectional times for it")
    label = markup.require(markup.require(root, "div", "search", "meeting"), "span", "f_fl", "meeting")
    day, venue = markup.meeting(text(label))
    markup.require(root, "table", "race_table", "sectional_times_s")
    runners, numbers = [], []
    for table in root.xpath("//table[contains(concat(' ', @class, ' '), ' race_table ')]"):
        heading = table.xpath("preceding::div[contains(concat(' ', @class, ' '), ' Race ')][1]")
        title = markup.match("race_no", races.RACE_TITLE.pattern, text(heading[0]).upper() if heading else "")
        numbers.append(int(title[1]))
        with suppress(NoInformation):
            runners += [{"date": day, "race_no": numbers[-1]} | runner for runner in _runners(table)]
    if not runners:
        raise NoInformation("the site has no sectional times for it")
    if len(numbers) > 1 or (asked and _is_whole_meeting(asked)):
        return Content(PageId.of_meeting("sectional", day, venue), {"runners": runners})
    return Content(PageId.of_race("sectional", day, venue, numbers[0]), {"runners": runners})


def _runners(table: Element) -> list[Row]:
    headers = table.xpath("thead/tr[1]/*")
    if not headers or text(headers[-1]).replace(" ", "") not in TIME_HEADERS:
        raise LayoutError("finish_time_s", "the last column is not headed 'Time'")
    if not re.search(r"\d\d\.\d\d", " ".join(table.xpath("tbody/tr/td[position() < last()]//text()"))):
        raise NoInformation
    timed, runners = 0, []
    for row in table.iterfind("tbody/tr"):
        horses, cells = markup.horse_ids(row), row.findall("td")
        if not horses or not cells or not (finish := value("finish_time_s", runs.seconds, text(cells[-1]))):
            continue
        timed += 1
        sections = [seconds for cell in cells if (seconds := _section_s(cell))]
        # The timing system now and then misses a horse, whose sections are then left out.
        if abs(sum(sections) - finish) <= TOLERANCE_S:
            times = " ".join(f"{seconds:.2f}" for seconds in sections)
            runners.append({"horse_id": horses[0], "sectional_times_s": times, "finish_time_s": finish})
    if len(runners) * 2 <= timed:
        raise LayoutError("sectional_times_s", f"they add up to the finish time for {len(runners)} of {timed} runners")
    return runners


def _section_s(cell: Element) -> float | None:
    """A section's first line has the position and margin. The second has its time, then 200 m splits in a span."""
    lines = cell.findall("p")
    return value("sectional_times_s", runs.seconds, lines[1].text) if len(lines) > 1 else None


SECTIONAL = PageKind(
    "sectional",
    rf"{MEETING_PAGE_KEY}(_R\d\d)?",
    address=_address,
    parse=_parse,
    follows={"result": _of_result, "sectional": _races_left_out},
    marker=rb"""class=["'][^<>"']{0,80}\brace_table\b""",
    watched=("sectional_times_s",),
    rank=3,
)
