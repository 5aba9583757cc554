"""The two files of race day: a card, and the current odds."""

from contextlib import suppress
from pathlib import Path

import polars as pl

from horse_pipeline.errors import UserError
from horse_pipeline.notation import names
from horse_pipeline.progress import say
from horse_pipeline.seasons import now
from horse_pipeline.sources.brands import with_full_ids
from horse_pipeline.sources.columns import (
    ALIASES,
    COLUMNS,
    HEADERS,
    SOURCE,
    headers,
    one_row_per_key,
    read_column,
    read_rows,
)
from horse_pipeline.sources.tabular import ROW, Headers, Sheet, read_sheets
from horse_pipeline.warehouse.checks import require_valid
from horse_pipeline.warehouse.history import History
from horse_pipeline.warehouse.merge import merge
from horse_pipeline.warehouse.schema import WITHDRAWN_STATUSES
from horse_pipeline.warehouse.tables.horses import HORSES
from horse_pipeline.warehouse.tables.races import RACES
from horse_pipeline.warehouse.tables.runners import RUNNERS

MAX_BYTES = 10_000_000
CARD_COLUMNS = ("horse_no", "venue", "distance_m", "jockey", "trainer", "carried_weight_lb", "draw")
ODDS_HEADERS = headers(
    {name: ALIASES[name] for name in ("date", "race_no", "horse_no")}
    | {"win_odds": ["odds", "current_odds", "current_win_odds", "latest_odds", "live_odds"]}
    | dict.fromkeys(("horse", "win", "status"), ())
)


def read_card(path: Path, known: pl.DataFrame | None = None) -> History:
    """A card's races, runners and horses, with no result. `known` horses give brand codes their full ids."""
    parts: dict[str, list[pl.DataFrame]] = {"races": [], "runners": [], "horses": []}
    for sheet in _sheets(path, HEADERS):
        sheet.require(*RUNNERS.key, *CARD_COLUMNS)
        if sheet.ignored:
            say(f"Columns not used in {sheet.source}: {', '.join(map(repr, sheet.ignored))}.")
        before = sheet.without(*RACES.results, *RUNNERS.results)
        runners = read_rows(before, RUNNERS).with_columns(status=_withdrawals(sheet))
        declared = runners.filter(pl.col("status").is_null())
        sheet.refuse(declared.filter(pl.col("horse_no").is_null()), "horse_no", "it is empty for a declared horse")
        races = read_rows(before, RACES)
        for name in ("venue", "distance_m"):
            sheet.refuse(races.filter(pl.col(name).is_null().all().over(RACES.key)), name, "it is empty")
        # The card itself shows the age, so it is known by race day.
        seen_on = pl.min_horizontal("age_seen_on", races["date"].min(), now().date())
        parts["races"].append(races)
        parts["runners"].append(runners)
        parts["horses"].append(read_rows(before, HORSES).with_columns(age_seen_on=seen_on))
    tables = {
        table.name: one_row_per_key(pl.concat(parts[table.name]), table.key) for table in (RACES, RUNNERS, HORSES)
    }
    try:
        card = merge(History.of(), with_full_ids(History.of(**tables), known))
        require_valid(card)
    except UserError as error:
        raise UserError(f"{path}: {error}") from error
    return card


def read_odds(path: Path) -> pl.DataFrame:
    """race_no, horse_no, win_odds and, if the file has it, date. Odds are null for a withdrawn horse.

    A horse whose odds are left empty has no row: that it has no price does not mean that it is withdrawn.
    """
    rows = pl.concat([_odds(sheet) for sheet in _sheets(path, ODDS_HEADERS)], how="diagonal")
    key = [name for name in ("date", "race_no", "horse_no") if name in rows]
    if rows.is_empty():
        raise UserError(f"{path}: it gives no odds.")
    rows = one_row_per_key(rows, key).sort(key)
    return rows.select("race_no", "horse_no", "win_odds", *key[:-2])


def _odds(sheet: Sheet) -> pl.DataFrame:
    # Beside a number, `horse` is a name; beside odds, `win` is something else.
    for name, stand_in in (("horse_no", "horse"), ("win_odds", "win")):
        if sheet.has(stand_in) and not sheet.has(name):
            sheet = sheet.also(**{name: stand_in})
    sheet.require("race_no", "horse_no", "win_odds")
    is_withdrawn = _withdrawals(sheet, "win_odds").is_not_null()
    sheet = sheet.rewritten(win_odds=pl.when(~is_withdrawn).then("win_odds"))
    key = [name for name in ("date", "race_no", "horse_no") if sheet.has(name)]
    rows = sheet.cells.select(
        *(read_column(sheet, name) for name in (*key, "win_odds")),
        ROW,
        pl.lit(sheet.source).alias(SOURCE),
        withdrawn=is_withdrawn,
    )
    rows = rows.filter(pl.col("win_odds").is_not_null() | (pl.col("withdrawn") & pl.col("horse_no").is_not_null()))
    sheet.require_values(rows, *key)
    return rows


def _sheets(path: Path, known: Headers) -> list[Sheet]:
    """The file's table. In a workbook, every sheet that lists horses by number, such as one for each race."""
    sheets = [sheet for sheet in read_sheets(path, known, MAX_BYTES) if sheet.cells.height]
    if not sheets:
        raise UserError(f"{path}: it has no rows. It needs a header row, then one row for each horse.")
    return [sheet for sheet in sheets if sheet.has("race_no", "horse_no")] or sheets[:1]


def _withdrawals(sheet: Sheet, also_in: str = "place") -> pl.Series:
    """The withdrawal code of each row that has one, as its status or in another column."""

    def code(text: str) -> str | None:
        with suppress(ValueError):
            return names.placing(text)[0]
        return None

    codes = read_column(sheet, "status").fill_null(read_column(sheet, also_in, COLUMNS["status"], code))
    return pl.select(pl.when(codes.is_in(WITHDRAWN_STATUSES)).then(codes)).to_series()
