"""A race's results page: the header, the runners and the dividends."""

import re
from functools import partial

from horse_pipeline.notation import names
from horse_pipeline.warehouse.schema import FINISHED, POOLS, VOID
from scrapy_project.errors import AnotherPage, LayoutError, NoInformation
from scrapy_project.pages import Page
from scrapy_project.parsers import markup
from scrapy_project.parsers.content import Content, Row
from scrapy_project.parsers.markup import Element, match, required, text, value

HEADERS = {
    "place": "Pla.|Plc.",
    "horse_no": "Horse No.",
    "horse_id": "Horse",
    "jockey": "Jockey",
    "trainer": "Trainer",
    "carried_weight_lb": "Act. Wt.|Actual Wt.",
    "body_weight_lb": "Declar. Horse Wt.",
    "draw": "Dr.|Draw",
    "lengths_behind": "LBW",
    "running_positions": "Running Position",
    "finish_time_s": "Finish Time",
    "win_odds": "Win Odds",
}
OPTIONAL = ("running_positions", "win_odds")
"""Old pages lack the first, and void races both."""
READERS: dict[str, markup.Reader] = {
    "horse_no": markup.whole,
    "jockey": lambda cell: names.rider(cell)[0],
    "trainer": names.tidy,
    "carried_weight_lb": markup.whole,
    "body_weight_lb": lambda cell: markup.whole(cell) or None,
    "draw": lambda cell: markup.whole(cell) or None,
    "lengths_behind": names.margin,
    "running_positions": names.running_positions,
    "finish_time_s": lambda cell: names.seconds(cell) or None,
    "win_odds": lambda cell: markup.amount(cell) or None,
}
ALWAYS_FILLED = ("horse_no", "jockey", "trainer", "carried_weight_lb", "draw", "finish_time_s")
BANNER = r"This race (?:is declared|has been) (abandoned|void)"
UNPAID = ("REFUND", "NOT WIN", "DETAIL", "DETAILS")


def parse_result(body: bytes) -> Content:
    root = markup.content_of(body)
    label = markup.require(markup.require(root, "div", "raceMeeting_select", "meeting"), "span", "f_fl", "meeting")
    day, venue = markup.meeting(text(label))
    cancellation = _cancellation(root, body)
    if cancellation and markup.find(root, "div", "race_tab") is None:
        race = {"race_no": _race_on_show(root)}  # an abandoned race may have neither a header nor runners
    elif markup.find(root, "div", "race_tab") is None and not markup.horse_ids(root):
        raise AnotherPage("the site shows the meeting but no race")
    else:
        race = _header(markup.require(root, "div", "race_tab", "race header"))
    key = {"date": day, "race_no": race["race_no"]}
    runners, horses = _runners(root, is_cancelled=bool(cancellation))
    if any(runner["status"] == VOID for runner in runners):
        cancellation = cancellation or VOID
    dividends, pools = _dividends(root)
    if not cancellation:
        _require_whole(race, runners, pools)
    return Content(
        Page.of_race("result", day, venue, race["race_no"]),
        races=[key | race | {"venue": venue, "cancellation": cancellation}],
        runners=[key | runner for runner in runners],
        horses=horses,
        dividends=[key | dividend for dividend in dividends],
        last_race=markup.last_race(root, venue, race["race_no"]),
    )


def _cancellation(root: Element, body: bytes) -> str | None:
    """The banner is a block of its own; the stewards' report may use the same words of another race."""
    if b"This race" not in body:
        return None
    banners = (re.match(BANNER, text(block)) for block in root.iter("div"))
    return next((found[1].upper() for found in banners if found), None)


def _race_on_show(root: Element) -> int:
    strip = markup.require(root, "table", "js_racecard", "race_no")
    return int(match("race_no", r"racecard_rt_(\d\d?)_o\.", " ".join(strip.xpath(".//img/@src")))[1])


def _header(block: Element) -> Row:
    rows = [[text(cell) for cell in row.iterchildren("td")] for row in block.iter("tr")]
    title = match("race_no", r"^RACE (\d\d?)\b(?: \((\d{1,5})\))?", " ".join(rows[0]) if rows else "")
    labelled = {row[1].rstrip(" :"): row for row in rows if len(row) > 1}
    for label in ("Going", "Course", "Time"):
        if label not in labelled:
            raise LayoutError(label.lower(), f"the race header has no row labelled {label!r}")
    (conditions, _, *going), (name, _, *track), (prize, *_) = labelled["Going"], labelled["Course"], labelled["Time"]
    line = match("distance_m", r"^(.*?) ?-? ?\b(\d{3,4})M\b(?: -)? ?(.*)$", conditions)
    band = re.search(r"\d+ ?(- ?\d+|\+)", line[3])
    prize_hkd = value("prize_hkd", markup.amount, prize.removeprefix("HK$").strip())
    return {
        "race_no": int(title[1]),
        "season_race_no": int(title[2] or 0) or None,
        "race_name": name or None,
        "race_class": value("race_class", names.race_class, line[1]),
        "distance_m": int(line[2]),
        "rating_band": value("rating_band", names.rating_band, band and band[0]),
        "surface": required("surface", names.surface, " ".join(track)),
        "course": value("course", names.course, " ".join(track)),
        "going": value("going", names.going, " ".join(going)),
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
        if not (placing := value("place", names.placing, text(cells["place"]))):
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


def _dividends(root: Element) -> tuple[list[Row], set[str]]:
    """The rows that pay, and every pool that is named. A pool's name spans its rows, so later ones have two cells."""
    block = markup.find(root, "div", "dividend_tab")
    if block is None or (table := block.find(".//table")) is None:
        if "Winning Combination" in text(root):
            raise LayoutError("dividends", "the page has no table in div.dividend_tab")
        return [], set()
    rows = [[text(cell) for cell in cells] for cells in markup.rows_of(table)]
    if rows and "unofficial" in " ".join(rows[0]).lower():
        raise NoInformation("the dividends are not yet official")
    header = next((index for index, row in enumerate(rows) if len(row) > 1), None)
    if header is None or rows[header] != ["Pool", "Winning Combination", "Dividend (HK$)"]:
        raise LayoutError("dividends", "the columns are not Pool, Winning Combination and Dividend (HK$)")
    paid, pools, pool = {}, set(), ""
    for row in rows[header + 1 :]:
        if len(row) > 2:
            pools.add(pool := value("pool", names.pool, row[0]) or "")
        try:
            if len(row) not in (2, 3) or not pool:
                raise LayoutError("dividends", f"cannot read the row {row}")
            if row[-1].upper() not in UNPAID:
                combination = required("combination", partial(_combination, pool), row[-2])
                paid[pool, combination] = required("dividend_hkd", _dividend, row[-1])
        except LayoutError:
            # Novelty pools come and go, each with a form of its own. Only the nine that can be bet here must read.
            if pool in POOLS:
                raise
    return [{"pool": pool, "combination": picks, "dividend_hkd": hkd} for (pool, picks), hkd in paid.items()], pools


def _combination(pool: str, cell: str) -> str:
    return names.combination(pool, re.sub(" ?, ?", " ", cell))


def _dividend(cell: str) -> float:
    """A very large one is quoted for HK$1 and not HK$10: `226,778.10/$1.0`."""
    paid, _, unit = cell.partition("/")
    if not (stake := markup.amount(unit.strip()) if unit else 10):
        raise ValueError("expected a stake above nothing")
    return round(markup.amount(paid.strip()) * 10 / stake, 2)


def _require_whole(race: Row, runners: list[Row], pools: set[str]) -> None:
    finishers = [runner for runner in runners if runner["status"] == FINISHED]
    if not any(runner["place"] == 1 for runner in finishers):
        raise LayoutError("place", "no horse is placed first")
    if not race["going"]:
        raise LayoutError("going", "empty")
    markup.require_filled(finishers, ALWAYS_FILLED)
    # A race without betting has neither odds nor dividends.
    if pools or any(runner.get("win_odds") for runner in finishers):
        markup.require_filled(finishers, ["win_odds"])
    if pools and "WIN" not in pools:
        raise LayoutError("dividends", "there is no WIN row")
