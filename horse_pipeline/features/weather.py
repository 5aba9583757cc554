"""Each race's time of day, weather and moon."""

from datetime import date

import polars as pl

from horse_pipeline.warehouse.history import History
from horse_pipeline.warehouse.schema import RACE_KEY

READINGS = ["temperature_c", "humidity_pct", "rain_mm", "pressure_hpa", "wind_speed_kmh", "wind_direction_deg"]
NEW_MOON = date(2000, 1, 6)
NEW_MOON_LAG_DAYS = 0.43  # it fell at 18:14 UTC, this long after 16:00 in Hong Kong
LUNAR_MONTH_DAYS = 29.530588853

_WEEKDAY = pl.col("date").dt.weekday()
IS_NIGHT = pl.coalesce(
    "is_night",
    pl.col("post_time").dt.hour().min().over("date") >= 17,
    pl.when(pl.col("venue") == "HV").then(_WEEKDAY <= 5).otherwise(_WEEKDAY == 3),
)
"""As stored; where absent, night racing is Happy Valley on Monday to Friday and Sha Tin on a Wednesday."""

_USUAL_HOUR = pl.when(IS_NIGHT).then(19.0).otherwise(13.0) + (pl.col("race_no") - 1) / 2
_POST_HOUR = pl.col("post_time").dt.hour() + pl.col("post_time").dt.minute() / 60
MOON_AGE_DAYS = ((pl.col("date") - NEW_MOON).dt.total_days() - NEW_MOON_LAG_DAYS) % LUNAR_MONTH_DAYS


def race_weather(history: History) -> pl.DataFrame:
    """One row per race, with the reading nearest its start, or else the day's. Rain is per hour in both."""
    races = history.races.select(
        *RACE_KEY,
        "venue",
        is_night=IS_NIGHT,
        hour=(pl.coalesce(_POST_HOUR, _USUAL_HOUR) + 0.5).clip(0, 23).cast(pl.Int32),
        moon_age_days=MOON_AGE_DAYS,
    )
    weather = history.weather.with_columns(pl.col("rain_mm") / pl.col("span_h"))
    hourly, daily = weather.filter(span_h=1), weather.filter(span_h=24)
    return (
        races.join(hourly, on=["date", "venue", "hour"], how="left")
        .join(daily, on=["date", "venue"], how="left", suffix="_of_day")
        .select(
            *RACE_KEY,
            "is_night",
            "moon_age_days",
            *(pl.coalesce(name, f"{name}_of_day") for name in [*READINGS, "condition"]),
        )
        .sort(RACE_KEY)
    )
