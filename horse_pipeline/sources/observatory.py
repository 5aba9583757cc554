"""The Hong Kong Observatory's daily CSVs: one measure at one station in each."""

from dataclasses import replace

import polars as pl

from horse_pipeline.errors import UserError
from horse_pipeline.notation.names import squeezed
from horse_pipeline.sources.columns import COLUMNS, headers, one_row_per_key, read_column
from horse_pipeline.sources.tabular import ROW, Sheet
from horse_pipeline.warehouse.schema import Column
from horse_pipeline.warehouse.tables.weather import WEATHER

TABLE = "observatory"
"""The readings by station, which are stored so that the nearest station wins in whatever order files come."""
KEY = ["date", "station", "measure"]
FIRST_YEAR = 1980

HEADERS = headers(
    {
        "year": ["年/Year"],
        "month": ["月/Month"],
        "day": ["日/Day"],
        "value": ["數值/Value"],
        "completeness": ["數據完整性/data Completeness"],
    }
)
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
CALENDAR = {"year": (1800, 2099), "month": (1, 12), "day": (1, 31)}


def is_observatory(sheet: Sheet) -> bool:
    return sheet.has(*CALENDAR, "value")


def read_readings(sheet: Sheet) -> pl.DataFrame:
    """The date, station, measure and value of each day that has a complete reading."""
    measure, station = _in_title(sheet, MEASURES, "measure"), _in_title(sheet, STATIONS, "station")
    year, month, day = (
        read_column(sheet, name, Column(name, pl.Int32, name, bounds=CALENDAR[name])) for name in CALENDAR
    )
    # A trace of rain is less than 0.05 mm.
    value = pl.col("value").str.replace(r"^\s*\*+\s*$", "").str.replace(r"(?i)^\s*trace\s*$", "0")
    is_wanted = (year >= FIRST_YEAR).fill_null(True)
    if sheet.has("completeness"):
        is_wanted &= ~sheet.cells["completeness"].str.contains("#")
    dates = pl.format("{}-{}-{}", year, month, day).str.to_date("%Y-%m-%d", strict=False)
    sheet = replace(sheet, cells=sheet.cells.with_columns(value, date=dates).filter(is_wanted))
    rows = sheet.cells.select(
        "date",
        ROW,
        station=pl.lit(station),
        measure=pl.lit(measure),
        value=read_column(sheet, "value", COLUMNS[measure]),
        source=pl.lit(sheet.source),
    ).drop_nulls("value")
    sheet.refuse(rows.filter(pl.col("date").is_null()), "day", "year, month and day make no date")
    return one_row_per_key(rows, KEY).select(*KEY, "value")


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
