"""The tote's grid of Quinella or Quinella Place odds, with a horse for each row and each column."""

import re
from collections.abc import Iterator, Sequence
from itertools import takewhile

from horse_pipeline.errors import UserError
from horse_pipeline.notation import pools, races
from horse_pipeline.notation.text import is_blank, tidy
from horse_pipeline.sources.files.grids import CELL_BREAK, Grid
from horse_pipeline.sources.files.pastes import as_line, is_race_title

PAIR_POOLS = ("QUINELLA", "QUINELLA PLACE")
FOLD = 7
"""The Club's grid has seven rows. The pairs of horses 8 to 14 fill its lower left corner."""
TITLE_KEY = ("date", "race_no")

Cells = list[str]


def split_pair_grids(grid: Grid) -> list[Grid]:
    """The text less its grids of pairs, and then a table of tickets for each of those."""
    filled = [at for at, row in enumerate(grid.rows) if as_line(row)]
    lines = [grid.rows[at] for at in filled]
    rows = [[re.sub(r"^(\d+)\.0+$", r"\1", tidy(cell)) for cell in line.split(CELL_BREAK)] for line in lines]
    rest, found, at, above = list(grid.rows), [], 0, list[str]()
    stated, pool = races.heading([grid.sheet_name]), pools.in_title(grid.sheet_name)
    while at < len(rows):
        if is_race_title(lines[at]):
            stated = races.heading(map(as_line, lines[at : at + 2]))
        pool = pools.in_title(next(filter(None, rows[at]), "")) or pool
        columns = _columns(rows[at])
        body = list(takewhile(_is_of_numbers, rows[at + 1 : at + 1 + len(columns) + 1])) if columns else []
        # In a list of odds, `1,2` is horse 1 at 2.0. A grid has a corner, or a title right above it.
        corner, is_titled = rows[at][0], sum(map(bool, above)) < 2
        is_grid = pools.in_title(corner) or (is_titled and (not corner or pool in PAIR_POOLS))
        if not (body and is_grid):
            at, above = at + 1, rows[at]
            continue
        where, facts = f"{grid.source}, row {grid.first_row + filled[at]}", [n for n in TITLE_KEY if n in stated]
        if pool not in PAIR_POOLS:
            raise UserError(f"{where}: a grid of odds needs a line above it that says Quinella or Quinella Place.")
        tickets = [[*facts, "pool", "combination", "odds"]] + [
            [*(str(stated[name]) for name in facts), pool, f"{one} {other}", price]
            for one, other, price in _pairs(where, columns, body)
            if not is_blank(price)
        ]
        found.append(Grid(f"{where}'s grid", [CELL_BREAK.join(ticket) for ticket in tickets], first_row=0))
        for number in filled[at : at + 1 + len(body)]:
            rest[number] = ""
        # The next grid is of another pool, or of another race, and must say so.
        at, pool, above = at + 1 + len(body), None, []
    return [grid._replace(rows=rest), *found]


def has_pair_grid(source: str, text: str) -> bool:
    return len(split_pair_grids(Grid(source, [re.sub("[\t,;|]", CELL_BREAK, line) for line in text.splitlines()]))) > 1


def _columns(row: Cells) -> dict[int, int]:
    """The horse of each column, if the row counts up from 1 or 2 after an empty or named corner."""
    numbers = {at: int(cell) for at, cell in enumerate(row) if cell.isdecimal() and len(cell) <= 2}
    start, first = next(iter(numbers.items()), (0, 0))
    is_run = all(number == first + at - start for at, number in numbers.items())
    return numbers if first in (1, 2) and is_run and 1 < len(numbers) == sum(map(bool, row[start:])) else {}


def _is_of_numbers(row: Cells) -> bool:
    return len(row) > 1 and next(filter(None, row), "").isdecimal() and not _columns(row)


def _pairs(where: str, columns: dict[int, int], body: Sequence[Cells]) -> Iterator[tuple[int, int, str]]:
    """Each horse's own number must stand where the layout has it, so that no price is read from the next cell."""
    if all(row[no + 1 : no + 2] == [str(no)] for no, row in enumerate(body, start=1)) and not body[0][0]:
        for no, row in enumerate(body, start=1):
            yield from ((no, other, price) for other, price in enumerate(row[no + 2 :], start=no + 1))
            yield from ((one, no + FOLD, price) for one, price in enumerate(row[1:no], start=FOLD + 1))
        return
    # A browser leaves out the empty corner when the selection starts at the first number.
    columns = {at + (0 in columns): horse for at, horse in columns.items()}
    for row in body:
        prices = {columns.get(at): cell for at, cell in enumerate(row) if at and not is_blank(cell)}
        if not row[0].isdecimal() or None in prices or prices.pop(int(row[0]), "X").upper() not in ("X", "0", row[0]):
            raise UserError(
                f"{where}: the grid's cells do not line up with its horses' numbers. Copy the whole grid with its "
                "empty cells, or type lines such as QIN 4-7 12.5."
            )
        yield from ((int(row[0]), other, price) for other, price in prices.items() if other)
