"""Reads any table that people save (CSV in its dialects, gzip, xlsx, Parquet) as text, with each row's number."""

import csv
import gzip
import io
import re
import zipfile
import zlib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import chain, islice
from pathlib import Path
from typing import Any

import polars as pl

from horse_pipeline.errors import UserError
from horse_pipeline.notation.names import squeezed, tidy

MAX_BYTES = 300_000_000
MAX_ROWS = 5_000_000
MAX_COLUMNS = 200
MAX_CELLS = 60_000_000
MAX_LINE = 100_000
MAX_TITLE_ROWS = 30

ROW = "row"
SUFFIXES = (".csv", ".tsv", ".txt", ".gz", ".xlsx", ".xlsm", ".xls", ".parquet")
DELIMITERS = ",;\t|"
FORMULA_ERROR = "#ERROR!"
CELL_BREAK = "\x00"
"""Stands between the cells of a row while it is held as one string."""

Headers = Mapping[str, str]
"""A column's name by each of its headers, squeezed."""


@dataclass(frozen=True)
class Sheet:
    """One table's known columns as text, beside the number of each row as a spreadsheet would show it."""

    source: str
    cells: pl.DataFrame
    headers: dict[str, str]
    """Each known column's header as the file spells it."""
    ignored: tuple[str, ...]
    title: str = ""

    def has(self, *columns: str) -> bool:
        return all(column in self.headers for column in columns)

    def require(self, *columns: str) -> None:
        if not (self.headers or self.ignored):
            raise UserError(f"{self.source}: it is empty.")
        if missing := [column for column in columns if not self.has(column)]:
            found = ", ".join([*self.headers.values(), *self.ignored])[:300]
            raise UserError(f"{self.source}: there is no column {' or '.join(missing)}. Its header row has: {found}.")

    def require_values(self, rows: pl.DataFrame, *columns: str) -> None:
        for column in columns:
            self.refuse(rows.filter(pl.col(column).is_null()), column, "it is empty, and every row needs one")

    def also(self, **sources: str) -> "Sheet":
        """The sheet with some of its columns under other names as well."""
        self.require(*sources.values())
        spelt = {name: self.headers[source] for name, source in sources.items()}
        return replace(self, cells=self.cells.with_columns(**sources), headers=self.headers | spelt)

    def rewritten(self, **texts: pl.Expr | pl.Series) -> "Sheet":
        """The sheet with other text in some columns, or with new ones."""
        return replace(
            self, cells=self.cells.with_columns(**texts), headers={name: name for name in texts} | self.headers
        )

    def without(self, *columns: str) -> "Sheet":
        """The sheet as if these columns were not known."""
        kept = {name: text for name, text in self.headers.items() if name not in columns}
        dropped = (text for name, text in self.headers.items() if name in columns)
        return replace(self, headers=kept, ignored=(*dropped, *self.ignored))

    def error(self, row: int, column: str, cause: str) -> UserError:
        return UserError(f"{self.source}, row {row}, column {self.headers.get(column, column)}: {cause}.")

    def refuse(self, rows: pl.DataFrame, column: str, cause: str) -> None:
        """Raise for the first of these rows, if there is one."""
        if rows.height:
            raise self.error(rows[ROW][0], column, cause)


def read_sheets(path: Path, headers: Headers, max_bytes: int = MAX_BYTES) -> list[Sheet]:
    """The file's table, or each sheet of a workbook."""
    content = read_bytes(path, max_bytes)
    try:
        if content.startswith(b"PAR1"):
            return [_parquet(path, content, headers, max_bytes)]
        if content.startswith(b"PK\x03\x04"):
            return list(_workbook(path, content, headers, max_bytes))
    except UserError:
        raise
    except (Exception, pl.exceptions.PanicException) as error:
        # The readers of binary formats raise all manner of errors for a damaged file.
        raise UserError(f"{path}: it is damaged, or is no xlsx or Parquet file ({error}). Save it again.") from error
    return [_delimited(path, content, headers)]


def read_bytes(path: Path, max_bytes: int = MAX_BYTES) -> bytes:
    """The file's content, unpacked if it is gzipped. No more of it than the limit is ever read."""
    require_within(path, path.stat().st_size if path.is_file() else 0, max_bytes, "bytes")
    content = read_head(path, max_bytes + 1)
    require_within(path, len(content), max_bytes, "bytes once unpacked")
    return content


def read_head(path: Path, size: int = 1000) -> bytes:
    try:
        with path.open("rb") as file:
            is_packed = file.peek(2).startswith(b"\x1f\x8b")
            return (gzip.GzipFile(fileobj=file) if is_packed else file).read(size)
    except (OSError, EOFError, zlib.error) as error:
        raise UserError(f"{path}: it cannot be read ({getattr(error, 'strerror', None) or error}).") from error


def require_within(source: Path | str, size: int, limit: int, unit: str) -> None:
    if size > limit:
        raise UserError(
            f"{source}: it is over the limit of {limit:,} {unit}. Split it, or check that it is the right file."
        )


def _require_shape(source: Path | str, rows: int, columns: int) -> None:
    require_within(source, rows, MAX_ROWS, "rows")
    require_within(source, columns, MAX_COLUMNS, "columns")
    require_within(source, rows * columns, MAX_CELLS, "cells")


def _column_name(header: str | None, headers: Headers) -> str | None:
    """`Distance (m)` and ` DISTANCE ` name one column."""
    return headers.get(squeezed(header or "")) or headers.get(squeezed(re.sub(r"[(\[].*", "", header or "")))


def _known_headers(row: list[str | None] | list[str], headers: Headers) -> int:
    return len({_column_name(cell, headers) for cell in row[:MAX_COLUMNS]} - {None})


def _sheet(source: str, rows: pl.Series, headers: Headers, first_row: int = 1, is_ragged: bool = False) -> Sheet:
    """A sheet from rows that are lists of cells. The header is the early row that names the most known columns."""
    top = rows.head(MAX_TITLE_ROWS).to_list()
    if not any(cell and cell.strip() for row in top for cell in row):
        return Sheet(source, pl.DataFrame(schema={ROW: pl.UInt32}), {}, ())
    at = max(range(len(top)), key=lambda index: (_known_headers(top[index], headers), any(top[index])))
    header = [tidy(cell or "") for cell in top[at]]
    _require_shape(source, len(rows), len(header))
    places: dict[str, int] = {}
    for index, text in enumerate(header):
        if (name := _column_name(text, headers)) and places.setdefault(name, index) != index:
            raise UserError(
                f"{source}, row {at + first_row}: columns {header[places[name]]} and {text} both give {name}. Keep one."
            )
    body = _body(rows.to_frame("cells").with_row_index(ROW, first_row).slice(at + 1), top[at])
    if is_ragged and places:
        _require_cells_under_headers(source, body, header)
    return Sheet(
        source,
        body.select(ROW, **{name: pl.col("cells").list.get(index) for name, index in places.items()}),
        {name: header[index] for name, index in places.items()},
        tuple(text for index, text in enumerate(header) if text and index not in places.values()),
        " ".join(cell for row in top[:at] for cell in row if cell),
    )


def _body(rows: pl.DataFrame, header: list[str | None]) -> pl.DataFrame:
    """The rows less empty ones, repeats of the header, and notes in words below the table."""
    line = pl.col("cells").list.join(CELL_BREAK).str.strip_chars(f"{CELL_BREAK} \t\r\n\xa0")
    rows = rows.with_columns(line=line)
    header_line = pl.DataFrame({"cells": [header]}).select(line).item()
    rows = rows.filter(pl.col("line") != "", pl.col("line").str.strip_prefix("\ufeff") != header_line)
    is_note = ~pl.col("line").str.contains(CELL_BREAK, literal=True) & pl.col("line").str.contains(r"\p{L}{3}|```")
    return rows.filter(~is_note.cum_min(reverse=True) | is_note.all()).drop("line")


def _require_cells_under_headers(source: str, body: pl.DataFrame, header: list[str]) -> None:
    """With a cell too many or too few, there is no telling which column the others belong to."""
    width = max(index for index, text in enumerate(header) if text) + 1
    cells = pl.col("cells")
    odd = body.filter(cells.list.len() != width)
    odd = odd.filter((cells.list.len() < width) | (cells.list.slice(width).list.join("").str.strip_chars() != ""))
    if odd.height:
        row, found = odd.row(0)
        raise UserError(
            f"{source}, row {row}: it has {len(found)} cells and the header has {width}. "
            "Look for a missing or extra separator, or for a file that was cut short."
        )


def _delimited(path: Path, content: bytes, headers: Headers) -> Sheet:
    require_within(path, max(content.count(b"\n"), content.count(b"\r")), MAX_ROWS, "rows")
    require_within(path, max(content.count(mark.encode()) for mark in DELIMITERS), MAX_CELLS, "cells")
    rows: list[str] = []
    try:
        delimiter = max(DELIMITERS, key=lambda mark: _best_header(path, content, mark, headers))
        # An empty last line is a row of its own, unless an open quotation has swallowed the rest of the file.
        for row in csv.reader(chain(_lines(path, content), ["\n"]), delimiter=delimiter, skipinitialspace=True):
            rows.append(CELL_BREAK.join(row))
        if rows.pop():
            raise csv.Error("the file ends inside it")
    except csv.Error as error:
        raise UserError(f"{path}, row {len(rows) + 1}: a quotation mark is not closed ({error}).") from error
    cells = pl.Series(rows, dtype=pl.String).str.split(CELL_BREAK)
    return _sheet(str(path), cells, headers, is_ragged=True)


def _best_header(path: Path, content: bytes, delimiter: str, headers: Headers) -> int:
    top = csv.reader(islice(_lines(path, content), MAX_TITLE_ROWS), delimiter=delimiter, skipinitialspace=True)
    return max((_known_headers(row, headers) for row in top), default=0)


def _lines(path: Path, content: bytes) -> Iterator[str]:
    text = io.TextIOWrapper(io.BytesIO(content), encoding="utf-8-sig", errors="replace", newline="")
    for number, line in enumerate(iter(lambda: text.readline(MAX_LINE + 1), ""), start=1):
        if "\N{REPLACEMENT CHARACTER}" in line or CELL_BREAK in line:
            raise UserError(f"{path}, line {number}: this is not UTF-8 text. Save the file as CSV UTF-8 or as xlsx.")
        if len(line) > MAX_LINE:
            require_within(f"{path}, line {number}", len(line), MAX_LINE, "characters")
        yield line


def _workbook(path: Path, content: bytes, headers: Headers, max_bytes: int) -> Iterator[Sheet]:
    import fastexcel

    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        require_within(path, sum(part.file_size for part in archive.infolist()), max_bytes, "bytes once unpacked")
        if not any(name.endswith("workbook.xml") for name in archive.namelist()):
            raise UserError(f"{path}: it is a zip archive and no xlsx workbook. Unpack it, or save it as xlsx.")
        for part in archive.infolist():
            _require_shape(path, *_extent(archive.read(part)))
    book = fastexcel.read_excel(content)
    for name in book.sheet_names:
        sheet = book.load_sheet(name, header_row=None, skip_rows=0, dtypes="string")
        if sheet.width and sheet.visible == "visible":
            rows = _with_error_marks(*sheet.to_arrow_with_errors()).select(pl.concat_list(pl.all().fill_null("")))
            source = f"{path}, sheet {name}" if len(book.sheet_names) > 1 else str(path)
            yield _sheet(source, rows.to_series(), headers)


def _with_error_marks(batch: Any, faults: Any) -> pl.DataFrame:
    """A formula's error must not pass for an empty cell. #N/A, which is how a spreadsheet says unknown, may."""
    cells = pl.DataFrame(batch).cast(pl.String)
    rows_by_column: dict[int, list[int]] = {}
    for fault in faults.errors if faults else ():
        if "Error(NA)" not in fault.detail:
            rows_by_column.setdefault(fault.position[1], []).append(fault.position[0])
    return cells.with_columns(cells.to_series(at).scatter(rows, FORMULA_ERROR) for at, rows in rows_by_column.items())


def _extent(xml: bytes) -> tuple[int, int]:
    """The rows and columns that a sheet's values span: one stray far cell would have the reader fill all between."""
    references = pl.Series([xml.decode(errors="replace")]).str.extract_all(
        r"""\br=["'][A-Za-z]+\d+["'][^>]*?[^/]?><\w"""
    )
    references = references.explode().drop_nulls()
    references = references.filter(~references.str.contains("/><"))
    letters = references.str.extract("([A-Za-z]+)[0-9]").str.to_uppercase().unique()
    columns = (sum((ord(letter) - 64) * 26**power for power, letter in enumerate(text[:4][::-1])) for text in letters)
    rows = references.str.extract("([0-9]+)").cast(pl.Float64)
    return int(min(rows.to_numpy().max(initial=0), 1e18)), max(columns, default=0)


def _parquet(path: Path, content: bytes, headers: Headers, max_bytes: int) -> Sheet:
    import pyarrow.parquet

    file = pyarrow.parquet.ParquetFile(io.BytesIO(content))
    _require_shape(path, file.metadata.num_rows, file.metadata.num_columns)
    unpacked = sum(file.metadata.row_group(group).total_byte_size for group in range(file.num_row_groups))
    require_within(path, unpacked, max_bytes, "bytes once unpacked")
    frame = pl.read_parquet(content)
    # Parquet stores a repeated text once, so its own count of bytes says too little.
    lengths = frame.select(pl.col(pl.String).str.len_bytes().cast(pl.Int64).sum())
    require_within(path, sum(column.item() for column in lengths), max_bytes, "bytes once unpacked")

    def text(name: str) -> pl.Expr:
        column = pl.nth(frame.columns.index(name))
        if _column_name(name, headers) is None:
            return pl.lit("")
        is_list = isinstance(frame.schema[name], pl.List)
        return (column.cast(pl.List(pl.String)).list.join(" ") if is_list else column.cast(pl.String)).fill_null("")

    rows = frame.with_columns(pl.concat_list(text(name) for name in frame.columns).alias(CELL_BREAK))[CELL_BREAK]
    return _sheet(str(path), pl.concat([pl.Series([frame.columns]), rows]), headers, first_row=0)
