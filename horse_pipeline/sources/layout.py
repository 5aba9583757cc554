"""Reads history in the warehouse's own layout: any of its five tables, each known by its columns."""

import re
from collections.abc import Iterable
from pathlib import Path

import polars as pl

from horse_pipeline.errors import UserError
from horse_pipeline.sources.columns import HEADERS, one_row_per_key, read_horses, read_rows
from horse_pipeline.sources.tabular import SUFFIXES, Sheet, read_sheets, require_within
from horse_pipeline.warehouse.history import History
from horse_pipeline.warehouse.merge import completed
from horse_pipeline.warehouse.rows import one_spelling
from horse_pipeline.warehouse.schema import Table
from horse_pipeline.warehouse.tables import TABLES
from horse_pipeline.warehouse.tables.dividends import DIVIDENDS
from horse_pipeline.warehouse.tables.horses import HORSES
from horse_pipeline.warehouse.tables.races import RACES
from horse_pipeline.warehouse.tables.runners import RUNNERS
from horse_pipeline.warehouse.tables.weather import WEATHER

MAX_FILES = 50_000


def read_layout(path: Path) -> History:
    """The history in one file, or in a folder's files."""
    files = [file for file in files_in(path) if file == path or file.suffix.lower() in SUFFIXES]
    return history_of(sheet for file in files for sheet in read_sheets(file, HEADERS))


def files_in(path: Path) -> list[Path]:
    """The file itself, or those directly in the folder, less hidden ones and spreadsheets' lock files."""
    try:
        files = sorted(path.iterdir()) if path.is_dir() else [path]
    except OSError as error:
        raise UserError(f"{path}: it cannot be read ({error.strerror}).") from error
    if not path.exists():
        raise UserError(f"{path}: there is no such file or folder.")
    require_within(path, len(files), MAX_FILES, "files")
    return [file for file in files if file.is_file() and (file == path or not file.name.startswith((".", "~$")))]


def tables_in(sheet: Sheet) -> list[Table]:
    """The tables that a sheet gives rows of. One row per runner may carry its race's and its horse's columns too."""

    def gives(table: Table) -> bool:
        return sheet.has(*table.key) and any(sheet.has(name) for name in table.schema if name not in table.key)

    for table in (DIVIDENDS, WEATHER):
        if gives(table):
            return [table]
    tables = [table for table in (RACES, RUNNERS, HORSES) if gives(table)]
    # A file named for a table is held to it, so that a misspelt key is an error and not a file passed over.
    named = TABLES.get(re.split(r"[/\\]|, sheet ", sheet.source)[-1].partition(".")[0].lower())
    if named and named not in tables:
        sheet.require(*named.key)
        tables.append(named)
    if RACES in tables and RUNNERS not in tables and sheet.has("horse_no"):
        sheet.require(*RUNNERS.key)
    return tables


def usable(sheet: Sheet) -> Sheet:
    """Beside a run, an age with no date of its own may be of race day or of the day it was copied."""
    return sheet.without("age") if sheet.has("date") and not sheet.has("age_seen_on") else sheet


def history_of(sheets: Iterable[Sheet]) -> History:
    parts: dict[str, list[pl.DataFrame]] = {}
    for sheet in map(usable, sheets):
        for table in tables_in(sheet):
            parts.setdefault(table.name, []).append(read_horses(sheet) if table is HORSES else read_rows(sheet, table))
    tables = {name: one_row_per_key(pl.concat(rows), TABLES[name].key) for name, rows in parts.items()}
    history = completed(History.of(**tables))
    return history.replace(
        runners=one_spelling(history.runners, "jockey", "trainer"),
        horses=one_spelling(history.horses, "sire", "dam", "dam_sire"),
    )
