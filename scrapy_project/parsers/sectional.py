"""A race's sectional times."""

import re

from horse_pipeline.notation import names
from scrapy_project.errors import LayoutError, NoInformation
from scrapy_project.pages import Page
from scrapy_project.parsers import markup
from scrapy_project.parsers.content import Content
from scrapy_project.parsers.markup import Element, text, value

TOLERANCE_S = 0.055
"""How far the rounded sections may be from the finishing time."""


def parse_sectional(body: bytes) -> Content:
    root = markup.content_of(body)
    if not markup.horse_ids(root) and markup.find(root, "table", "race_table") is None:
        raise NoInformation("the site has no sectional times for it")
    label = markup.require(markup.require(root, "div", "search", "meeting"), "span", "f_fl", "meeting")
    day, venue = markup.meeting(text(label))
    table = markup.require(root, "table", "race_table", "sectional_times_s")
    race_no = int(markup.match("race_no", r"^Race (\d\d?)\b", text(markup.require(root, "div", "Race", "race_no")))[1])
    if table.find("thead/tr") is None or text(table.findall("thead/tr")[0][-1]) != "Time":
        raise LayoutError("finish_time_s", "the last column is not headed 'Time'")

    timed, runners = 0, []
    for row in table.iterfind("tbody/tr"):
        horses, cells = markup.horse_ids(row), row.findall("td")
        if not horses or not cells or not (finish := value("finish_time_s", names.seconds, text(cells[-1]))):
            continue
        timed += 1
        sections = [seconds for cell in cells if (seconds := _section_s(cell))]
        # The timing system now and then misses a horse, whose sections are then left out.
        if abs(sum(sections) - finish) <= TOLERANCE_S:
            times = " ".join(f"{seconds:.2f}" for seconds in sections)
            key = {"date": day, "race_no": race_no, "horse_id": horses[0]}
            runners.append(key | {"sectional_times_s": times, "finish_time_s": finish})
    if not re.search(r"\d\d\.\d\d", " ".join(table.xpath("tbody/tr/td[position() < last()]//text()"))):
        raise NoInformation("the site has no sectional times for it")
    if len(runners) * 2 <= timed:
        raise LayoutError("sectional_times_s", f"they add up to the finish time for {len(runners)} of {timed} runners")
    return Content(Page.of_race("sectional", day, venue, race_no), runners=runners)


def _section_s(cell: Element) -> float | None:
    """A section's first line has the position and margin. The second has its time, then 200 m splits in a span."""
    lines = cell.findall("p")
    return value("sectional_times_s", names.seconds, lines[1].text) if len(lines) > 1 else None
