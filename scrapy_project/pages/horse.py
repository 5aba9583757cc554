"""A horse's page, active or retired: its profile, and the rating and gear of each run."""

from collections.abc import Iterator
from datetime import date

from horse_pipeline.notation import horses, numbers, runs
from horse_pipeline.notation.text import tidy
from scrapy_project import markup
from scrapy_project.errors import LayoutError, NoInformation
from scrapy_project.kinds import SETTLING, Content, Link, PageId, PageKind, Row, Scope, Visit
from scrapy_project.markup import Element, text, value

ENGLISH_LABELS = {
    "出生地 / 馬齡": "Country of Origin / Age",
    "出生地": "Country of Origin",
    "毛色 / 性別": "Colour / Sex",
    "進口類別": "Import Type",
    "父系": "Sire",
    "母系": "Dam",
    "外祖父": "Dam's Sire",
}
PEDIGREE = {"sire": "Sire", "dam": "Dam", "dam_sire": "Dam's Sire"}
HEADERS = {"race": "Race Index|場次", "official_rating": "Rtg.|評分", "gear": "Gear|配備"}


def _runners(visit: Visit, scope: Scope) -> Iterator[Link]:
    """A declared horse's page is wanted only once: the card has all that changes."""
    for runner in visit.content.runners if visit.content else []:
        page = PageId("horse", runner["horse_id"])
        if visit.link.page.kind == "result" or page not in scope.archived:
            yield Link(page, visit.link.day, (NoInformation,))


def _is_final(link: Link, content: Content | None, read_on: date) -> bool:
    """The page is read again until it has the run that it is wanted for."""
    has_run = content is not None and any(run["date"] == link.day for run in content.runners)
    return has_run or read_on >= link.day + SETTLING


def _parse(body: bytes, asked: PageId | None) -> Content:
    """The page need not print its id, so the id asked for is taken if the page's brand and links agree with it."""
    root, notes = markup.content_of(body), list[str]()
    profile = markup.require(root, "table", "horseProfile", "profile")
    title = text(markup.require(profile, "span", "title_text", "name"))
    name, brand = horses.horse(markup.match("name", r"^.+? ?\([A-Z]?[A-Z]\d{3}\)", title)[0])
    if not brand:
        raise LayoutError("horse_id", f"{title[:120]!r} has no brand")
    known = [*markup.horse_ids(profile), *([asked.key] if asked else [])]
    shown = next((horse_id for horse_id in known if horse_id.endswith(brand)), brand)
    tables = {
        "horses": [{"horse_id": shown, "name": name} | _profile(profile, notes)],
        "runners": [run | {"horse_id": shown} for run in _form(root)],
    }
    return Content(PageId("horse", shown), tables, notes=notes)


def _profile(profile: Element, notes: list[str]) -> Row:
    rows = [row.findall("td") for row in profile.iter("tr")]
    facts = {text(row[0]): text(row[2]) for row in rows if len(row) == 3 and text(row[1]) == ":"}
    facts = {ENGLISH_LABELS.get(label, label): cell for label, cell in facts.items()}

    def fact(field: str, label: str) -> str:
        if label not in facts:
            raise LayoutError(field, f"the profile has no line labelled {label!r}")
        return facts[label]

    # Only a horse in training has an age.
    has_age = "Country of Origin / Age" in facts
    origin, _, age = fact("origin", "Country of Origin / Age" if has_age else "Country of Origin").partition("/")
    colour, _, sex = fact("sex", "Colour / Sex").rpartition("/")
    # A visitor's profile may lack the rest. Should they go from every profile, their fill rates will fall.
    return {
        "origin": markup.word("origin", horses.origin, origin, notes),
        "age": value("age", numbers.whole, age),
        "colour": markup.word("colour", horses.colour, colour, notes),
        "sex": markup.word("sex", horses.sex, sex, notes),
        "import_type": markup.word("import_type", horses.import_type, facts.get("Import Type"), notes),
    } | {field: value(field, tidy, facts.get(label)) for field, label in PEDIGREE.items()}


def _form(root: Element) -> list[Row]:
    """Runs overseas have no link, or one to another venue. A horse that has not run here may have no table."""
    if not markup.linked_race(root):
        return []
    header, *rows = markup.rows_of(markup.require(root, "table", "bigborder", "official_rating")) or [[]]
    form = []
    for cells in markup.records([header, *(row for row in rows if any(map(markup.linked_race, row)))], HEADERS):
        if not (race := markup.linked_race(cells["race"])):
            raise LayoutError("race_no", "a run has no link to its race")
        rating = value("official_rating", numbers.whole, text(cells["official_rating"]))
        gear = runs.gear(text(cells["gear"])) or None
        form.append({"date": race[0], "race_no": race[2], "official_rating": rating, "gear": gear})
    return form


HORSE = PageKind(
    "horse",
    r"HK_\w+",
    address=lambda page, site: site.url(f"horse?horseid={page.key}&Option=1"),
    parse=_parse,
    is_final=_is_final,
    follows={"result": _runners, "card": _runners},
    marker=rb"""class=["']horseProfile\b""",
    watched=("official_rating", "gear", "origin", "colour", "sex", "import_type", "sire", "dam", "dam_sire"),
    rank=4,
)
