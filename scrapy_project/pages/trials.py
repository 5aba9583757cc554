"""A day's barrier trials at every venue, and the list of recent trial days."""

import re
from calendar import SUNDAY
from collections.abc import Iterator
from datetime import date

from horse_pipeline.notation import dates, numbers, people, races, runs
from horse_pipeline.notation.text import if_any, tidy
from scrapy_project import markup
from scrapy_project.errors import LayoutError, NoInformation
from scrapy_project.kinds import ANY_ABSENCE, DAY_PAGE_KEY, SETTLING, Content, Link, PageId, PageKind, Row, Scope, Visit
from scrapy_project.markup import Element, match, required, text

EARLIEST = date(2010, 8, 20)
LATEST = PageId("trial_days", "latest")
HEADERS = {
    "horse_id": "Horse|馬名",
    "jockey": "Jockey|騎師",
    "trainer": "Trainer|練馬師",
    "draw": "Draw|排位",
    "gear": "Gear|馬匹配備",
    "lengths_behind": "LBW|頭馬距離",
    "running_positions": "Running Position|沿途走位",
    "finish_time_s": "Time|完成時間",
    "result": "Result|結果",
    "comment": "Comment|沿途走勢評述",
}
READERS: dict[str, markup.Reader] = {
    "jockey": lambda cell: people.rider(cell)[0],
    "trainer": people.person,
    "draw": lambda cell: numbers.whole(cell) or None,
    "gear": runs.gear,
    "running_positions": runs.running_positions,
    "finish_time_s": lambda cell: runs.seconds(cell) or None,
    "result": runs.trial_result,
    "comment": tidy,
}
BATCH = r"^(?:Batch|第) ?(\d\d?) ?組? ?- ?(.+?) ?- ?(\d{3,4}) ?(?:[mM]\b|米)"


def _days(scope: Scope) -> list[date]:
    return [day for day in scope.days() if EARLIEST <= day <= scope.today]


def _list_of_days(scope: Scope) -> list[Link]:
    return [Link(LATEST, scope.today, (NoInformation,))] if _days(scope) else []


def _trial_days(visit: Visit, scope: Scope) -> Iterator[Link]:
    """The list goes back about thirteen months. Before that, every day but Sunday is tried."""
    listed = set(visit.content.listed_days) if visit.content else set()
    first_listed = min(listed, default=date.max)
    for day in _days(scope):
        if day in listed or (day < first_listed and day.weekday() != SUNDAY):
            is_due = day in listed and day + SETTLING <= scope.today
            yield Link(PageId("trials", str(day)), day, (NoInformation,) if is_due else ANY_ABSENCE)


def _parse_list(body: bytes, asked: PageId | None) -> Content:
    options = markup.content_of(body).xpath("//select[@id='selectId']/option/@value")
    if not (days := tuple(filter(None, map(if_any(dates.day_first), options)))):
        raise LayoutError("date", "the page lists no trial days")
    return Content(LATEST, listed_days=days)


def _parse(body: bytes, asked: PageId | None) -> Content:
    root = markup.content_of(body)
    if not markup.horse_ids(root) and markup.find(root, "table", "bigborder") is None:
        raise NoInformation("the site has no trials for that day")
    printed = match("date", r"(?:Barrier Trial Date|試閘日期) ?: ?(\d\d/\d\d/\d{4})", text(root))[1]
    day, rows, notes = required("date", dates.day_first, printed), list[Row](), list[str]()
    # Only Sha Tin's batches have anchors, so each table of horses is found by its class, after its heading.
    tables = [table for table in root.xpath("//table[contains(@class, 'bigborder')]") if markup.horse_ids(table)]
    if left_out := set(markup.horse_ids(root)).difference(*map(markup.horse_ids, tables)):
        raise LayoutError("horse_id", f"{min(left_out)} is in no batch's table")
    for table in tables:
        batch = {"date": day} | _batch(table, notes)
        rows += [batch | runner for runner in _runners(table)]
    if not rows:
        raise NoInformation("the site has no results for that day's trials")
    return Content(PageId("trials", str(day)), {"trials": rows}, notes=notes)


def _batch(table: Element, notes: list[str]) -> Row:
    """`Batch 1 - SHA TIN ALL WEATHER TRACK - 1200m`, then the going."""
    heading = " ".join(map(text, table.xpath("preceding-sibling::table[1]")))
    title = match("trial_no", BATCH, heading)
    going = re.search(r"(?:Going|場地狀況) ?: ?(.*?) ?(?:Time|Sectional|時間|分段|$)", heading)
    track = required("venue", races.track, title[2])
    if not track.venue:
        raise LayoutError("venue", f"cannot read {title[2]!r}")
    return {
        "venue": track.venue,
        "trial_no": int(title[1]),
        "surface": track.surface,
        "distance_m": int(title[3]),
        "going": markup.word("going", races.going, going and going[1], notes),
    }


def _runners(table: Element) -> list[Row]:
    """The horses that took part. A withdrawn one has a row too, with neither positions nor a time."""
    runners = []
    for cells in markup.records(markup.rows_of(table), HEADERS):
        if not any(re.search("[1-9]", text(cells[field])) for field in ("running_positions", "finish_time_s")):
            continue
        runner = markup.values(cells, READERS)
        has_won = (runner["running_positions"] or "").split()[-1:] == ["1"] and runner["finish_time_s"]
        # Margins in trials are free text, such as `Distanced`; the time says as much.
        margin = 0.0 if has_won else if_any(runs.margin)(text(cells["lengths_behind"]))
        runners.append({"horse_id": markup.horse(cells["horse_id"])["horse_id"], "lengths_behind": margin} | runner)
    return runners


TRIAL_DAYS = PageKind(
    LATEST.kind,
    LATEST.key,
    address=lambda page, site: site.url("btresult"),
    parse=_parse_list,
    is_final=lambda link, content, read_on: False,
    start=_list_of_days,
    is_index=True,
    rank=91,
)
TRIALS = PageKind(
    "trials",
    DAY_PAGE_KEY,
    address=lambda page, site: site.url(f"btresult?Date={page.day:%Y/%m/%d}", page.day),
    parse=_parse,
    follows={LATEST.kind: _trial_days},
    marker=rb"""id=["']divBtresult\b""",
    rank=5,
)
