"""A horse's page, active or retired: its profile, and the rating and gear of each run."""

import re
from datetime import date

from horse_pipeline.notation import names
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
    # A visitor's profile may lack these. Should they go from every profile, their fill rates will fall.
    cells = {field: facts.get(label) for field, label in LABELS.items()}
    cells |= {"origin": origin, "colour": colour, "sex": sex}
    row = {field: value(field, names.tidy, cell) for field, cell in cells.items()}
    return row | {"age": value("age", markup.whole, age.strip())}


def _form(root: Element) -> list[Row]:
    """Runs overseas have no link, or one to another venue. A horse that has not run here may have no table."""
    if not _local_race(root):
        return []
    rows = markup.rows_of(markup.require(root, "table", "bigborder", "official_rating"))
    runs = []
    for cells in markup.records(rows[:1] + [row for row in rows[1:] if any(map(_local_race, row))], HEADERS):
        link = _local_race(cells["race"])
        runs.append(
            {
                "date": required("date", _link_date, link.get("racedate", "")),
                "race_no": required("race_no", markup.whole, link.get("raceno", "")),
                "official_rating": value("official_rating", markup.whole, text(cells["official_rating"])),
                "gear": names.gear(text(cells["gear"])) or None,
            }
        )
    return runs


def _local_race(element: Element) -> dict[str, str]:
    """The parameters of its first link to the result of a local race."""
    addresses = (link.get("href", "") for link in element.iter("a"))
    links = (markup.parameters(address) for address in addresses if "localresults" in address.lower())
    return next((link for link in links if link.get("racecourse", "").upper() in COURSES), {})


def _link_date(parameter: str) -> date:
    return date.fromisoformat(re.sub("/|%2[fF]", "-", parameter))
