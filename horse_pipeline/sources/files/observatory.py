"""The Hong Kong Observatory's daily CSVs: one measure at one station in each."""

from dataclasses import replace

import polars as pl

from horse_pipeline.errors import UserError
from horse_pipeline.notation.text import squeezed
from horse_pipeline.sources.files.cells import lenient, one_row_per_key, read_rows
from horse_pipeline.sources.files.findings import Findings
from horse_pipeline.sources.files.sheets import Sheet
from horse_pipeline.warehouse.schema import Column
from horse_pipeline.warehouse.tables.observatory import OBSERVATORY
from horse_pipeline.warehouse.tables.weather import WEATHER

KEY = list(OBSERVATORY.key)
FIRST_YEAR = 1980

YEAR = Column("year", pl.Int32, "Year", bounds=(1800, 2099))
CALENDAR = (YEAR, Column("month", pl.Int32, "Month", bounds=(1, 12)), Column("day", pl.Int32, "Day", bounds=(1, 31)))
VALUE = Column("value", pl.Float64, "The reading")
COMPLETENESS = Column("completeness", pl.String, "# for an incomplete day", aliases=("data completeness",))
COLUMNS = (*CALENDAR, VALUE, COMPLETENESS)
MEASURES = {
    "Mean Temperature": "temperature_c",
    "Mean Relative Humidity": "humidity_pct",
    "Total Rainfall": "rain_mm",
    "Mean Pressure": "pressure_hpa",
    "Mean Wind Speed": "wind_speed_kmh",
    "Prevailing Wind Direction": "wind_direction_deg",
}
STATIONS = {"Sha Tin": "SHA", "Happy Valley": "HPV", "King's Park": "KP", "Hong Kong Observatory": "HKO"}
NEAREST_FIRST = {"ST": ["SHA", "KP", "HKO", "HPV"], "HV": ["HPV", "HKO", "KP", "SHA"]}


def is_observatory(sheet: Sheet) -> bool:
    return sheet.has(*CALENDAR, VALUE)


def read_readings(sheet: Sheet, findings: Findings) -> pl.DataFrame:
    """The date, station, measure and value of each day that has a complete reading."""
    measure, station = _in_title(sheet, MEASURES, "measure"), _in_title(sheet, STATIONS, "station")
    sheet = sheet.where((lenient(sheet, YEAR) >= FIRST_YEAR).fill_null(True))
    if sheet.has(COMPLETENESS):
        sheet = sheet.where(~sheet.text(*COMPLETENESS.spellings).str.contains("#").fill_null(False))
    value = replace(VALUE, bounds=WEATHER.column(measure).bounds, otherwise=_without_number)
    rows = read_rows(sheet, (*CALENDAR, value), findings=findings).drop_nulls("value")
    rows = rows.with_columns(
        date=pl.format("{}-{}-{}", "year", "month", "day").str.to_date("%Y-%m-%d", strict=False),
        station=pl.lit(station),
        measure=pl.lit(measure),
    )
    findings.refuse(
        rows.filter(pl.col("date").is_null()), sheet.header(CALENDAR[2]), "year, month and day make no date"
    )
    return one_row_per_key(rows.drop_nulls("date"), KEY, [value], findings).select(*KEY, "value").drop_nulls()


def _without_number(text: str) -> float | None:
    """Stars stand for no reading, and a trace of rain is less than 0.05 mm."""
    if set(text.strip()) != {"*"} and squeezed(text) != "TRACE":
        raise ValueError("expected a number")
    return 0.0 if squeezed(text) else None


def _in_title(sheet: Sheet, choices: dict[str, str], what: str) -> str:
    for words, choice in choices.items():
        if squeezed(words) in squeezed(sheet.title):
            return choice
    raise UserError(
        f"{sheet.source}: its title names no {what} that is used here ({', '.join(choices)}). "
        "Keep the Observatory's title lines, or leave the file out."
    )


def combined(readings: list[pl.DataFrame]) -> pl.DataFrame:
    """One value for each day, station and measure: the last given."""
    return pl.concat(readings).unique(KEY, keep="last").sort(KEY)


def daily_weather(readings: pl.DataFrame) -> pl.DataFrame:
    """Each course's weather by day, every measure from the nearest station that has it."""
    courses = []
    for venue, stations in NEAREST_FIRST.items():
        nearest = readings.sort(pl.col("station").cast(pl.Enum(stations))).unique(["date", "measure"], keep="first")
        days = nearest.pivot("measure", index="date", values="value")
        courses.append(WEATHER.conform(days.with_columns(venue=pl.lit(venue), hour=0, span_h=24, is_forecast=False)))
    return WEATHER.conform(pl.concat(courses))
