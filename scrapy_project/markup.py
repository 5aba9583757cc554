"""What the Club's pages have in common: a content block, tables read by their headers, and the race strip."""

import re
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from datetime import date
from functools import lru_cache
from typing import Any, TypeAlias, TypeVar

from lxml import etree

from horse_pipeline.notation import dates, horses, numbers, races
from horse_pipeline.notation.text import UnknownWord, is_blank, tidy
from scrapy_project.errors import AnotherPage, Garbled, LayoutError, NoInformation
from scrapy_project.kinds import Row

Element: TypeAlias = etree._Element
Reader = Callable[[str], Any]
T = TypeVar("T")

_CONTENT_BLOCK = re.compile(rb"<div class=[\"'][^<>]{0,80}\bcommContent\b")
_HORSE_ID = re.compile(r"horseid=(HK_\d{4}_[A-Z]{1,2}\d{3})\b", re.IGNORECASE)
_PARAMETER = re.compile(r"[?&](\w+)=([^&#]*)")
_NOTHING_YET = r"Information will be released shortly|No information\.|Race Card is not available|沒有相關資料"
_PARSER = etree.HTMLParser(encoding="utf-8", remove_comments=True, collect_ids=False)


def content_of(body: bytes) -> Element:
    """The page without its menus and footer, which are most of it and are never parsed."""
    if b"</html>" not in body[-4096:].lower():
        raise Garbled("the page is cut off")
    if not (block := _CONTENT_BLOCK.search(body)):
        raise Garbled("the page has no content block, so it is not one of the Club's")
    end = body.find(b"<footer", block.start())
    content = body[block.start() : end if end > 0 else None]
    root = etree.fromstring(content, _PARSER)
    if b"errorContainer" in content and root.xpath("//*[@id='errorContainer']"):
        raise NoInformation("the site says that it has no information")
    return root


def find(root: Element, tag: str, name: str) -> Element | None:
    """The first element with this tag and class."""
    return next((element for element in root.iter(tag) if name in element.get("class", "").split()), None)


def require(root: Element, tag: str, name: str, field: str) -> Element:
    if (element := find(root, tag, name)) is None:
        if re.search(_NOTHING_YET, text(root)):
            raise NoInformation("the site says that it has no information yet")
        raise LayoutError(field, f"the page has no {tag}.{name}")
    return element


def text(element: Element) -> str:
    return tidy(" ".join(element.itertext()) if len(element) else element.text or "")


def match(field: str, pattern: str, line: str) -> re.Match[str]:
    if not (found := re.search(pattern, line)):
        raise LayoutError(field, f"cannot read {line[:120]!r}")
    return found


@lru_cache(maxsize=2**14)
def value(field: str, read: Reader, cell: str | None) -> Any:
    """A cell's value, or None if it is blank. Most cells recur, hence the cache."""
    return None if cell is None or is_blank(cell) else required(field, read, cell)


def required(field: str, read: Callable[[str], T], cell: str) -> T:
    try:
        return read(cell)
    except ValueError as error:
        raise LayoutError(field, f"cannot read {cell[:120]!r} ({error})") from error


def word(field: str, read: Reader, cell: str | None, notes: list[str]) -> Any:
    """As `value`, for a word from a closed list. A new word is no change of layout: it is noted and left out."""
    try:
        return value(field, read, cell)
    except LayoutError as error:
        if not isinstance(error.__cause__, UnknownWord):
            raise
        notes.append(f"{field} {cell!r:.60} is not a word known here, so it is left empty")
        return None


def meeting(label: str) -> tuple[date, str]:
    """The date and venue in `Race Meeting: 27/09/2026 Sha Tin`."""
    found = match("meeting", r"(\d\d/\d\d/\d{4}),? ?(.+)", label)
    if re.match(r"S\d\b", found[2]):
        raise AnotherPage(f"the site shows an overseas meeting, {found[2]}")
    return required("date", dates.day_first, found[1]), required("venue", races.venue, found[2])


def parameters(link: str) -> dict[str, str]:
    """The site's own links spell their parameters in any case."""
    return {name.lower(): given for name, given in _PARAMETER.findall(link)}


def horse_ids(element: Element) -> list[str]:
    return [found[1].upper() for link in element.iter("a") if (found := _HORSE_ID.search(link.get("href", "")))]


def horse(cell: Element) -> Row:
    """The id comes from the link, since the printed brand is reused and can gain a prefix."""
    if not (linked := horse_ids(cell)):
        raise LayoutError("horse_id", f"{text(cell)[:120]!r} has no link to a horse")
    return {"horse_id": linked[0], "name": horses.horse(text(cell))[0]}


def linked_race(element: Element) -> tuple[date, str, int] | None:
    """The day, venue and number in the element's first link to the result of a local race."""
    addresses = (link.get("href", "") for link in element.iter("a"))
    for link in (parameters(address) for address in addresses if "localresults" in address.lower()):
        if (venue := link.get("racecourse", "").upper()) in races.VENUES:
            day = required("date", date.fromisoformat, re.sub("/|%2[fF]", "-", link.get("racedate", "")))
            return day, venue, required("race_no", numbers.whole, link.get("raceno", ""))
    return None


def last_race(root: Element, venue: str, race_no: int) -> int:
    """The last race of this venue in the strip, which also links to overseas races."""
    strip = find(root, "table", "js_racecard")
    links = [] if strip is None else [parameters(link.get("href", "")) for link in strip.iter("a")]
    listed = [link.get("raceno", "") for link in links if link.get("racecourse", "").upper() == venue]
    return max([race_no, *(int(number) for number in listed if re.fullmatch(r"\d\d?", number))])


def rows_of(table: Element) -> list[list[Element]]:
    """The cells of a table's own rows, not those of tables inside it."""
    rows = table.xpath("tr | thead/tr | tbody/tr")
    return [cells for row in rows if (cells := list(row.iterchildren("td", "th")))]


def records(
    rows: list[list[Element]], headers: Mapping[str, str], optional: Collection[str] = ()
) -> Iterator[dict[str, Element]]:
    """The cells under a header row, by field. `headers` gives each field's headers, with | between them."""
    if not rows:
        raise LayoutError(next(iter(headers)), "the table is empty")
    header, *body = rows
    labels = [re.sub(r"[\s.]", "", text(cell).lower()) for cell in header]
    columns = {}
    for field, spellings in headers.items():
        known = re.sub(r"[\s.]", "", spellings.lower()).split("|")
        found = [index for index, label in enumerate(labels) if label in known]
        if len(found) == 1:
            columns[field] = found[0]
        elif found or field not in optional:
            raise LayoutError(field, f"{len(found) or 'no'} columns are headed {spellings.split('|')[0]!r}")
    for cells in body:
        if len(cells) == len(header):
            yield {field: cells[index] for field, index in columns.items()}
        elif len(cells) > 1 or horse_ids(cells[0]):
            raise LayoutError("columns", f"a row has {len(cells)} cells under {len(header)} headers")


def values(cells: Mapping[str, Element], readers: Mapping[str, Reader]) -> Row:
    return {field: value(field, read, text(cells[field])) for field, read in readers.items() if field in cells}


def texts_by_horse(table: Element, headers: Mapping[str, str], read: Reader = tidy) -> list[Row]:
    """The rows of a table that has a horse and one text, such as a comment. Rows with no text are left out."""
    (field,) = set(headers) - {"horse_id"}
    found = ((cells, value(field, read, text(cells[field]))) for cells in records(rows_of(table), headers))
    return [{"horse_id": horse(cells["horse_id"])["horse_id"], field: said} for cells, said in found if said]


def require_filled(rows: list[Row], fields: Iterable[str]) -> None:
    """One empty cell happens. A column that is mostly empty has moved, or its markup has changed."""
    for field in fields:
        if (filled := sum(row.get(field) is not None for row in rows)) * 2 < len(rows):
            raise LayoutError(field, f"filled for only {filled} of {len(rows)} runners")
