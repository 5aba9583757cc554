"""The table `weather`."""

import polars as pl

from horse_pipeline.notation.text import tidy
from horse_pipeline.warehouse.rows import among, except_, overlay
from horse_pipeline.warehouse.schema import (
    DATE,
    VENUE,
    Column,
    Merging,
    Table,
)


def _merge(merging: Merging) -> pl.DataFrame:
    """A forecast never replaces a reading."""
    old, new, key = merging.old["weather"], merging.new["weather"], list(WEATHER.key)
    outdated = among(new.filter("is_forecast"), old.filter(~pl.col("is_forecast")), key)
    return overlay(WEATHER, old, except_(new, outdated, key))


WEATHER = Table(
    "weather",
    "The weather at one course over one hour, or over a whole day",
    ("date", "venue", "hour", "span_h"),
    (
        DATE,
        VENUE,
        Column("hour", pl.Int32, "Hour of the reading, Hong Kong time; 0 for a whole day", bounds=(0, 23)),
        Column("span_h", pl.Int32, "1 for an hourly reading, 24 for a daily one", bounds=(1, 24)),
        Column("temperature_c", pl.Float64, "Air temperature", bounds=(-10, 50)),
        Column("humidity_pct", pl.Float64, "Relative humidity", bounds=(0, 100)),
        Column("rain_mm", pl.Float64, "Rain over the span", bounds=(0, 1000)),
        Column("pressure_hpa", pl.Float64, "Pressure at sea level", bounds=(850, 1100)),
        Column("wind_speed_kmh", pl.Float64, "Mean wind speed", bounds=(0, 300)),
        Column("wind_direction_deg", pl.Float64, "Where the wind comes from", bounds=(0, 360)),
        Column(
            "condition",
            pl.String,
            "Clear, Cloudy, Rain and so on",
            read=lambda text: tidy(text).title().removesuffix("."),
        ),
        Column("is_forecast", pl.Boolean, "Whether the reading was a forecast"),
    ),
    merge=_merge,
    rank=5,
)
