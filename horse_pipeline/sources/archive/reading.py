"""Pages as rows. An archived page is parsed once, and again only when it or a parser changes."""

from collections.abc import Collection
from dataclasses import dataclass, field
from datetime import date
from pathlib import Path

import polars as pl

from horse_pipeline import cache
from horse_pipeline.home import Home
from horse_pipeline.progress import say
from horse_pipeline.versions import code_version, fingerprint
from horse_pipeline.warehouse.tables import TABLES
from scrapy_project.archive import Archive
from scrapy_project.errors import Missing, PageError
from scrapy_project.kinds import Content, PageId, Row
from scrapy_project.pages import KINDS, parse_page

BATCH = 2000
PAGES = "pages"
SOURCE = {"page": pl.String, "page_kind": pl.String, "read_on": pl.Date}
SCHEMAS: dict[str, dict] = {name: {**table.schema, **SOURCE} for name, table in TABLES.items()}
SCHEMAS[PAGES] = {
    **SOURCE,
    "stamp": pl.String,
    "is_absent": pl.Boolean,
    "problem": pl.String,
    "notes": pl.List(pl.String),
}
PAGE_RANK = pl.col("page_kind").replace_strict({name: kind.rank for name, kind in KINDS.items()}, return_dtype=pl.Int32)

Parsed = dict[str, pl.DataFrame]
"""Each table's rows with the page that they came from, and under PAGES one row for each page."""


@dataclass
class PageRows:
    """Collects pages' rows, to be made into frames."""

    rows: dict[str, list[Row]] = field(default_factory=lambda: {name: [] for name in SCHEMAS})

    def add(self, page: PageId, outcome: Content | PageError, read_on: date | None, stamp: str = "") -> None:
        source = {"page": str(page), "page_kind": page.kind, "read_on": read_on}
        about: Row = {"stamp": stamp, "is_absent": isinstance(outcome, Missing)}
        if isinstance(outcome, Content):
            about["notes"] = outcome.notes
            for name, found in outcome.tables.items():
                self.rows[name] += (row | source for row in found)
        elif not about["is_absent"]:
            about["problem"] = str(outcome)
        self.rows[PAGES].append(source | about)

    def frames(self) -> Parsed:
        return {name: pl.DataFrame(rows, schema=SCHEMAS[name]) for name, rows in self.rows.items()}


def read_archive(home: Home, archive: Archive) -> Parsed:
    stamps = {page: _stamp(archive.path(page)) for page in archive.pages()}
    version = _parser_version()
    cached = _cached(home, version)
    known = set(cached[PAGES].select("page", "stamp").iter_rows())
    new = [page for page, stamp in stamps.items() if (str(page), stamp) not in known]
    current = {(str(page), stamp) for page, stamp in stamps.items()}
    parts = [without(cached, {page for page, _ in known - current})]
    for start in range(0, len(new), BATCH):
        if len(new) > BATCH:
            say(f"Parsing pages: {start:,} of {len(new):,} done.")
        batch = PageRows()
        for page in new[start : start + BATCH]:
            batch.add(page, _outcome(archive, page), archive.read_on(page), stamps[page])
        parts.append(batch.frames())
    parsed = {name: pl.concat([part[name] for part in parts], rechunk=True) for name in SCHEMAS}
    if new:
        for name, rows in parsed.items():
            cache.write_frame(home, f"pages/{name}", version if name == PAGES else _rows_version(version, parsed), rows)
    return parsed


def without(parsed: Parsed, pages: Collection[str]) -> Parsed:
    return {name: rows.filter(~pl.col("page").is_in(list(pages))) for name, rows in parsed.items()}


def unknown_words(parsed: Parsed) -> list[str]:
    """Each of the parsers' notes once, with the latest page that has it."""
    notes = parsed[PAGES].select("page", "notes").explode("notes", empty_as_null=True).drop_nulls()
    return [f"{page}: {note}." for note, page in notes.group_by("notes").agg(pl.max("page")).sort("page").rows()]


def _outcome(archive: Archive, page: PageId) -> Content | PageError:
    try:
        return parse_page(page, archive.body(page))
    except PageError as error:
        return error


def _cached(home: Home, version: str) -> Parsed:
    """The cached frames, if all of them are whole and were written together."""
    if (pages := cache.read_frame(home, f"pages/{PAGES}", version)) is not None:
        rows_version = _rows_version(version, {PAGES: pages})
        tables = {name: cache.read_frame(home, f"pages/{name}", rows_version) for name in TABLES}
        if len(found := {name: rows for name, rows in tables.items() if rows is not None}) == len(TABLES):
            return found | {PAGES: pages}
    return PageRows().frames()


def _rows_version(version: str, parsed: Parsed) -> str:
    return fingerprint(version, parsed[PAGES].select("page", "stamp"))


def _parser_version() -> str:
    return fingerprint(code_version(PageRows, parse_page), SCHEMAS)


def _stamp(path: Path) -> str:
    status = path.stat()
    return f"{status.st_size} {status.st_mtime_ns}"
