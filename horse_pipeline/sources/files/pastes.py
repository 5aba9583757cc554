"""Tidies the text that a browser gives for one of the Club's pages: menus, rows broken over lines, legends."""

from collections.abc import Sequence
from dataclasses import dataclass

from horse_pipeline.notation import pools, races, runs
from horse_pipeline.notation.text import if_any, is_blank, words
from horse_pipeline.sources.files.grids import CELL_BREAK, HeaderScore

DIVIDEND_CELLS = 3
TITLE_LINES = 6
"""From `Race 1` down, the lines that describe the race."""
MOST_BREAKS = 8
"""In one row: a line for each running position, and those around them."""


def as_line(row: str) -> str:
    return ", ".join(cell.strip() for cell in row.split(CELL_BREAK) if cell.strip())[:500]


def is_race_title(row: str) -> bool:
    return bool(races.RACE_TITLE.match(words(as_line(row[:100]))))


def is_pool_title(row: str) -> bool:
    return len(row) < 100 and bool(pools.in_title(as_line(row))) and len(as_line(row)) > 1


@dataclass
class PoolTitles:
    """Follows a text's titles. A pool named above the first race holds for all, and one named later for its race."""

    pool: str | None = None
    above_races: str | None = None
    has_race: bool = False

    def read(self, lines: Sequence[str]) -> None:
        """Takes the titles above one table. Several pools among them are the site's menu."""
        is_menu = len(set(filter(None, map(pools.in_title, lines)))) > 1
        for line in lines:
            if is_race_title(line):
                self.pool, self.has_race = self.above_races, True
            self.pool = (None if is_menu else pools.in_title(line)) or self.pool
            self.above_races = self.above_races if self.has_race else self.pool


def is_header(row: str, score: HeaderScore) -> bool:
    return score(row) >= max(2, sum(bool(cell.strip()) for cell in row.split(CELL_BREAK)) / 2)


def is_runner(row: str) -> bool:
    """Whether it has several cells, and starts with a horse's number or its placing."""
    first, has_more, _ = row.partition(CELL_BREAK)
    return bool(has_more and if_any(runs.placing)(first))


def tables_only(rows: list[str], score: HeaderScore) -> list[str]:
    """The rows with each table's row on one line, and all else but the titles emptied. Row numbers stay as they are.

    A text that has no race's title is no page, and stays as it is.
    """
    kept, width, title_left, is_numbered, at = [""] * len(rows), 0, 0, False, 0
    has_title = False
    while at < len(rows):
        row, end = rows[at], at + 1
        if is_header(row, score):
            while end < len(rows) and score(f"{row} {rows[end]}") > score(row):
                row, end = f"{row} {rows[end]}", end + 1
            width, title_left = row.count(CELL_BREAK) + 1, 0
            is_numbered = end < len(rows) and is_runner(rows[end])
        elif is_race_title(row) and row.count(CELL_BREAK) + 1 != width:
            has_title, title_left = True, TITLE_LINES - 1
        elif width == DIVIDEND_CELLS and not is_numbered and row.count(CELL_BREAK) == width - 2 and row[0].isdigit():
            # A pool's name spans its rows.
            row = kept[at - 1].partition(CELL_BREAK)[0] + CELL_BREAK + row
        elif width and is_runner(row):
            row, end = _whole_row(rows, at, width)
        elif is_pool_title(row):
            pass
        elif title_left:
            title_left -= not is_blank(as_line(row))
        elif not (width and ((not is_numbered and CELL_BREAK in row) or row.count(CELL_BREAK) + 1 == width)):
            row = row if {"date", "venue"} <= races.heading([as_line(row)]).keys() else ""
        kept[at], at = row, end
    return kept if has_title else rows


def _whole_row(rows: list[str], at: int, width: int) -> tuple[str, int]:
    """The row that starts at this line, and the line after its last."""
    for end in range(at + 1, min(at + MOST_BREAKS, len(rows)) + 1):
        row = " ".join(rows[at:end])
        if row.count(CELL_BREAK) + 1 == width:
            return row, end
    return rows[at], at + 1
