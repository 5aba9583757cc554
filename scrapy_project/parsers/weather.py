"""Open-Meteo's hourly weather for one day at one course."""

import json
from collections.abc import Iterable
from datetime import datetime

from scrapy_project.errors import AnotherPage, Garbled, LayoutError, NoInformation
from scrapy_project.pages import HOURLY, Page
from scrapy_project.parsers.content import Content, Row

CONDITIONS = {0: "Clear", 2: "Cloudy", 45: "Fog", 51: "Drizzle", 61: "Rain", 95: "Thunderstorm"}
"""Each with the lowest of its WMO weather codes."""
UNITS = {"temperature_2m": "°C", "precipitation": "mm", "pressure_msl": "hPa", "wind_speed_10m": "km/h"}
HONG_KONG_OFFSET_S = 8 * 3600


def parse_weather(body: bytes, asked: Page) -> Content:
    """The reply names no course, so that is taken from the request."""
    try:
        reply = json.loads(body)
    except (ValueError, RecursionError) as error:
        raise Garbled("the reply is not JSON") from error
    hours = read_hours(reply, HOURLY)
    if reply.get("utc_offset_seconds") != HONG_KONG_OFFSET_S or {hour["date"] for hour in hours} != {asked.day}:
        raise AnotherPage("the reply is for another day or time zone")
    if hours[-1]["temperature_c"] is None:
        raise NoInformation("the day's weather is not yet out")
    place = {"venue": asked.venue, "span_h": 1, "is_forecast": asked.kind == "forecast"}
    return Content(asked, weather=[hour | place for hour in hours])


def read_hours(reply: Row, variables: Iterable[str]) -> list[Row]:
    """The reply's parallel arrays as rows."""
    column = "hour"
    try:
        hours: list[Row] = [
            {"date": time.date(), "hour": time.hour} for time in map(datetime.fromisoformat, reply["hourly"]["time"])
        ]
        for variable in variables:
            column, unit = HOURLY[variable], reply["hourly_units"].get(variable)
            readings = reply["hourly"][variable]
            if unit != UNITS.get(variable, unit):
                raise ValueError(f"it is in {unit}")
            read = _condition if column == "condition" else _number
            for hour, reading in zip(hours, readings, strict=True):
                hour[column] = None if reading is None else read(reading)
    except (AttributeError, KeyError, TypeError, ValueError) as error:
        raise LayoutError(column, f"cannot read the reply ({error!r})") from error
    return hours


def _number(reading: float) -> float:
    if type(reading) not in (int, float) or not abs(reading) < 10_000:
        raise ValueError(f"{reading!r:.40} is no reading")
    return float(reading)


def _condition(code: int) -> str:
    if code not in range(100):
        raise ValueError(f"{code!r:.40} is no weather code")
    return CONDITIONS[max(lowest for lowest in CONDITIONS if lowest <= code)]
