"""The Club's pages that a user has saved, under any names, in English or Chinese."""

import gzip
import zlib
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from datetime import date, datetime
from io import BytesIO
from pathlib import Path

import polars as pl

from horse_pipeline.notation.text import is_chinese
from horse_pipeline.seasons import HONG_KONG, now
from horse_pipeline.sources.archive.quality import sound_history
from horse_pipeline.sources.archive.reading import PageRows, unknown_words
from horse_pipeline.warehouse.history import History
from horse_pipeline.warehouse.merge import merge
from scrapy_project import markup
from scrapy_project.errors import Missing, PageError
from scrapy_project.kinds import LARGEST_PAGE, Content, PageId
from scrapy_project.pages import kind_shown

Origin = Path | bytes
"""A file, or the content of an upload."""
SavedPage = tuple[Origin, Content, date]
"""The file, its content, and the day on which it was saved."""


@dataclass(frozen=True)
class SavedPages:
    history: History = field(default_factory=History.of)
    problems: dict[Origin, str] = field(default_factory=dict)
    """The files that cannot be read or trusted. Nothing of them is in `history`."""
    passed_over: dict[Origin, str] = field(default_factory=dict)
    """The files that hold nothing to store."""
    notes: list[str] = field(default_factory=list)


def read_saved_pages(origins: Iterable[Origin]) -> SavedPages:
    """Each page says which it is. A page that is saved twice in one language must say the same both times."""
    found = SavedPages()
    by_language: dict[bool, dict[PageId, SavedPage]] = {True: {}, False: {}}
    for origin in origins:
        try:
            content = _parsed(_body(origin))
            saved_on = _saved_on(origin)
        except Missing as absence:
            found.passed_over[origin] = str(absence)
        except (PageError, OSError, EOFError, zlib.error) as error:
            found.problems[origin] = str(error)
        else:
            pages = by_language[_is_in_chinese(content)]
            first, earlier, _ = pages.setdefault(content.page, (origin, content, saved_on))
            if earlier.tables != content.tables:
                other = first if isinstance(first, Path) else "another file"
                found.problems[origin] = f"the same page as {other}, with other values; keep the later one"
    chinese, english = (_history(by_language[language], found) for language in (True, False))
    if by_language[True] and by_language[False]:
        return replace(found, history=merge(merge(History.of(), chinese), english))
    return replace(found, history=chinese if by_language[True] else english)


def _parsed(body: bytes) -> Content:
    """Any one page. Raises Missing if it holds nothing to store, and PageError if it cannot be read."""
    if (kind := kind_shown(body)) and not kind.is_index:
        return kind.parse(body, None)
    markup.content_of(body)
    raise Missing("it is not a result, a card, a horse, sectional times, comments or trials")


def _history(pages: dict[PageId, SavedPage], found: SavedPages) -> History:
    rows = PageRows()
    for page, (_, content, saved_on) in pages.items():
        # A card was seen by its race day at the latest, whatever has happened to its file since.
        rows.add(page, content, min(saved_on, page.day) if page.kind == "card" else saved_on)
    parsed = rows.frames()
    history, problems = sound_history(parsed, History.of())
    with_results = set(parsed["races"].filter(pl.col("page_kind") == "result")["date"])
    for page, (origin, _, _) in pages.items():
        if str(page) in problems:
            found.problems[origin] = problems[str(page)]
        elif page.kind == "sectional" and page.day not in with_results:
            found.passed_over[origin] = "sectional times are read only together with their race's results page"
    found.notes.extend(unknown_words(parsed))
    return history


def _is_in_chinese(content: Content) -> bool:
    first_rows = (rows[0] for rows in content.tables.values() if rows)
    return any(isinstance(cell, str) and is_chinese(cell) for row in first_rows for cell in row.values())


def _saved_on(origin: Origin) -> date:
    changed_at = datetime.fromtimestamp(origin.stat().st_mtime, HONG_KONG) if isinstance(origin, Path) else now()
    return min(changed_at, now()).date()


def _body(origin: Origin) -> bytes:
    with origin.open("rb") if isinstance(origin, Path) else BytesIO(origin) as file:
        is_gzipped = file.read(2) == b"\x1f\x8b"
        file.seek(0)
        body = (gzip.GzipFile(fileobj=file) if is_gzipped else file).read(LARGEST_PAGE + 1)
    if len(body) > LARGEST_PAGE:
        raise PageError(f"it is over {LARGEST_PAGE // 2**20} MB, far more than any page")
    return body
