"""Kaggle's two sets of Hong Kong races, each a file of races and a file of runners joined by race_id."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import polars as pl

from horse_pipeline.errors import UserError
from horse_pipeline.sources.columns import headers, identifier, one_row_per_key, read_column, read_horses, read_rows
from horse_pipeline.sources.tabular import ROW, Sheet
from horse_pipeline.warehouse.history import History
from horse_pipeline.warehouse.schema import Column, Table
from horse_pipeline.warehouse.store import Kind
from horse_pipeline.warehouse.tables.dividends import DIVIDENDS
from horse_pipeline.warehouse.tables.races import RACES
from horse_pipeline.warehouse.tables.runners import RUNNERS


def _numbered(prefix: str, count: int) -> list[str]:
    return [f"{prefix}{number}" for number in range(1, count + 1)]


SECTIONS = 6
GDALEY_POOLS = {"WIN": 2, "PLACE": 4}
GDALEY_CLASSES = {6: "Griffin", 11: "Group 1", 12: "Group 2", 13: "Group 3"} | {n: f"Class {n}" for n in range(1, 6)}
GDALEY_NO_VALUE = 999
SEXES = ("Gelding", "Horse", "Colt", "Mare", "Filly", "Rig")

OWN_COLUMNS = (
    *("race_id", "config", "horse_ratings", "result", "horse_country", "horse_type", "jockey_id", "trainer_id"),
    *("track", "track_condition", "length_behind_winner"),
    *(name for prefix in ("time", "position_sec", "running_position_") for name in _numbered(prefix, SECTIONS)),
    *(
        name
        for pool, count in GDALEY_POOLS.items()
        for part in ("combination", "dividend")
        for name in _numbered(f"{pool.lower()}_{part}", count)
    ),
)
HEADERS = headers(dict.fromkeys(OWN_COLUMNS, ()))


@dataclass(frozen=True)
class KaggleSet:
    name: str
    kind: Kind
    files: tuple[str, str]
    """What its races and its runners are called when downloaded."""
    marks: tuple[str, str]
    """A column by which each of the two is known, whatever it is called now."""
    read: Callable[[Sheet, Sheet], History]
    note: str

    def owns(self, sheet: Sheet) -> bool:
        return sheet.has("race_id") and any(sheet.has(mark) for mark in self.marks)

    def history(self, sheets: Sequence[Sheet]) -> History:
        found = [[sheet for sheet in sheets if sheet.has("race_id", mark)] for mark in self.marks]
        if [len(each) for each in found] != [1, 1]:
            raise UserError(
                f"{sheets[0].source}: Kaggle's {self.name} set is two files, {' and '.join(self.files)}. "
                "Import a folder that holds one of each."
            )
        (races,), (runners,) = found
        if runners.cells.is_empty():
            raise UserError(f"{runners.source}: it has a header and no rows to import.")
        return self.read(races, _dated(runners, races))


def _numbers(sheet: Sheet, name: str, dtype: type[pl.DataType] = pl.Float64) -> pl.Series:
    return read_column(sheet, name, Column(name, dtype, "A number that is checked later", bounds=(0, 9999)))


def _sections(sheet: Sheet, prefix: str, dtype: type[pl.DataType]) -> pl.Expr:
    """One section a column, as one text."""
    numbers = [_numbers(sheet, name, dtype) for name in _numbered(prefix, SECTIONS)]
    is_whole = pl.all_horizontal(number.ne_missing(GDALEY_NO_VALUE) for number in numbers)
    return pl.when(is_whole).then(pl.concat_str(numbers, separator=" ", ignore_nulls=True))


def _with_race_id(sheet: Sheet) -> pl.DataFrame:
    return sheet.cells.with_columns(read_column(sheet, "race_id", Column("race_id", pl.String, "Id"), identifier))


def _dated(runners: Sheet, races: Sheet) -> Sheet:
    """The runners with the date and number of their race."""
    races.require(*RACES.key)
    keys = _with_race_id(races).select("race_id", *(read_column(races, name).cast(str) for name in RACES.key), ROW)
    races.require_values(keys, "race_id", *RACES.key)
    keys = keys.unique(["race_id", *RACES.key], keep="first").sort(ROW)
    races.refuse(keys.filter(~pl.col("race_id").is_first_distinct()), "race_id", "another race has the same id")
    cells = _with_race_id(runners).drop(RACES.key, strict=False)
    cells = cells.join(keys.drop(ROW), on="race_id", how="left", maintain_order="left")
    runners.refuse(cells.filter(pl.col("date").is_null()), "race_id", f"there is no such race in {races.source}")
    return replace(runners, cells=cells, headers=runners.headers | {name: name for name in RACES.key})


def _table(sheet: Sheet, table: Table) -> pl.DataFrame:
    return one_row_per_key(read_rows(sheet, table), table.key)


def _lantanacamara(races: Sheet, runners: Sheet) -> History:
    races = races.also(surface="track", course="track", going="track_condition")
    races = races.rewritten(season_race_no=pl.col("race_id").str.extract("-([0-9]+)"))
    race_rows = _table(races, RACES)
    runners = runners.also(lengths_behind="length_behind_winner")
    runners = runners.rewritten(running_positions=_sections(runners, "running_position_", pl.Int32))
    # Two withdrawn horses have no code in place of a placing.
    is_unplaced = pl.all_horizontal(pl.col("status", "draw", "finish_time_s").is_null())
    runner_rows = _table(runners, RUNNERS).with_columns(
        status=pl.when(is_unplaced).then(pl.lit("W")).otherwise("status")
    )
    return History.of(races=race_rows, runners=runner_rows, horses=read_horses(runners))


def _gdaley(races: Sheet, runners: Sheet) -> History:
    """Age, rating and gear are left out. Most are filler, and the rest belong to the horses that raced on for years,
    so that having one foretells a win."""
    races = races.also(course="config", rating_band="horse_ratings")
    code = Column("code", pl.Int32, "A number that stands for a word", bounds=(0, 99))
    is_turf = read_column(races, "surface", replace(code, bounds=(0, 1))) == 0
    races = races.rewritten(
        surface=pl.when(is_turf).then(pl.lit("TURF")).when(~is_turf).then(pl.lit("AWT")),
        course=pl.when(is_turf).then("course"),
        race_class=read_column(races, "race_class", code).replace_strict(GDALEY_CLASSES, default=None),
        rating_band=pl.when(pl.col("rating_band").str.contains("[0-9]")).then("rating_band"),
    )
    race_rows = _table(races, RACES)

    runners = runners.also(place="result", jockey="jockey_id", trainer="trainer_id")
    runners = runners.also(origin="horse_country", sex="horse_type")
    behind, weight = _numbers(runners, "lengths_behind"), _numbers(runners, "body_weight_lb")
    runners = runners.rewritten(
        running_positions=_sections(runners, "position_sec", pl.Int32),
        sectional_times_s=_sections(runners, "time", pl.Float64),
        lengths_behind=pl.when(behind != GDALEY_NO_VALUE).then(behind.cast(str)),
        # A weight with a fraction is an average that stands in for a missing one.
        body_weight_lb=pl.when(weight % 1 == 0).then(weight.cast(str)),
        # Some horses have their colour here.
        sex=pl.when(read_column(runners, "sex").is_in(SEXES)).then("sex"),
    )
    horses, dividends = read_horses(runners), _gdaley_dividends(races)
    return History.of(races=race_rows, runners=_table(runners, RUNNERS), horses=horses, dividends=dividends)


def _gdaley_dividends(races: Sheet) -> pl.DataFrame:
    paid = []
    for pool, count in GDALEY_POOLS.items():
        for number in range(1, count + 1):
            column = f"{pool.lower()}_{{}}{number}"
            sheet = races.also(combination=column.format("combination"), dividend_hkd=column.format("dividend"))
            cells = sheet.cells.filter(read_column(sheet, "combination").is_not_null())
            paid.append(read_rows(replace(sheet, cells=cells).rewritten(pool=pl.lit(pool)), DIVIDENDS))
    return one_row_per_key(pl.concat(paid), DIVIDENDS.key)


SETS = (
    KaggleSet(
        "lantanacamara",
        "real",
        ("race-result-race.csv", "race-result-horse.csv"),
        ("track_condition", "running_position_1"),
        _lantanacamara,
        "Kaggle's lantanacamara set caps odds at 99, so it only fills in what other sources have not given.",
    ),
    KaggleSet(
        "gdaley",
        "anonymous",
        ("races.csv", "runs.csv"),
        ("config", "horse_country"),
        _gdaley,
        "Kaggle's gdaley set has anonymous ids and shifted dates. Its ages, ratings and gear are not to be believed, "
        "and were left out.",
    ),
)
