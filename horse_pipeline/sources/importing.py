"""`import`: tells by their content what a user's files are, reads them all, and stores all or nothing."""

import shutil
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path, PurePosixPath
from tempfile import TemporaryDirectory

from horse_pipeline.errors import UserError
from horse_pipeline.home import Home
from horse_pipeline.sources import kaggle, observatory
from horse_pipeline.sources.brands import with_full_ids
from horse_pipeline.sources.columns import HEADERS
from horse_pipeline.sources.layout import MAX_FILES, files_in, history_of, tables_in, usable
from horse_pipeline.sources.tabular import MAX_BYTES, MAX_ROWS, SUFFIXES, Sheet, read_head, read_sheets, require_within
from horse_pipeline.warehouse.merge import merge
from horse_pipeline.warehouse.rows import overlay
from horse_pipeline.warehouse.store import add_history, opened, read_table, writing
from horse_pipeline.warehouse.summary import Summary
from horse_pipeline.warehouse.tables import TABLES
from horse_pipeline.warehouse.tables.weather import WEATHER

ANY_HEADERS = kaggle.HEADERS | observatory.HEADERS | HEADERS
NAMES_LISTED = 8
CHINESE_TITLE = "香港賽馬會".encode()


@dataclass
class Found:
    """A user's files, by what they turned out to be."""

    layout: list[Sheet] = field(default_factory=list)
    kaggle: list[Sheet] = field(default_factory=list)
    observatory: list[Sheet] = field(default_factory=list)
    pages: list[Path] = field(default_factory=list)
    chinese_pages: list[str] = field(default_factory=list)
    others: list[Sheet] = field(default_factory=list)
    unread: list[str] = field(default_factory=list)

    def add(self, sheet: Sheet) -> None:
        if any(each.owns(sheet) for each in kaggle.SETS):
            self.kaggle.append(sheet)
        elif observatory.is_observatory(sheet):
            self.observatory.append(sheet)
        else:
            (self.layout if tables_in(usable(sheet)) else self.others).append(sheet)


def import_path(home: Home, path: Path) -> Summary:
    """Add a file, a folder or a zip of history to the warehouse."""
    with _unpacked(Path(path)) as source:
        found = _sorted_out(source)
        if found.kaggle:
            summary = _import_kaggle(home, source, found)
        elif found.layout or found.observatory or found.pages:
            summary = _import_history(home, found)
        else:
            raise _nothing_to_import(source, found)
    return replace(summary, notes=(*summary.notes, *_notes(found)))


def _sorted_out(path: Path) -> Found:
    found, rows = Found(), 0
    for file in files_in(path):
        head = read_head(file, 2000)
        is_page = head.lstrip(b"\xef\xbb\xbf \t\r\n").startswith(b"<")
        if is_page and CHINESE_TITLE in head:
            found.chinese_pages.append(file.name)
        elif is_page:
            found.pages.append(file)
        elif file != path and file.suffix.lower() not in SUFFIXES:
            found.unread.append(file.name)
        else:
            for sheet in read_sheets(file, ANY_HEADERS):
                found.add(sheet)
                rows += sheet.cells.height
                require_within(path, rows, MAX_ROWS, "rows")
    if path.is_dir():
        found.unread += sorted(f"{each.name}/" for each in path.iterdir() if each.is_dir() and each.name[0] != ".")
    return found


def _import_kaggle(home: Home, path: Path, found: Found) -> Summary:
    sets = [each for each in kaggle.SETS if any(each.owns(sheet) for sheet in found.kaggle)]
    if len(sets) > 1 or found.layout or found.observatory or found.pages:
        raise UserError(
            f"{path}: it holds Kaggle's {sets[0].name} set among other data. Import each from its own folder."
        )
    history = sets[0].history(found.kaggle)
    with _sole_use(home):
        history = with_full_ids(history, read_table(home, "horses"))
        summary = add_history(home, history, sets[0].kind, only_fills=sets[0].kind == "real")
    return replace(summary, notes=(sets[0].note,))


def _import_history(home: Home, found: Found) -> Summary:
    history = history_of(found.layout)
    readings = [observatory.read_readings(sheet) for sheet in found.observatory]
    if found.pages:
        from scrapy_project.saved import read_saved_pages

        pages = read_saved_pages(found.pages)
    if not (found.pages or any(rows.height for rows in (*readings, *dict(history.items()).values()))):
        raise UserError(f"{(found.layout or found.observatory)[0].source}: it has a header and no rows to import.")
    with _sole_use(home):
        history = with_full_ids(history, read_table(home, "horses"))
        if found.pages:
            history = merge(pages, history) if found.layout else pages
        beside = {}
        if readings:
            stored = read_table(home, observatory.TABLE)
            beside[observatory.TABLE] = observatory.combined(readings if stored is None else [stored, *readings])
            daily = observatory.daily_weather(beside[observatory.TABLE])
            history = history.replace(weather=overlay(WEATHER, daily, history.weather))
        return add_history(home, history, beside=beside)


@contextmanager
def _sole_use(home: Home) -> Iterator[None]:
    """A run in progress finishes first, so that it sees one history throughout."""
    with writing(home, "run"), opened(home):
        yield


def _nothing_to_import(path: Path, found: Found) -> UserError:
    if found.chinese_pages:
        return UserError(f"{path}: the pages are in Chinese. Save the Club's English results pages instead.")
    keys = "; ".join(f"{table.name}: {', '.join(table.key)}" for table in TABLES.values())
    seen = [
        f"{Path(sheet.source).name} has the columns {_listed(columns)}."
        if columns
        else f"{Path(sheet.source).name} is empty."
        for sheet in found.others[:3]
        for columns in [[*sheet.headers.values(), *sheet.ignored]]
    ]
    if found.unread:
        seen.append(f"Not read: {_listed(found.unread)}.")
    return UserError(
        " ".join(
            [
                f"{path}: nothing here is a table of history, a Kaggle set, a results page or an Observatory file.",
                *seen,
                f"A table needs a header row with its key ({keys}) and at least one more of its columns.",
            ]
        )
    )


def _notes(found: Found) -> Iterator[str]:
    """What was passed over, so that a misspelt header does not go unnoticed."""
    for sheet in map(usable, found.layout):
        used = {name for table in tables_in(sheet) for name in table.schema}
        if ignored := list(sheet.without(*sheet.headers.keys() - used).ignored):
            yield f"Columns not used in {Path(sheet.source).name}: {_listed(ignored)}."
    if unread := [*(Path(sheet.source).name for sheet in found.others), *found.unread]:
        yield f"Not imported: {_listed(unread)}."
    if found.chinese_pages:
        yield f"Not imported, since only English pages are read: {_listed(found.chinese_pages)}."


def _listed(names: list[str]) -> str:
    shown = ", ".join(name[:40] for name in names[:NAMES_LISTED])
    return shown if len(names) <= NAMES_LISTED else f"{shown} and {len(names) - NAMES_LISTED:,} more"


@contextmanager
def _unpacked(path: Path) -> Iterator[Path]:
    """The path itself, or for a zip, which is how Kaggle hands out a set, a folder of its files."""
    if path.suffix.lower() != ".zip" or not path.is_file():
        yield path
        return
    with TemporaryDirectory() as folder:
        try:
            with zipfile.ZipFile(path) as archive:
                parts = [part for part in archive.infolist() if not part.is_dir()]
                require_within(path, len(parts), MAX_FILES, "files")
                require_within(path, sum(part.file_size for part in parts), MAX_BYTES, "bytes once unpacked")
                for part in parts:
                    # Only the last part of a name is used, so that nothing lands outside the folder.
                    with (
                        archive.open(part) as packed,
                        Path(folder, PurePosixPath(part.filename).name).open("xb") as file,
                    ):
                        shutil.copyfileobj(packed, file)
        except (zipfile.BadZipFile, zlib.error, OSError, EOFError, RuntimeError, ValueError) as error:
            raise UserError(
                f"{path}: it cannot be unpacked ({error}). Unpack it yourself, and give the folder."
            ) from error
        try:
            yield Path(folder)
        except UserError as error:
            raise UserError(str(error).replace(folder, str(path))) from error
