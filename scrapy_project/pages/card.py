"""The card of a race that has not been run."""

import re
from collections.abc import Iterator

from horse_pipeline.notation import dates, horses, numbers, people, races, runs
from horse_pipeline.notation.text import tidy
from scrapy_project import markup
from scrapy_project.errors import LayoutError
from scrapy_project.kinds import (
    ANY_ABSENCE,
    MOST_RACES,
    RACE_PAGE_KEY,
    Content,
    Link,
    PageId,
    PageKind,
    Row,
    Scope,
    Visit,
)
from scrapy_project.markup import Element, match, required, text, value
from scrapy_project.pages.calendar import meetings_in

HEADERS = {
    "horse_no": "Horse No.|馬匹編號|馬號",
    "horse_id": "Horse|馬名",
    "weight": "Wt.|負磅",
    "jockey": "Jockey|騎師",
    "overweight": "Over Wt.|可能超磅",
    "draw": "Draw|檔位",
    "trainer": "Trainer|練馬師",
    "official_rating": "Rtg.|評分",
    "body_weight_lb": "Horse Wt. (Declaration)|排位體重",
    "age": "Age|馬齡",
    "sex": "Sex|性別",
    "gear": "Gear|配備",
    "sire": "Sire|父系",
    "dam": "Dam|母系",
    "import_type": "Import Cat.|進口類別",
}
RUNNER_READERS: dict[str, markup.Reader] = {
    **dict.fromkeys(("horse_no", "weight", "draw", "official_rating", "body_weight_lb"), numbers.whole),
    "overweight": lambda cell: numbers.whole(cell.removeprefix("+")),
    "jockey": people.rider,
    "trainer": people.person,
}
HORSE_READERS: dict[str, markup.Reader] = {"sire": tidy, "dam": tidy, "age": numbers.whole}
HORSE_WORDS = {"sex": horses.sex, "import_type": horses.import_type}
SCRATCHED = re.compile(r"(^|\( ?)(scratched|withdrawn|已?退出) ?(\)|$)", re.IGNORECASE)
ALWAYS_FILLED = ("horse_no", "jockey", "trainer", "carried_weight_lb", "draw")


def _first_races(visit: Visit, scope: Scope) -> Iterator[Link]:
    for day, venue in meetings_in(visit, scope):
        if day >= scope.today:
            yield Link(PageId.of_race("card", day, venue, 1), day, ANY_ABSENCE)


def _next_race(visit: Visit, scope: Scope) -> Iterator[Link]:
    page, content = visit.link.page, visit.content
    listed = max(visit.link.last_race, content.last_race if content else 0)
    # On the day, the cards of races already run may be gone.
    is_today = page.day == scope.today
    may_go_on = page.race_no <= listed if listed else is_today or not visit.is_absent
    if may_go_on and page.race_no < MOST_RACES:
        following = PageId.of_race("card", page.day, page.venue, page.race_no + 1)
        yield Link(following, page.day, ANY_ABSENCE if is_today or following.race_no > listed else (), listed)


def _parse(body: bytes, asked: PageId | None) -> Content:
    root, notes = markup.content_of(body), list[str]()
    table = markup.require(root, "table", "starter", "runners")
    race = _header(root, notes)
    key = {"date": race["date"], "race_no": race["race_no"]}
    runners, profiles = [], []
    for cells in markup.records([row for row in markup.rows_of(table) if not any(map(_is_scratched, row))], HEADERS):
        words = {field: markup.word(field, read, text(cells[field]), notes) for field, read in HORSE_WORDS.items()}
        profiles.append(markup.horse(cells["horse_id"]) | markup.values(cells, HORSE_READERS) | words)
        runners.append(key | {"horse_id": profiles[-1]["horse_id"]} | _runner(cells))
    if not runners:
        raise LayoutError("runners", "the card has none")
    markup.require_filled(runners, ALWAYS_FILLED)
    page = PageId.of_race("card", race["date"], race["venue"], race["race_no"])
    tables = {"races": [race], "runners": runners, "horses": profiles}
    return Content(page, tables, markup.last_race(root, page.venue, page.race_no), notes=notes)


def _header(root: Element, notes: list[str]) -> Row:
    """Four lines: the title; the date, venue and time; the track and going; the prize, rating band and class."""
    blocks = root.xpath(
        "//div[span[starts-with(normalize-space(), 'Race ') or starts-with(normalize-space(), '第')]][br]"
    )
    header = "\n".join(line for block in blocks[:1] for part in block.itertext() if (line := tidy(part)))
    title = match("race_no", r"^(?:Race|第) ?(\d\d?)(?: ?場|\b)(?: - (.*))?", header)
    when = match("date", r"(\w+ \d\d?, \d{4}|\d{4}年\d\d?月\d\d?日), (?:星期., )?([^,\n]+)(?:, (.+))?", header)
    track = match("distance_m", r"(.+), (\d{3,4})(?:M\b|米),? ?(.*)", header)
    terms = match(
        "prize_hkd", r"(?:Prize Money|獎金): ?(\$[\d,]*\d)?,? ?(?:(?:Rating|評分): ?([^,\n]*),?|-,)? ?(.*)", header
    )
    return {
        "date": required("date", dates.day_first, when[1]),
        "race_no": int(title[1]),
        "venue": required("venue", races.venue, when[2]),
        "post_time": value("post_time", dates.post_time, when[3]),
        "race_name": title[2],
        "surface": required("surface", races.surface, track[1]),
        "course": value("course", races.course, track[1]),
        "distance_m": int(track[2]),
        "going": markup.word("going", races.going, track[3], notes),
        "prize_hkd": int(value("prize_hkd", numbers.amount, terms[1]) or 0) or None,
        "rating_band": value("rating_band", races.rating_band, terms[2]),
        "race_class": markup.word("race_class", races.race_class, terms[3], notes),
    }


def _is_scratched(cell: Element) -> bool:
    """By a cell's class, or by a remark that stands alone or in brackets: a horse may be called FROM SCRATCH."""
    return "scratch" in cell.get("class", "").lower() or bool(SCRATCHED.search(text(cell)))


def _runner(cells: dict[str, Element]) -> Row:
    runner = markup.values(cells, RUNNER_READERS)
    jockey, claim = runner["jockey"] or (None, None)
    weight, overweight = runner.pop("weight"), runner.pop("overweight")
    return runner | {
        "jockey": jockey,
        "claim_lb": (claim or 0) if jockey else None,
        "carried_weight_lb": runs.carried_weight(weight, claim, overweight) if weight else None,
        "gear": runs.gear(text(cells["gear"])) or runs.NO_GEAR,
    }


CARD = PageKind(
    "card",
    RACE_PAGE_KEY,
    address=lambda page, site: site.url(
        f"racecard?racedate={page.day:%Y/%m/%d}&Racecourse={page.venue}&RaceNo={page.race_no}"
    ),
    parse=_parse,
    is_final=lambda link, content, read_on: False,
    follows={"calendar": _first_races, "card": _next_race},
    marker=rb"""<table[^<>]{0,200} class=["'][^<>"']{0,80}\bstarter\b""",
    watched=("post_time", "race_class", "official_rating"),
    rank=2,
)
