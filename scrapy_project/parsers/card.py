"""The card of a race that has not been run."""

import re
from datetime import date, datetime

from horse_pipeline.notation import names
from scrapy_project.errors import LayoutError
from scrapy_project.pages import Page
from scrapy_project.parsers import markup
from scrapy_project.parsers.content import Content, Row
from scrapy_project.parsers.markup import Element, match, required, text, value

HEADERS = {
    "horse_no": "Horse No.",
    "horse_id": "Horse",
    "weight": "Wt.",
    "jockey": "Jockey",
    "overweight": "Over Wt.",
    "draw": "Draw",
    "trainer": "Trainer",
    "official_rating": "Rtg.",
    "body_weight_lb": "Horse Wt. (Declaration)",
    "age": "Age",
    "sex": "Sex",
    "gear": "Gear",
    "sire": "Sire",
    "dam": "Dam",
    "import_type": "Import Cat.",
}
SEXES = {"g": "Gelding", "c": "Colt", "h": "Horse", "r": "Rig", "f": "Filly", "m": "Mare"}
RUNNER_READERS: dict[str, markup.Reader] = {
    **dict.fromkeys(("horse_no", "weight", "draw", "official_rating", "body_weight_lb"), markup.whole),
    "overweight": lambda cell: markup.whole(cell.removeprefix("+")),
    "jockey": names.rider,
    "trainer": names.tidy,
}
HORSE_READERS: dict[str, markup.Reader] = {
    **dict.fromkeys(("sire", "dam", "import_type"), names.tidy),
    "age": markup.whole,
    "sex": SEXES.get,
}
SCRATCHED = re.compile(r"(^|\( ?)(scratched|withdrawn) ?(\)|$)", re.IGNORECASE)
ALWAYS_FILLED = ("horse_no", "jockey", "trainer", "carried_weight_lb", "draw")


def parse_card(body: bytes) -> Content:
    root = markup.content_of(body)
    table = markup.require(root, "table", "starter", "runners")
    race = _header(root)
    key = {"date": race["date"], "race_no": race["race_no"]}
    runners, horses = [], []
    for cells in markup.records([row for row in markup.rows_of(table) if not any(map(_is_scratched, row))], HEADERS):
        horses.append(markup.horse(cells["horse_id"]) | markup.values(cells, HORSE_READERS))
        runners.append(key | {"horse_id": horses[-1]["horse_id"]} | _runner(cells))
    if not runners:
        raise LayoutError("runners", "the card has none")
    markup.require_filled(runners, ALWAYS_FILLED)
    return Content(
        Page.of_race("card", race["date"], race["venue"], race["race_no"]),
        races=[race],
        runners=runners,
        horses=horses,
        last_race=markup.last_race(root, race["venue"], race["race_no"]),
    )


def _header(root: Element) -> Row:
    """Four lines: the title; the date, venue and time; the track and going; the prize, rating band and class."""
    blocks = root.xpath("//div[span[starts-with(normalize-space(), 'Race ')]][br]")
    lines = [line for block in blocks[:1] for part in block.itertext() if (line := names.tidy(part))]
    header = "\n".join(lines)
    title = match("race_no", r"^Race (\d\d?)\b(?: - (.*))?", header)
    when = match("date", r"(\w+ \d\d?, \d{4}), ([^,\n]+)(?:, (.+))?", header)
    track = match("distance_m", r"(.+), (\d{3,4})M\b,? ?(.*)", header)
    terms = match("prize_hkd", r"Prize Money: ?(\$[\d,]*\d)?,? ?(?:Rating: ?([^,\n]*),?|-,)? ?(.*)", header)
    return {
        "date": required("date", _long_date, when[1]),
        "race_no": int(title[1]),
        "venue": required("venue", names.venue, when[2]),
        "post_time": value("post_time", names.post_time, when[3]),
        "race_name": title[2],
        "surface": required("surface", names.surface, track[1]),
        "course": value("course", names.course, track[1]),
        "distance_m": int(track[2]),
        "going": value("going", names.going, track[3]),
        "prize_hkd": int(value("prize_hkd", markup.amount, terms[1]) or 0) or None,
        "rating_band": value("rating_band", names.rating_band, terms[2]),
        "race_class": value("race_class", names.race_class, terms[3]),
    }


def _long_date(cell: str) -> date:
    return datetime.strptime(cell, "%B %d, %Y").date()


def _is_scratched(cell: Element) -> bool:
    """By a cell's class, or by a remark that stands alone or in brackets: a horse may be called FROM SCRATCH."""
    return "scratch" in cell.get("class", "").lower() or bool(SCRATCHED.search(text(cell)))


def _runner(cells: dict[str, Element]) -> Row:
    """The card prints the weight before the claim, and a result the weight carried."""
    runner = markup.values(cells, RUNNER_READERS)
    jockey, claim = runner["jockey"] or (None, None)
    weight, overweight = runner.pop("weight"), runner.pop("overweight")
    return runner | {
        "jockey": jockey,
        "claim_lb": (claim or 0) if jockey else None,
        "carried_weight_lb": weight - (claim or 0) + (overweight or 0) if weight else None,
        "gear": names.gear(text(cells["gear"])) or names.NO_GEAR,
    }
