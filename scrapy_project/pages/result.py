"""A race's results page: the header, the runners, the dividends and the stewards' report."""

import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import date
from functools import partial

from horse_pipeline.notation import numbers, people, pools, races, runs
from horse_pipeline.notation.runs import FINISHED, VOID
from scrapy_project import markup
from scrapy_project.errors import AnotherPage, LayoutError, NoInformation
from scrapy_project.kinds import (
    ANY_ABSENCE,
    MOST_RACES,
    RACE_PAGE_KEY,
    SETTLING,
    Content,
    Link,
    PageId,
    PageKind,
    Row,
    Scope,
    Site,
    Visit,
    is_of_earlier_season,
    is_settled,
)
from scrapy_project.markup import Element, match, required, text, value
from scrapy_project.pages.calendar import meetings_in

HEADERS = {
    "place": "Pla.|Plc.|名次",
    "horse_no": "Horse No.|馬號",
    "horse_id": "Horse|馬名",
    "jockey": "Jockey|騎師",
    "trainer": "Trainer|練馬師",
    "carried_weight_lb": "Act. Wt.|Actual Wt.|實際負磅",
    "body_weight_lb": "Declar. Horse Wt.|排位體重",
    "draw": "Dr.|Draw|檔位",
    "lengths_behind": "LBW|頭馬距離",
    "running_positions": "Running Position|沿途走位",
    "finish_time_s": "Finish Time|完成時間",
    "win_odds": "Win Odds|獨贏賠率",
}
OPTIONAL = ("running_positions", "win_odds")
"""Old pages lack the first, and void races both."""
READERS: dict[str, markup.Reader] = {
    "horse_no": numbers.whole,
    "jockey": lambda cell: people.rider(cell)[0],
    "trainer": people.person,
    "carried_weight_lb": numbers.whole,
    "body_weight_lb": lambda cell: numbers.whole(cell) or None,
    "draw": lambda cell: numbers.whole(cell) or None,
    "lengths_behind": runs.margin,
    "running_positions": runs.running_positions,
    "finish_time_s": lambda cell: runs.seconds(cell) or None,
    "win_odds": lambda cell: numbers.amount(cell) or None,
}
ALWAYS_FILLED = ("horse_no", "jockey", "trainer", "carried_weight_lb", "draw", "finish_time_s")
LABELS = {"Going": "場地狀況", "Course": "賽道", "Time": "時間"}
DIVIDEND_HEADERS = (["Pool", "Winning Combination", "Dividend (HK$)"], ["彩池", "勝出組合", "派彩 (HK$)"])
INCIDENT_HEADERS = {"horse_id": "Horse|馬名", "incident": "Incident|競賽事件"}
ABANDONED = "ABANDONED"
BANNERS = {
    ABANDONED: r"This race (is declared|has been) abandoned|此場賽事宣[佈布]取消",
    VOID: r"This race (is declared|has been) void|此場賽事宣[佈布]無效",
}


def race_run(visit: Visit) -> Content | None:
    """The page of a race that has a result, for the kinds of page that follow from one."""
    return visit.content if visit.content and not visit.content.races[0]["cancellation"] else None


def _address(page: PageId, site: Site) -> str:
    venue = "racecourse" if is_of_earlier_season(page.day, site.today) else "Racecourse"  # as the site's links have it
    return site.url(f"localresults?racedate={page.day:%Y/%m/%d}&{venue}={page.venue}&RaceNo={page.race_no}", page.day)


def _overlap(scope: Scope) -> Iterator[Link]:
    for day, venue, race_no in scope.overlap:
        if day < scope.today and not scope.covers(day):
            yield Link(PageId.of_race("result", day, venue, race_no), day, (NoInformation,))


def _first_races(visit: Visit, scope: Scope) -> Iterator[Link]:
    for day, venue in meetings_in(visit, scope):
        if day < scope.today:
            # Until results are out, the site may show the meeting before.
            absences = ANY_ABSENCE if scope.today < day + SETTLING else (NoInformation,)
            yield Link(PageId.of_race("result", day, venue, 1), day, absences)


def _next_race(visit: Visit, scope: Scope) -> Iterator[Link]:
    """Every race up to the first that is absent, since the race strip has been known to omit the last."""
    page, content = visit.link.page, visit.content
    listed = max(visit.link.last_race, content.last_race if content else 0)
    if content and not visit.link.last_race:
        # The meeting was run after all, so an earlier race that seemed absent has failed.
        for race_no in range(1, page.race_no):
            yield Link(PageId.of_race("result", page.day, page.venue, race_no), page.day, last_race=listed)
    may_go_on = page.race_no <= listed if listed else page.race_no == 1 or not visit.is_absent
    if may_go_on and page.race_no < MOST_RACES:
        following = PageId.of_race("result", page.day, page.venue, page.race_no + 1)
        yield Link(following, page.day, ANY_ABSENCE if following.race_no > listed else (), listed)


def _is_final(link: Link, content: Content | None, read_on: date) -> bool:
    """A meeting with no results may be an outage of the site, so its first race is never taken to be absent."""
    return is_settled(link, content, read_on) and (content is not None or link.page.race_no > 1)


def _parse(body: bytes, asked: PageId | None) -> Content:
    root, notes = markup.content_of(body), list[str]()
    label = markup.require(markup.require(root, "div", "raceMeeting_select", "meeting"), "span", "f_fl", "meeting")
    day, venue = markup.meeting(text(label))
    header = markup.find(root, "div", "race_tab")
    cancellation = _cancellation(root, body) or (ABANDONED if _was_never_run(root, header) else None)
    if cancellation:
        race = _cancelled_race(root, header, notes)
    elif header is None and not markup.horse_ids(root):
        raise AnotherPage("the site shows the meeting but no race")
    else:
        race = _header(markup.require(root, "div", "race_tab", "race header"), notes)
    runners, horses = _runners(root, is_cancelled=bool(cancellation))
    if any(runner["status"] == VOID for runner in runners):
        cancellation = cancellation or VOID
    dividends, named_pools = _dividends(root, notes)
    if not cancellation:
        _require_whole(race, runners, named_pools, notes)
    key = {"date": day, "race_no": race["race_no"]}
    tables = {
        "races": [key | race | {"venue": venue, "cancellation": cancellation}],
        "runners": [key | runner for runner in runners],
        "horses": horses,
        "dividends": [key | dividend for dividend in dividends],
        "incidents": [key | incident for incident in _incidents(root)],
    }
    page = PageId.of_race("result", day, venue, race["race_no"])
    return Content(page, tables, markup.last_race(root, venue, page.race_no), notes=notes)


def _cancellation(root: Element, body: bytes) -> str | None:
    """The banner is a block of its own; the stewards' report may use the same words of another race."""
    if b"This race" not in body and "此場賽事宣".encode() not in body:
        return None
    blocks = [text(block) for block in root.iter("div")]
    return next((why for why, banner in BANNERS.items() if any(re.match(banner, block) for block in blocks)), None)


def _was_never_run(root: Element, header: Element | None) -> bool:
    """Some abandoned races have no banner: only `RACE 7 (0)`, and no time anywhere."""
    if header is None or not re.match(r"(RACE|第) ?\d\d? ?場? ?\(0\)", text(header)):
        return False
    table = markup.find(root, "table", "draggable")
    if table is None:
        return not markup.horse_ids(root)
    return not re.search(r"\d[:.]\d\d\.\d\d", text(table).replace("0:00.00", ""))


def _cancelled_race(root: Element, header: Element | None, notes: list[str]) -> Row:
    """An abandoned race may have its whole header, only a title, or neither."""
    if header is None:
        strip = markup.require(root, "table", "js_racecard", "race_no")
        return {"race_no": int(match("race_no", r"racecard_rt_(\d\d?)_o\.", " ".join(strip.xpath(".//img/@src")))[1])}
    with suppress(LayoutError):
        return _header(header, notes)
    return _title(header)


def _title(header: Element) -> Row:
    title = match("race_no", races.RACE_TITLE.pattern, text(header))
    return {"race_no": int(title[1]), "season_race_no": int(title[2] or 0) or None}


def _header(block: Element, notes: list[str]) -> Row:
    rows = [[text(cell) for cell in row.iterchildren("td")] for row in block.iter("tr")]
    labelled = {row[1].rstrip(" :"): row for row in rows if len(row) > 1}
    lines = [labelled.get(label) or labelled.get(chinese) or [] for label, chinese in LABELS.items()]
    for label, cells in zip(LABELS, lines, strict=True):
        if not cells:
            raise LayoutError(label.lower(), f"the race header has no row labelled {label!r}")
    (conditions, _, *going), (name, _, *track), (prize, *_) = lines
    line = match("distance_m", r"^(.*?) ?-? ?\b(\d{3,4})(?:M\b|米)(?: -)? ?(.*)$", conditions)
    band = re.search(r"\d+ ?(- ?\d+|\+)", line[3])
    prize_hkd = value("prize_hkd", numbers.amount, prize.removeprefix("HK$").strip())
    return _title(block) | {
        "race_name": name or None,
        "race_class": markup.word("race_class", races.race_class, line[1], notes),
        "distance_m": int(line[2]),
        "rating_band": value("rating_band", races.rating_band, band and band[0]),
        "surface": required("surface", races.surface, " ".join(track)),
        "course": value("course", races.course, " ".join(track)),
        "going": markup.word("going", races.going, " ".join(going), notes),
        "prize_hkd": int(prize_hkd) if prize_hkd else None,
    }


def _runners(root: Element, is_cancelled: bool) -> tuple[list[Row], list[Row]]:
    if is_cancelled and markup.find(root, "table", "draggable") is None:
        return [], []
    runners, horses = [], []
    table = markup.require(root, "table", "draggable", "runners")
    for cells in markup.records(markup.rows_of(table), HEADERS, OPTIONAL):
        horses.append(markup.horse(cells["horse_id"]))
        runner = markup.values(cells, READERS)
        if not (placing := value("place", runs.placing, text(cells["place"]))):
            if runner["finish_time_s"] and not is_cancelled:
                raise LayoutError("place", f"{horses[-1]['name']} has a time but no place")
            # For some days after a meeting, a horse with no place may have no code either.
            placing = (VOID if is_cancelled else "DNF" if runner.get("running_positions") else "W", None)
        runner["status"], runner["place"] = placing
        if runner["place"] == 1:
            runner["lengths_behind"] = 0.0
        elif runner["place"] and not text(cells["lengths_behind"]):
            raise LayoutError("lengths_behind", f"{horses[-1]['name']} has a place but no margin")
        runners.append({"horse_id": horses[-1]["horse_id"]} | runner)
    return runners, horses


def _dividends(root: Element, notes: list[str]) -> tuple[list[Row], set[str]]:
    """The rows that pay, and every pool that is named. A pool's name spans its rows, so later ones have two cells."""
    block = markup.find(root, "div", "dividend_tab")
    if block is None or (table := block.find(".//table")) is None:
        if any(headers[1] in text(root) for headers in DIVIDEND_HEADERS):
            raise LayoutError("dividends", "the page has no table in div.dividend_tab")
        return [], set()
    rows = [[text(cell) for cell in cells] for cells in markup.rows_of(table)]
    if rows and re.search("unofficial|非正式|臨時", " ".join(rows[0]).lower()):
        raise NoInformation("the dividends are not yet official")
    header = next((index for index, row in enumerate(rows) if len(row) > 1), None)
    if header is None or rows[header] not in DIVIDEND_HEADERS:
        raise LayoutError("dividends", "the columns are not Pool, Winning Combination and Dividend (HK$)")
    paid, named, pool = {}, set(), ""
    for row in rows[header + 1 :]:
        if len(row) > 2:
            named.add(pool := markup.word("pool", pools.pool, row[0], notes) or "")
        try:
            if len(row) not in (2, 3) or not pool:
                raise LayoutError("dividends", f"cannot read the row {row}")
            if (hkd := required("dividend_hkd", pools.dividend, row[-1])) is not None:
                paid[pool, required("combination", partial(pools.combination, pool), row[-2])] = hkd
        except LayoutError:
            # Novelty pools come and go, each with a form of its own. Only the nine that can be bet here must read.
            if pool in pools.POOLS:
                raise
    return [{"pool": pool, "combination": picks, "dividend_hkd": hkd} for (pool, picks), hkd in paid.items()], named


def _incidents(root: Element) -> list[Row]:
    """Before October 2023 the report is prose about the whole race, which is not stored."""
    report = markup.find(root, "div", "race_incident_report")
    if report is None or (table := report.find(".//table")) is None or not markup.horse_ids(table):
        return []
    return markup.texts_by_horse(table, INCIDENT_HEADERS)


def _require_whole(race: Row, runners: list[Row], named_pools: set[str], notes: list[str]) -> None:
    finishers = [runner for runner in runners if runner["status"] == FINISHED]
    if not any(runner["place"] == 1 for runner in finishers):
        raise LayoutError("place", "no horse is placed first")
    if not race["going"] and not any(note.startswith("going") for note in notes):
        raise LayoutError("going", "empty")
    markup.require_filled(finishers, ALWAYS_FILLED)
    # A race without betting has neither odds nor dividends.
    if named_pools or any(runner.get("win_odds") for runner in finishers):
        markup.require_filled(finishers, ["win_odds"])
    if named_pools and "WIN" not in named_pools:
        raise LayoutError("dividends", "there is no WIN row")


RESULT = PageKind(
    "result",
    RACE_PAGE_KEY,
    address=_address,
    parse=_parse,
    is_final=_is_final,
    start=_overlap,
    follows={"calendar": _first_races, "result": _next_race},
    marker=rb"""class=["'](localResults|raceMeeting_select)\b""",
    watched=(
        *("season_race_no", "race_name", "race_class", "rating_band", "prize_hkd", "going"),
        *("body_weight_lb", "lengths_behind", "running_positions", "win_odds", "place_dividends"),
    ),
    rank=1,
)
