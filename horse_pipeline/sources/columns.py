"""Turns a sheet's text into the schema's columns, or says which cell is wrong and why."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import polars as pl

from horse_pipeline.errors import UserError
from horse_pipeline.notation import names
from horse_pipeline.sources.cells import date_reader, number_reader, truth
from horse_pipeline.sources.tabular import ROW, Sheet
from horse_pipeline.warehouse.schema import FINISHED, Column, Table
from horse_pipeline.warehouse.tables import TABLES
from horse_pipeline.warehouse.tables.horses import HORSES

SOURCE = "source"
NOT_A_VALUE = re.compile(r"[\x00-\x08\x0e-\x1b\x7f]|^#(ERROR!|REF!|VALUE!|DIV/0!|NUM!|NULL!|NAME\?)$")
COLUMNS = {column.name: column for table in reversed(TABLES.values()) for column in table.columns}

ALIASES = {
    "date": ("race_date", "meeting_date"),
    "race_no": ("race", "race_number", "race_num"),
    "venue": ("racecourse",),
    "race_class": ("class",),
    "distance_m": ("dist", "race_distance"),
    "horse_id": ("brand_no", "brand"),
    "horse_no": ("no", "number", "horse_number", "horse_num", "saddlecloth"),
    "carried_weight_lb": ("actual_weight", "act_wt", "weight_carried"),
    "body_weight_lb": ("declared_weight", "horse_weight", "declared_horse_weight", "declar_horse_wt"),
    "draw": ("dr", "barrier"),
    "official_rating": ("rtg",),
    "place": ("pla", "placing", "finishing_position"),
    "lengths_behind": ("lbw",),
    "running_positions": ("running_position",),
    "win_odds": ("odds",),
    "name": ("horse_name", "horse"),
    "colour": ("color",),
}


def headers(spellings: Mapping[str, Iterable[str | None]]) -> dict[str, str]:
    """Each column's name by its own name and its other spellings."""
    return {names.squeezed(text): name for name, others in spellings.items() for text in (name, *others) if text}


HEADERS = headers({name: (column.header, *ALIASES.get(name, ())) for name, column in COLUMNS.items() if name != "odds"})


def _clock(text: str) -> str:
    """A spreadsheet keeps a time as a moment of its day zero."""
    return re.sub(r"^(1899-12-3[01]|1904-01-01) ", "", text.strip())


def identifier(text: str) -> str:
    """Some programs write the anonymous id 17 as 17.0."""
    return re.sub(r"^([0-9]+)[.,]0$", r"\1", names.tidy(text))


READERS: dict[str, Callable[[str], Any]] = {
    "venue": names.venue,
    "race_class": names.race_class,
    "rating_band": names.rating_band,
    "surface": names.surface,
    "course": names.course,
    "going": names.going,
    "post_time": lambda text: names.post_time(_clock(text)),
    "horse_id": lambda text: identifier(text).upper(),
    "jockey": lambda text: names.rider(identifier(text))[0],
    "trainer": identifier,
    "gear": names.gear,
    "status": lambda text: names.placing(text)[0],
    "place": lambda text: names.placing(text)[1],
    "lengths_behind": names.margin,
    "finish_time_s": lambda text: names.seconds(_clock(text)),
    "running_positions": names.running_positions,
    "sectional_times_s": names.sectional_times,
    "pool": names.pool,
    **dict.fromkeys(("race_name", "name", "origin", "import_type", "cancellation"), names.upper),
    **dict.fromkeys(("colour", "sex", "condition"), lambda text: names.tidy(text).title().removesuffix(".")),
}
AS_STORED = {
    "sectional_times_s": r"^[0-9]{2}\.[0-9]{2}( [0-9]{2}\.[0-9]{2})*$",
    "running_positions": r"^[1-9][0-9]?( [1-9][0-9]?)*$",
}
"""Cells that need no reading, in the columns where nearly every cell differs."""


def read_column(
    sheet: Sheet, name: str, column: Column | None = None, read: Callable[[str], Any] | None = None
) -> pl.Series:
    """The sheet's column `name` as values of the schema's `column`. Each distinct text is read once."""
    column = column or COLUMNS[name]
    if not sheet.has(name):
        return pl.repeat(None, sheet.cells.height, dtype=column.dtype, eager=True).alias(column.name)
    cells = sheet.cells[name]
    distinct = cells.unique(maintain_order=True).drop_nulls()
    if column.name in AS_STORED:
        distinct = distinct.filter(~distinct.str.contains(AS_STORED[column.name]))
    texts = distinct.to_list()
    read = read or _reader(column, texts)
    values = []
    for text in texts:
        try:
            if NOT_A_VALUE.search(text):
                raise ValueError("it is a formula's error, or has a control character in it")
            is_blank = names.is_blank(text) and (column.name, text.strip()) != ("gear", names.NO_GEAR)
            values.append(None if is_blank else _within(column, read(text)))
        except ValueError as error:
            row = sheet.cells[ROW].filter(cells == text)[0]
            raise sheet.error(row, name, f"cannot read {text[:60]!r}: {error}") from error
    new = pl.Series(values, dtype=column.dtype)
    if column.name in AS_STORED:
        return cells.replace(distinct, new).alias(column.name)
    return cells.replace_strict(distinct, new, default=None, return_dtype=column.dtype).alias(column.name)


def _reader(column: Column, texts: list[str]) -> Callable[[str], Any]:
    if column.name in READERS:
        return READERS[column.name]
    if column.dtype == pl.Date:
        return date_reader(texts)
    if column.dtype.is_numeric():
        return number_reader(texts, column.dtype.is_integer(), column.bounds)
    return truth if column.dtype == pl.Boolean else names.tidy


def _within(column: Column, value: Any) -> Any:
    if value is not None and (
        (column.bounds and not column.bounds[0] <= value <= column.bounds[1])
        or (column.values and value not in column.values)
    ):
        raise ValueError(f"expected {column.allowed}")
    return value


def read_rows(sheet: Sheet, table: Table) -> pl.DataFrame:
    """The sheet's rows as the table's columns, with the source and row that each came from."""
    sheet.require(*table.key)
    rows = pl.DataFrame([*(read_column(sheet, column.name, column) for column in table.columns), sheet.cells[ROW]])
    if table.name == "runners":
        rows = _with_implied_values(sheet, rows)
    if table.name == "dividends":
        rows = _with_ordered_combinations(sheet, rows)
    sheet.require_values(rows, *table.key)
    return rows.with_columns(pl.lit(sheet.source).alias(SOURCE))


def read_horses(sheet: Sheet) -> pl.DataFrame:
    """The sheet's horses. Dated rows may show one renamed or gelded: the last word stands, but the first age."""
    rows = read_rows(sheet, HORSES)
    if not sheet.has("date"):
        return rows
    ages = ("age", "age_seen_on")
    horses = (
        rows.sort(read_column(sheet, "date"), maintain_order=True)
        .group_by(HORSES.key, maintain_order=True)
        .agg(
            pl.exclude(ages).drop_nulls().last(),
            pl.col(ages).sort_by(pl.col("age").is_null(), "age_seen_on", nulls_last=True).first(),
        )
    )
    return horses.select(rows.columns)


def _with_implied_values(sheet: Sheet, rows: pl.DataFrame) -> pl.DataFrame:
    """The Club prints status and place in one column, and people keep that under either header."""
    status, place = pl.col("status"), pl.col("place")
    rows = rows.with_columns(
        other_status=read_column(sheet, "place", COLUMNS["status"]),
        other_place=read_column(sheet, "status", COLUMNS["place"]),
    )
    contradictions = rows.filter((status != pl.col("other_status")) | (place != pl.col("other_place")))
    sheet.refuse(contradictions, "place", f"it contradicts the status; only a horse that {FINISHED} has a place")
    rows = rows.with_columns(status.fill_null(pl.col("other_status")), place.fill_null(pl.col("other_place")))
    if sheet.has("jockey"):
        claims = read_column(sheet, "jockey", COLUMNS["claim_lb"], lambda text: names.rider(text)[1])
        rows = rows.with_columns(pl.col("claim_lb").fill_null(claims))
    if sheet.has("lengths_behind"):
        is_dashed_winner = (place == 1) & sheet.cells["lengths_behind"].str.contains(r"^\s*-+\s*$")
        rows = rows.with_columns(lengths_behind=pl.when(is_dashed_winner).then(0.0).otherwise("lengths_behind"))
    return rows.drop("other_status", "other_place")


def _with_ordered_combinations(sheet: Sheet, rows: pl.DataFrame) -> pl.DataFrame:
    both = pl.concat_str("pool", pl.lit(": "), "combination").alias("combination")
    pooled = replace(sheet, cells=rows.select(ROW, both))
    return rows.with_columns(
        read_column(pooled, "combination", read=lambda text: names.combination(*text.split(": ", 1)))
    )


def one_row_per_key(rows: pl.DataFrame, key: Sequence[str]) -> pl.DataFrame:
    """Rows that repeat a key become one, unless they disagree."""
    is_repeated = pl.len().over(key) > 1
    repeated = rows.filter(is_repeated)
    if repeated.is_empty():
        return rows
    values = [name for name in rows.columns if name not in (*key, ROW, SOURCE)]
    for name in values:
        given = repeated.drop_nulls(name).with_columns(
            pl.col(name, ROW, SOURCE).first().over(key).name.prefix("first_")
        )
        for row in given.filter(pl.col(name) != pl.col(f"first_{name}")).head(1).iter_rows(named=True):
            header = (name in COLUMNS and COLUMNS[name].header) or name
            other = f"row {row['first_row']}"
            if row[SOURCE] != row["first_source"]:
                other += f" of {row['first_source']}"
            raise UserError(
                f"{row[SOURCE]}, row {row[ROW]}, column {header}: it is {row[name]}, but {other} "
                f"gives {row[f'first_{name}']} for the same {', '.join(key)}."
            )
    joined = repeated.group_by(key, maintain_order=True).agg(pl.all().drop_nulls().first())
    return pl.concat([rows.filter(~is_repeated), joined.select(rows.columns)])
