"""Kaggle's two sets of Hong Kong races, each a file of races and a file of runners joined by race_id."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace

import polars as pl

from horse_pipeline.errors import UserError
from horse_pipeline.sources import names
from horse_pipeline.sources.columns import headers, one_row_per_key, read_column, read_rows
from horse_pipeline.sources.tabular import ROW, Sheet
from horse_pipeline.warehouse.schema import DIVIDENDS, HORSES, RACES, RUNNERS, Column, History, Table
from horse_pipeline.warehouse.store import Kind


def _numbered(prefix: str, count: int) -> list[str]:
    return [f"{prefix}{number}" for number in range(1, count + 1)]


SECTIONS = 6
GDALEY_POOLS = {"WIN": 2, "PLACE": 4}
GDALEY_CLASSES = {6: "Griffin", 11: "Group 1", 12: "Group 2", 13: "Group 3"} | {n: f"Class {n}" for n in range(1, 6)}
GDALEY_NO_VALUE = r"^\s*999([.,]0*)?\s*$"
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
        return self.read(found[0][0], found[1][0])


def _spaced(sheet: Sheet, columns: Iterable[str]) -> pl.Series:
    """One section a column, as one text."""
    numbers = [read_column(sheet, name, Column(name, pl.String, "One section")) for name in columns]
    return pl.select(pl.concat_str(numbers, separator=" ", ignore_nulls=True)).to_series()


def _dated(runners: Sheet, races: Sheet) -> Sheet:
    """The runners with the date and number of their race."""
    races.require(*RACES.key)
    race_id = pl.col("race_id").str.strip_chars()
    keys = races.cells.select(race_id, *RACES.key, ROW).unique(["race_id", *RACES.key], keep="first").sort(ROW)
    races.refuse(keys.filter(~race_id.is_first_distinct()), "race_id", "another race has the same id")
    cells = runners.cells.with_columns(race_id).join(keys.drop(ROW), on="race_id", how="left", maintain_order="left")
    runners.refuse(cells.filter(pl.col("date").is_null()), "race_id", f"there is no such race in {races.source}")
    return replace(runners, cells=cells, headers=runners.headers | {name: name for name in RACES.key})


def _table(sheet: Sheet, table: Table) -> pl.DataFrame:
    return one_row_per_key(read_rows(sheet, table), table.key)


def _lantanacamara(races: Sheet, runners: Sheet) -> History:
    races = races.also(surface="track", course="track", going="track_condition")
    races = races.rewritten(season_race_no=pl.col("race_id").str.extract("-([0-9]+)"))
    race_rows = _table(races, RACES)
    runners = _dated(runners, races).also(lengths_behind="length_behind_winner")
    runners = runners.rewritten(running_positions=_spaced(runners, _numbered("running_position_", SECTIONS)))
    # Two withdrawn horses have no code in place of a placing.
    is_unplaced = pl.all_horizontal(pl.col("status", "draw", "finish_time_s").is_null())
    runner_rows = _table(runners, RUNNERS).with_columns(
        status=pl.when(is_unplaced).then(pl.lit("W")).otherwise("status")
    )
    return History.of(races=race_rows, runners=runner_rows, horses=_table(runners, HORSES))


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

    runners = _dated(runners, races).also(place="result", jockey="jockey_id", trainer="trainer_id")
    runners = runners.also(origin="horse_country", sex="horse_type")
    times = [name for name in _numbered("time", SECTIONS) if runners.has(name)]
    has_all_times = ~pl.any_horizontal(False, *(pl.col(name).str.contains(GDALEY_NO_VALUE) for name in times))
    runners.require("lengths_behind", "body_weight_lb")
    runners = runners.rewritten(
        running_positions=_spaced(runners, _numbered("position_sec", SECTIONS)),
        sectional_times_s=pl.when(has_all_times).then(_spaced(runners, times)),
        lengths_behind=pl.col("lengths_behind").str.replace(GDALEY_NO_VALUE, ""),
        # A weight with a fraction is an average that stands in for a missing one.
        body_weight_lb=pl.when(~pl.col("body_weight_lb").str.contains("[.][0-9]?[1-9]|,[0-9]{4}")).then(
            "body_weight_lb"
        ),
        # Some horses have their colour here.
        sex=pl.when(pl.col("sex").str.strip_chars().str.to_titlecase().is_in(SEXES)).then("sex"),
    )
    horses = read_rows(runners, HORSES).group_by("horse_id").agg(pl.col("origin", "sex").drop_nulls().last())
    return History.of(
        races=race_rows, runners=_table(runners, RUNNERS), horses=horses, dividends=_gdaley_dividends(races)
    )


def _gdaley_dividends(races: Sheet) -> pl.DataFrame:
    paid = []
    for pool, count in GDALEY_POOLS.items():
        for number in range(1, count + 1):
            column = f"{pool.lower()}_{{}}{number}"
            sheet = races.also(combination=column.format("combination"), dividend_hkd=column.format("dividend"))
            cells = sheet.cells.filter(~pl.col("combination").str.strip_chars().str.to_uppercase().is_in(names.BLANKS))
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
