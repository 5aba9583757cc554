"""Finds the tables in grids of text: their header, title and body. Files of one layout become one sheet."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import Any, Self

import polars as pl

from horse_pipeline.errors import UserError
from horse_pipeline.notation import races
from horse_pipeline.notation.text import printable, tidy
from horse_pipeline.sources.files.documents import MAX_RACE_DAY_BYTES, Allowance, Document, Source, document
from horse_pipeline.sources.files.findings import ROW, SOURCE, Findings
from horse_pipeline.sources.files.grids import (
    CELL_BREAK,
    MAX_COLUMNS,
    MAX_PASTED_ROWS,
    MAX_TITLE_ROWS,
    Grid,
    grids_in,
    require_shape,
)
from horse_pipeline.sources.files.headers import header_keys, known_keys, mapped, matches
from horse_pipeline.sources.files.pastes import (
    PoolTitles,
    as_line,
    is_header,
    is_pool_title,
    is_race_title,
    is_runner,
    tables_only,
)
from horse_pipeline.warehouse.schema import ANY_ODDS, DATE, POOL, RACE_NO, Column
from horse_pipeline.warehouse.tables import TABLES

TRIMMED_TABS = 2
"""Editors trim the tabs of a row's last cells when they are empty."""
FILLER = f"{CELL_BREAK} \t\r\n\xa0\ufeff"
RULE = re.compile(f"[-=:+{FILLER}]*")
NOTE = re.compile(r"[^\W\d_]{3}|```")


@dataclass(frozen=True)
class Sheet:
    """A table as text. Its cells are named by position, beside each row's file and number."""

    cells: pl.DataFrame
    headers: tuple[str, ...]
    sources: tuple[str, ...]
    title: str = ""
    implied: tuple[str, ...] = ()
    """The headers of the columns that a title or a file's name gave."""
    faults: tuple[str, ...] = ()
    """What is wrong with the rows that were left out. It matters only if the sheet is used."""

    @property
    def source(self) -> str:
        return self.sources[0]

    def position(self, *spellings: str) -> int | None:
        return next((at for _, at in matches(self.headers, spellings)), None)

    def has(self, *columns: Column) -> bool:
        """Whether each has a header of its own."""
        return all(self.position(*column.spellings) is not None for column in columns)

    def header(self, column: Column) -> str:
        at = self.position(*column.spellings)
        return column.header or column.name if at is None else self.headers[at]

    def text(self, *spellings: str) -> pl.Series:
        if (at := self.position(*spellings)) is None:
            raise UserError(self.lacks(spellings[0]))
        return self.cells[str(at)]

    def lacks(self, *names: str) -> str:
        if not any(self.headers):
            return f"{self.source}: it is empty."
        found = ", ".join(filter(None, self.headers))[:300]
        return f"{self.source}: there is no column {' or '.join(names)}. Its header row has: {found}."

    def unused(self, columns: Iterable[Column]) -> list[str]:
        """The headers that these columns would not read."""
        used: set[int | None] = set()
        for column in columns:
            used.add(self.position(*column.spellings))
            used |= {at for other in column.within for _, at in matches(self.headers, other.headers)}
        return [text for at, text in enumerate(self.headers) if text and at not in used and text not in self.implied]

    def with_text(self, **texts: pl.Series | pl.Expr) -> Self:
        """The sheet with these texts under these headers, in place of any that it had there."""
        headers, cells = list(self.without(*texts).headers), self.cells
        for name, text in texts.items():
            cells = cells.with_columns(text.cast(pl.String).alias(str(len(headers))))
            headers.append(name)
        return replace(self, cells=cells, headers=tuple(headers))

    def with_header(self, at: int, header: str) -> Self:
        return replace(self, headers=(*self.headers[:at], header, *self.headers[at + 1 :]))

    def without(self, *spellings: str) -> Self:
        gone = {at for _, at in matches(self.headers, spellings)}
        return replace(self, headers=tuple("" if at in gone else text for at, text in enumerate(self.headers)))

    def where(self, condition: pl.Series | pl.Expr) -> Self:
        return replace(self, cells=self.cells.filter(condition))


@dataclass
class Block:
    """A header, with the lines above it and the numbered rows below."""

    header: str
    title: list[str]
    body: list[tuple[int, str]] = field(default_factory=list)


@dataclass
class RowBatch:
    """The rows of the blocks that have one layout."""

    title: str
    sources: dict[str, None] = field(default_factory=dict)
    faults: list[str] = field(default_factory=list)
    rows: list[tuple[str, int, str]] = field(default_factory=list)


class SheetReader:
    """Gathers grids, so that thousands of small files cost little more than one large one."""

    def __init__(self, columns: Iterable[Column], mapping: Mapping[str, str] | None = None) -> None:
        self.mapping, self.known = mapping or {}, known_keys(columns)
        self.batches: dict[tuple[tuple[str, ...], tuple[str, ...], object], RowBatch] = {}
        self.row_count = 0
        self.score = lru_cache(maxsize=1024)(self._score)
        self.headers = lru_cache(maxsize=1024)(self._headers)

    def read(self, file: Document, allowance: Allowance, kind: object = None, facts: Mapping[str, Any] = {}) -> None:
        """Only files of the same `kind` share a sheet. `facts` stand in for columns that the file lacks."""
        for grid in grids_in(file.name, file.content(allowance), self.score, allowance):
            self.add(grid, (kind, grid.sheet_name), facts)

    def add(self, grid: Grid, kind: object = None, facts: Mapping[str, Any] = {}) -> None:
        stated: dict[str, Any] = {}
        titles = PoolTitles()
        for block in self._blocks(grid):
            headers, is_by_race = self.headers(block.header)
            require_shape(grid.source, len(block.body), len(headers))
            stated = _stated(block.title, stated, is_by_race)
            extra = {name: value for name, value in {**facts, **stated}.items() if _is_absent(headers, name)}
            # Under the title `Place`, odds are not those of a win.
            titles.read(block.title)
            if titles.pool and matches(headers, ANY_ODDS) and _is_absent(headers, POOL.name):
                extra[POOL.name] = titles.pool
            prefix = "".join(f"{value}{CELL_BREAK}" for value in extra.values())
            title = " ".join(block.title) if not stated else ""
            key = ((*extra, *headers), tuple(extra), (kind, grid.delimiter, title))
            batch = self.batches.setdefault(key, RowBatch(title))
            batch.sources[grid.source] = None
            batch.rows += [
                (grid.source, number, prefix + row) for number, row in self._body(grid, block, headers, batch.faults)
            ]
            self.row_count += len(block.body)

    def sheets(self) -> list[Sheet]:
        sheets = []
        for (headers, implied, _), batch in self.batches.items():
            rows = pl.DataFrame(batch.rows, {SOURCE: pl.String, ROW: pl.UInt32, "line": pl.String}, orient="row")
            names = [str(at) for at in range(len(headers) + 1)]
            cells = pl.col("line").str.splitn(CELL_BREAK, len(names)).struct.rename_fields(names)
            rows = rows.with_columns(cells).unnest("line").drop(names[-1])
            sheets.append(Sheet(rows, headers, tuple(batch.sources), batch.title, implied, tuple(batch.faults)))
        return sheets

    def _score(self, row: str) -> int:
        cells = (mapped(cell, self.mapping) if self.mapping else cell for cell in row.split(CELL_BREAK, MAX_COLUMNS))
        return len({next((key for key in header_keys(cell) if key in self.known), None) for cell in cells} - {None})

    def _headers(self, row: str) -> tuple[tuple[str, ...], bool]:
        """The header's texts, and whether its rows name their race."""
        texts = [printable(tidy(cell)) for cell in row.rstrip(FILLER).split(CELL_BREAK)]
        headers = tuple(mapped(text, self.mapping) for text in texts) if len(texts) <= MAX_COLUMNS else tuple(texts)
        return headers, not _is_absent(headers[:MAX_COLUMNS], RACE_NO.name)

    def _blocks(self, grid: Grid) -> Iterator[Block]:
        """The header is the early row that names the most known columns. Each pasted race has its own title."""
        rows = grid.rows
        if grid.delimiter == "\t" and 0 < len(rows) <= MAX_PASTED_ROWS and self.score(rows[0]) < 4:
            rows = tables_only(rows, self.score)
        numbered = [(number, row) for number, row in enumerate(rows, start=grid.first_row) if row]
        top = [row for _, row in numbered[:MAX_TITLE_ROWS]]
        at = 0
        if top and self.score(top[0]) < 4:
            scores = [(min(self.score(row), 4), bool(row.strip(FILLER))) for row in top]
            at = scores.index(max(scores))
        title = [grid.sheet_name, *map(as_line, top[:at])]
        block = Block(top[at] if top else "", list(filter(None, title)))
        body = numbered[at + 1 :]
        headers, is_by_race = self.headers(block.header)
        if is_by_race or len(body) > MAX_PASTED_ROWS or not _is_absent(headers[:MAX_COLUMNS], DATE.name):
            yield replace(block, body=body)
            return
        title = []
        for number, row in body:
            if is_header(row, self.score):
                yield block
                block, title = Block(row, title), []
            elif is_race_title(row) or is_pool_title(row) or (title and not is_runner(row)):
                title.append(as_line(row))
            else:
                if title:
                    yield block
                    block, title = Block(block.header, title), []
                block.body.append((number, row))
        yield block

    def _body(self, grid: Grid, block: Block, headers: Sequence[str], faults: list[str]) -> list[tuple[int, str]]:
        """The rows less empty ones, ruled lines, repeats of the header, and notes in words below the table."""
        header = block.header.strip(FILLER)
        rows = [(number, row) for number, row in block.body if not RULE.fullmatch(row) and row.strip(FILLER) != header]
        end = len(rows)
        while end and CELL_BREAK not in (line := rows[end - 1][1].strip(FILLER)) and NOTE.search(line):
            end -= 1
        rows = rows[:end] if end or len(headers) > 1 else rows
        if grid.delimiter is None or not self.score(block.header):
            return rows
        # With a cell too many or too few, there is no telling which column the others belong to.
        width, fewest = len(headers), len(headers) - TRIMMED_TABS * (grid.delimiter == "\t" and len(headers) > 5)
        odd = {
            number: count
            for number, row in rows
            if (count := row.count(CELL_BREAK) + 1) != width
            and (count < fewest or row.rstrip(FILLER).count(CELL_BREAK) >= width)
        }
        for number, count in list(odd.items())[:1]:
            others = f", as in {len(odd) - 1:,} more" if len(odd) > 1 else ""
            faults.append(
                f"{grid.source}, row {number}: it has {count} cells and the header has {width}{others}. "
                "Look for a missing or extra separator, or for a file that was cut short."
            )
        return [(number, row) for number, row in rows if number not in odd]


@lru_cache(maxsize=1024)
def _is_absent(headers: tuple[str, ...], name: str) -> bool:
    column = next(column for table in TABLES.values() for column in table.columns if column.name == name)
    spellings = [*column.spellings, *(text for other in column.within for text in other.headers)]
    return not matches(headers, spellings if name == "horse_id" else column.spellings)


def _stated(title: list[str], before: dict[str, Any], is_by_race: bool) -> dict[str, Any]:
    """What a title says of its race or meeting. A date alone may be that of the export, and is not believed."""
    facts = races.heading(title) if title else {}
    if "race_no" not in facts and not {"date", "venue"} <= facts.keys():
        return before
    meeting = {name: value for name, value in (before | facts).items() if name in ("date", "venue")}
    return meeting if is_by_race else meeting | facts


def read_sheets(
    source: Source,
    columns: Sequence[Column],
    max_bytes: int = MAX_RACE_DAY_BYTES,
    split: Callable[[Grid], list[Grid]] = lambda grid: [grid],
) -> list[Sheet]:
    """A file's tables: one, or one for each sheet of a workbook or for each layout in a pasted text."""
    file, reader = document(source), SheetReader(columns)
    allowance = Allowance(file.name, max_bytes)
    for grid in grids_in(file.name, file.content(allowance), reader.score, allowance):
        for part in split(grid):
            reader.add(part, grid.sheet_name)
    sheets = reader.sheets()
    Findings([fault for sheet in sheets for fault in sheet.faults]).require_none()
    return sheets
