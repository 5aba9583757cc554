"""A horse's page, active or retired: its profile, and the rating and gear of each run."""

import re
from datetime import date

from horse_pipeline.sources import names
from scrapy_project.errors import LayoutError
from scrapy_project.pages import COURSES, Page
from scrapy_project.parsers import markup
from scrapy_project.parsers.content import Content, Row
from scrapy_project.parsers.markup import Element, required, text, value

LABELS = {"import_type": "Import Type", "sire": "Sire", "dam": "Dam", "dam_sire": "Dam's Sire"}
HEADERS = {"race": "Race Index", "official_rating": "Rtg.", "gear": "Gear"}


def parse_horse(body: bytes, horse_id: str) -> Content:
    """The page need not print its id, so the id asked for is taken if the page's brand and links agree with it."""
    root = markup.content_of(body)
    profile = markup.require(root, "table", "horseProfile", "profile")
    title = text(markup.require(profile, "span", "title_text", "name"))
    name, brand = markup.match("name", r"^(.+?) ?\([A-Z]?([A-Z]\d{3})\)", title).groups()
    linked = next((link for link in markup.horse_ids(profile) if link.endswith(brand)), None)
    shown = linked or (horse_id if horse_id.endswith(brand) else brand)
    return Content(
        Page("horse", shown),
        horses=[{"horse_id": shown, "name": name} | _profile(profile)],
        runners=[run | {"horse_id": shown} for run in _form(root)],
    )


def _profile(profile: Element) -> Row:
    rows = [row.findall("td") for row in profile.iter("tr")]
    facts = {text(row[0]): text(row[2]) for row in rows if len(row) == 3 and text(row[1]) == ":"}

    def fact(field: str, label: str) -> str:
        if label not in facts:
            raise LayoutError(field, f"the profile has no line labelled {label!r}")
        return facts[label]

    # Only a horse in training has an age.
    has_age = "Country of Origin / Age" in facts
    origin, _, age = fact("origin", "Country of Origin / Age" if has_age else "Country of Origin").partition("/")
    colour, _, sex = fact("sex", "Colour / Sex").rpartition("/")
    cells = {"origin": origin, "colour": colour, "sex": sex} | {field: fact(field, label) for field, label in LABELS.items()}
    row = {field: value(field, names.tidy, cell) for field, cell in cells.items()}
    return row | {"age": value("age", markup.whole, age.strip())}


def _form(root: Element) -> list[Row]:
    if (table := markup.find(root, "table", "bigborder")) is None:
        if any("raceno" in link.lower() for link in root.xpath("//a/@href")):
            raise LayoutError("official_rating", "the page links to races but has no table.bigborder")
        return []
    runs = []
    for cells in markup.records(markup.rows_of(table), HEADERS):
        link = markup.parameters("".join(cells["race"].xpath(".//a/@href")[:1]))
        # Runs overseas have no link, or one to another venue.
        if link.get("racecourse", "").upper() in COURSES:
            runs.append(
                {
                    "date": required("date", _link_date, link.get("racedate", "")),
                    "race_no": required("race_no", markup.whole, link.get("raceno", "")),
                    "official_rating": value("official_rating", markup.whole, text(cells["official_rating"])),
                    "gear": names.gear(text(cells["gear"])) or None,
                }
            )
    return runs


def _link_date(parameter: str) -> date:
    return date.fromisoformat(re.sub("/|%2[fF]", "-", parameter))
