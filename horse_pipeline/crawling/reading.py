"""The archive as rows. A page is parsed once, and again only when it or a parser changes."""

import hashlib
import pickle
import sys
from contextlib import suppress
from pathlib import Path

import polars as pl

from horse_pipeline.files import replacing
from horse_pipeline.home import Home
from horse_pipeline.notation import names
from horse_pipeline.warehouse import schema
from horse_pipeline.warehouse.tables import TABLES
from scrapy_project import pages, parsers
from scrapy_project.archive import Archive
from scrapy_project.errors import Missing, PageError
from scrapy_project.pages import Page
from scrapy_project.parsers.content import Row
from scrapy_project.parsers.page import parse_page

BATCH = 2000
SOURCE = {"kind": pl.String, "key": pl.String, "read_on": pl.Date}
SCHEMAS: dict[str, dict] = {name: {**table.schema, **SOURCE} for name, table in TABLES.items()}
SCHEMAS["pages"] = {"stamp": pl.String, "is_missing": pl.Boolean, **SOURCE}

Parsed = dict[str, pl.DataFrame]
"""The five tables with the page that each row came from, and `pages` with one row a page."""


def read_archive(home: Home, archive: Archive) -> tuple[Parsed, dict[Page, str]]:
    """The rows of every page that can be read, and what is wrong with the others."""
    stamps = {page: _stamp(archive.path(page)) for page in archive.pages()}
    cache = home.work / f"pages-{_parser_version()}.pickle"
    cached = _frames({})
    with suppress(FileNotFoundError, EOFError, pickle.UnpicklingError):
        cached = pickle.loads(cache.read_bytes())
    known = cached["pages"].select("kind", "key", "stamp").iter_rows()
    kept = {Page(kind, key) for kind, key, stamp in known if stamps.get(Page(kind, key)) == stamp}
    is_kept = pl.concat_str("kind", "key", separator="/").is_in([str(page) for page in kept])
    parts = [{name: rows.filter(is_kept) for name, rows in cached.items()}]

    new = [page for page in stamps if page not in kept]
    problems: dict[Page, str] = {}
    for start in range(0, len(new), BATCH):
        if len(new) > BATCH:
            print(f"Parsing pages: {start:,} of {len(new):,} done.", file=sys.stderr)
        parts.append(_parse(archive, {page: stamps[page] for page in new[start : start + BATCH]}, problems))
    parsed = {name: pl.concat([part[name] for part in parts], rechunk=True) for name in SCHEMAS}
    if new:
        for outdated in home.work.glob("pages-*.pickle"):
            outdated.unlink()
        with replacing(cache) as draft:
            draft.write_bytes(pickle.dumps(parsed))
    return parsed, problems


def _parse(archive: Archive, stamps: dict[Page, str], problems: dict[Page, str]) -> Parsed:
    rows: dict[str, list[Row]] = {name: [] for name in SCHEMAS}
    for page, stamp in stamps.items():
        try:
            tables = parse_page(page, archive.body(page)).tables()
        except Missing:
            tables = {}
        except PageError as error:
            problems[page] = str(error)
            continue
        source = {"kind": page.kind, "key": page.key, "read_on": archive.read_on(page)}
        for name, found in (tables | {"pages": [{"stamp": stamp, "is_missing": not tables}]}).items():
            rows[name] += (row | source for row in found)
    return _frames(rows)


def _frames(rows: dict[str, list[Row]]) -> Parsed:
    return {name: pl.DataFrame(rows.get(name, []), schema=columns) for name, columns in SCHEMAS.items()}


def _stamp(path: Path) -> str:
    status = path.stat()
    return f"{status.st_size} {status.st_mtime_ns}"


def _parser_version() -> str:
    """A hash of all the code that decides what a page means."""
    modules = (names.__file__, schema.__file__, pages.__file__, __file__)
    files = [*sorted(Path(parsers.__file__).parent.glob("*.py")), *map(Path, modules)]
    return hashlib.sha256(b"".join([pl.__version__.encode(), *map(Path.read_bytes, files)])).hexdigest()[:16]
