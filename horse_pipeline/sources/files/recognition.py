"""Tells by its columns which tables a sheet holds."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import polars as pl

from horse_pipeline.notation import dates
from horse_pipeline.notation.horses import club_id
from horse_pipeline.notation.text import if_any
from horse_pipeline.sources.files.cells import gives, lenient
from horse_pipeline.sources.files.documents import file_name
from horse_pipeline.sources.files.findings import Findings, listed
from horse_pipeline.sources.files.headers import header_key, known_keys, likely_column, matches
from horse_pipeline.sources.files.runs import HORSE_COLUMNS, names_horse
from horse_pipeline.sources.files.sheets import Sheet
from horse_pipeline.warehouse.run_columns import (
    CARD_WEIGHT,
    FINISH_TIME,
    LENGTHS_BEHIND,
    RUNNING_POSITIONS,
    SECTION_TIMES,
)
from horse_pipeline.warehouse.schema import DATE, HORSE_ID, HORSE_NO, RACE_NO, VENUE, Column, Table
from horse_pipeline.warehouse.tables import TABLES
from horse_pipeline.warehouse.tables.horses import HORSES
from horse_pipeline.warehouse.tables.races import DISTANCE, RACES
from horse_pipeline.warehouse.tables.runners import RUNNERS

MAIN_TABLES = (RACES, RUNNERS, HORSES)
"""One row for a runner may carry all three."""
RACE_ID = Column("race_id", pl.String, "A source's own id for a race", read=HORSE_ID.read)
PLACE, SEASON_RACE_NO = RUNNERS.column("place"), RACES.column("season_race_no")
VAGUE_PLACE_HEADERS = ("result", "finish", "fin", "賽果", "rank")
FIRST_PLACE = r"(?i)^\s*0?1(\.0|st|\s*DH|\s*平頭馬)?\s*$"
OF_WHOLE_RESULTS = (*map(RUNNERS.column, ("trainer", "draw", "carried_weight_lb", "win_odds")), CARD_WEIGHT, DISTANCE)


@dataclass(frozen=True)
class Holding:
    """A table that a sheet gives rows of."""

    table: Table
    sheet: Sheet
    only_fills: bool = False
    """The sheet is about something else, such as comments, and so never overrules a result."""


def columns_of(table: Table) -> tuple[Column, ...]:
    """All that is read for a table, with what may tell which horse a row is about."""
    others = [c for c in HORSE_COLUMNS if c.name not in table.schema and "horse_id" in table.key]
    return (*table.columns, *table.file_columns, *others)


def all_columns() -> list[Column]:
    return [column for table in TABLES.values() for column in columns_of(table)] + [RACE_ID]


def named_table(source: str) -> Table | None:
    """The table that a file or a workbook's sheet is named for."""
    name = file_name(source).rpartition(", sheet ")[2].lower()
    by_word = (table for table in TABLES.values() if any(word in name for word in table.file_words))
    return TABLES.get(name.partition(".")[0]) or next(by_word, None)


def facts_in_name(name: str) -> dict[str, Any]:
    """The race or horse that a file is named for: `results_2024-07-14_ST_R1.csv`, `form_H196.csv`."""
    parts = re.split(r"[\W_]", name.partition(".")[0].upper())
    day = re.search(r"(?<!\d)(?:19|20)\d\d([-_]?)\d\d\1\d\d(?!\d)", name)
    race = re.search(r"(?i)(?<![a-z])R(?:ace)?[ _-]?(\d\d?)(?![\d-])", name)
    facts = {
        "date": day and if_any(dates.day)(day[0].replace("_", "-")),
        "venue": day and next((part for part in parts if part in ("ST", "HV")), None),
        "race_no": day and race and int(race[1]),
        "horse_id": next(filter(None, map(club_id, parts)), None),
    }
    return {name: value for name, value in facts.items() if value}


def with_race_keys(sheets: Sequence[Sheet], findings: Findings) -> list[Sheet]:
    """The sheets, with a date and a race number for those that name their races only by an id that another explains."""
    keyed = [sheet for sheet in sheets if sheet.has(RACE_ID, DATE, RACE_NO)]
    if not keyed or not any(sheet.has(RACE_ID) and not sheet.has(DATE, RACE_NO) for sheet in sheets):
        return list(sheets)
    keys = pl.concat(pl.DataFrame({c.name: lenient(s, c) for c in (RACE_ID, DATE, RACE_NO)}) for s in keyed).unique()
    keys = keys.drop_nulls().unique("race_id", keep="none")

    def dated(sheet: Sheet) -> Sheet:
        if not sheet.has(RACE_ID) or sheet.has(DATE, RACE_NO) or named_table(sheet.source) not in (None, *of_races):
            return sheet
        found = lenient(sheet, RACE_ID).to_frame("race_id").join(keys, "race_id", "left", maintain_order="left")
        is_found = found["date"].is_not_null()
        cause = f"there is no such race in {keyed[0].source}, or more than one"
        findings.refuse(sheet.cells.filter(~is_found), sheet.header(RACE_ID), cause)
        return sheet.with_text(date=found["date"], race_no=found["race_no"]).where(is_found)

    of_races = [table for table in TABLES.values() if "race_no" in table.key]
    return list(map(dated, sheets))


def holdings(sheet: Sheet, findings: Findings) -> list[Holding]:
    sheet = _with_plain_meanings(sheet)
    named = named_table(sheet.source)
    own = [table for table in TABLES.values() if table not in MAIN_TABLES and _is_given(sheet, table, named)]
    if named and named not in (*own, *MAIN_TABLES) and named.file_words:
        findings.problems.append(with_suggestions(sheet, named))
        return []
    if named in own and named.file_words:
        own = [named]
    found = [Holding(table, sheet) for table in own]
    if any("horse_id" not in table.key for table in own):
        return found

    # A column that another table reads is not the runner's, unless the row is a whole result.
    is_whole = any(sheet.has(column) for column in OF_WHOLE_RESULTS) and sheet.has(RACE_NO)
    taken = [c for table in own for c in table.columns if c.name not in table.key and not is_whole]
    rest = sheet.without(*(text for column in taken for text in column.spellings))
    is_aside = not is_whole and (bool(own) or sheet.has(SECTION_TIMES[0]) or not sheet.has(RACE_NO))
    tables = list(_main_tables(rest, is_aside, is_of_races=all("race_no" in table.key for table in own)))
    found += [Holding(table, rest, is_aside and table is not HORSES) for table in tables]

    # A file that is named for a table, or looks like results, must be one: a misspelt key is an error.
    if named and (named in MAIN_TABLES or not found) and named not in (holding.table for holding in found):
        if not _missing(sheet, named):
            return [*found, Holding(named, sheet)]
        findings.problems.append(with_suggestions(sheet, named))
        return []
    if sheet.has(DATE, RACE_NO, HORSE_NO) and RACES in tables and RUNNERS not in tables and not own:
        findings.problems.append(with_suggestions(sheet, RUNNERS))
        return []
    return found


def _with_plain_meanings(sheet: Sheet) -> Sheet:
    """The sheet less what would mislead."""
    sheet = _with_margins(_with_placing(sheet))
    if sheet.has(RACE_NO) and not sheet.has(SEASON_RACE_NO):
        # In a horse's form, the race's number is the season's.
        numbers = lenient(sheet, Column("race_no", pl.Int32, "", aliases=RACE_NO.aliases))
        if (numbers > 20).sum() > len(numbers) / 2 and sheet.has(PLACE) and not lenient(sheet, HORSE_NO).max():
            sheet = sheet.with_text(season_race_no=sheet.text(*RACE_NO.spellings)).without(*RACE_NO.spellings)
    if "date" in sheet.implied and not sheet.has(RACE_NO):
        return sheet.without("date")
    return sheet


def _with_placing(sheet: Sheet) -> Sheet:
    placings = [at for _, at in matches(sheet.headers, PLACE.spellings)]
    if len(placings) > 1 and not sheet.cells[str(placings[0])].str.contains(FIRST_PLACE).any():
        # Beside `Pla.` or `Pos`, `Place` may be the odds, the dividend or the racecourse.
        sheet = sheet.with_header(placings[0], f"{sheet.headers[placings[0]]} left out")
    elif not placings and (rank := sheet.position(*VAGUE_PLACE_HEADERS)) is not None:
        # On a card it may be a tipster's, so it counts only beside something else of the result.
        is_result = any(map(sheet.has, (FINISH_TIME, LENGTHS_BEHIND, RUNNING_POSITIONS)))
        is_result |= header_key(sheet.headers[rank]) != "RANK"
        if (
            is_result
            and sheet.cells[str(rank)].str.contains(FIRST_PLACE).any()
            and sheet.cells[str(rank)].n_unique() > 2
        ):
            sheet = sheet.with_header(rank, PLACE.name)
    return sheet


def _with_margins(sheet: Sheet) -> Sheet:
    """`Margin` is behind the winner if it grows down the field. Otherwise it may be behind the horse ahead."""
    at = sheet.position("margin", "lengths", "beaten_lengths", "距離")
    if at is None or sheet.has(LENGTHS_BEHIND) or not sheet.has(PLACE):
        return sheet
    headed = sheet.with_header(at, LENGTHS_BEHIND.name)
    place, margin = lenient(headed, PLACE), lenient(headed, LENGTHS_BEHIND)
    steps = margin.diff().filter((place.diff() == 1) & (place > 2)).drop_nulls()
    return headed if len(steps) and (steps < 0).sum() <= len(steps) / 50 else sheet


def _missing(sheet: Sheet, table: Table) -> list[str]:
    has_horse = names_horse(sheet) or (table is not RUNNERS and "race_no" in table.key and sheet.has(HORSE_NO))
    return [name for name in table.key if not (has_horse if name == "horse_id" else gives(sheet, table.column(name)))]


def _is_given(sheet: Sheet, table: Table, named: Table | None) -> bool:
    """It has the table's key, a value, and something that the main tables do not have."""
    main = known_keys(column for main in MAIN_TABLES for column in columns_of(main))
    given = [column for column in table.columns if sheet.has(column)]
    is_marked = table is named or any(not known_keys([column]) & main for column in given)
    return (
        is_marked
        and not _missing(sheet, table)
        and any(gives(sheet, c) for c in table.columns if c.name not in table.key)
    )


def _main_tables(sheet: Sheet, is_aside: bool, is_of_races: bool) -> Iterator[Table]:
    def values(table: Table) -> set[str]:
        columns = (*table.columns, *table.file_columns)
        return {column.name for column in columns if column.name not in table.key and sheet.has(column)}

    has_id = gives(sheet, HORSE_ID)
    is_dated = is_of_races and sheet.has(DATE) and (sheet.has(RACE_NO) or (sheet.has(PLACE) and names_horse(sheet)))
    # Odds beside a number or a name are those of some moment on race day, and not the final ones.
    runner = values(RUNNERS) - (set() if has_id else {"horse_no", "win_odds"})
    has_runners = is_dated and bool(runner) and (names_horse(sheet) or (is_aside and sheet.has(HORSE_NO)))
    race = values(RACES) | ({"venue"} if gives(sheet, VENUE) else set())
    # A list of links or of anything else by race says nothing of the races but where they were.
    if is_dated and race and (has_runners or race != {"venue"} or not sheet.unused([*RACES.columns, RACE_ID])):
        yield RACES
    if has_runners:
        yield RUNNERS
    if names_horse(sheet) and values(HORSES) - (set() if has_id or has_runners else {"name", "name_zh"}):
        yield HORSES


def with_suggestions(sheet: Sheet, table: Table) -> str:
    """Which of the table's key the sheet lacks, and how its unknown headers might be mapped."""
    missing = _missing(sheet, table) or [name for name in table.schema if name not in table.key]
    return f"{sheet.lacks(*missing)} {suggestion(sheet, table)}".strip()


def suggestion(sheet: Sheet, table: Table = RUNNERS) -> str:
    tables = MAIN_TABLES if table in MAIN_TABLES else [table]
    wanted = [column for each in tables for column in each.columns if not sheet.has(column)]
    guesses: dict[str, str] = {}
    for header in sheet.unused(all_columns()):
        guess = _by_content(header, sheet.text(header), wanted) or likely_column(header, wanted)
        if guess:
            guesses[header] = guess
            wanted = [column for column in wanted if guess not in column.spellings]
    if not guesses:
        return "If it has that under another header, name it with --map HEADER=COLUMN." if any(sheet.headers) else ""
    options = (
        f'--map "{theirs}={ours}"' if " " in theirs else f"--map {theirs}={ours}" for theirs, ours in guesses.items()
    )
    others = listed((header for header in sheet.unused(all_columns()) if header not in guesses), 30)
    return f"Perhaps: {' '.join(options)}" + (f" (and likewise for {others})" if others else "")


def _by_content(header: str, texts: pl.Series, wanted: list[Column]) -> str | None:
    """The key column that the first cells look like. A race's number stays the same down its field."""
    sample = [text.strip() for text in texts.head(50).drop_nulls() if text.strip()]
    is_number = bool(re.search("(?i)no|num", header)) and all(re.fullmatch(r"1?\d", text) for text in sample)
    fits = {
        "date": all(len(text) > 5 and if_any(dates.day_first)(text) for text in sample),
        "horse_id": all(map(club_id, sample)),
        "race_no": is_number and sum(one != other for one, other in pairwise(sample)) <= len(sample) / 4,
        "horse_no": is_number,
    }
    names = {column.name for column in wanted}
    return next((name for name, is_fit in fits.items() if sample and is_fit and name in names), None)
