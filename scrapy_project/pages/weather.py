"""Open-Meteo's hourly weather for one day at one course: a forecast first, and the reanalysis once it is out."""

import json
from collections import Counter
from collections.abc import Iterable, Iterator
from datetime import date, datetime, timedelta
from urllib.parse import urlencode

from scrapy_project.errors import AnotherPage, Garbled, LayoutError, NoInformation
from scrapy_project.kinds import CLUB, MEETING_PAGE_KEY, Content, Link, PageId, PageKind, Row, Scope, Site, Visit

COURSES = {"ST": (22.400, 114.207), "HV": (22.272, 114.183), "CH": (23.708, 113.735)}
"""Latitude and longitude. Conghua's is approximate, which is enough for a 25 km grid."""
HOURLY = {
    "temperature_2m": "temperature_c",
    "relative_humidity_2m": "humidity_pct",
    "precipitation": "rain_mm",
    "pressure_msl": "pressure_hpa",
    "wind_speed_10m": "wind_speed_kmh",
    "wind_direction_10m": "wind_direction_deg",
    "weather_code": "condition",
}
"""Open-Meteo's variables, and their columns."""
REANALYSIS_LAG = timedelta(days=7)
FORECASTS_KEPT = timedelta(days=60)
CONDITIONS = {0: "Clear", 2: "Cloudy", 45: "Fog", 51: "Drizzle", 61: "Rain", 95: "Thunderstorm"}
"""Each with the lowest of its WMO weather codes."""
UNITS = {"temperature_2m": "°C", "precipitation": "mm", "pressure_msl": "hPa", "wind_speed_10m": "km/h"}
HONG_KONG_OFFSET_S = 8 * 3600


def _address(page: PageId, site: Site) -> str:
    """A site other than the Club's serves the weather too."""
    latitude, longitude = COURSES[page.venue]
    query = {"latitude": latitude, "longitude": longitude, "start_date": page.day, "end_date": page.day}
    query |= {"hourly": ",".join(HOURLY), "timezone": "Asia/Hong_Kong"}
    if page.kind == "forecast":
        host, path = "https://api.open-meteo.com", f"/v1/forecast?{urlencode(query)}"
    else:
        # Open-Meteo's default source changes in 2017; one model gives one consistent series.
        host, path = "https://archive-api.open-meteo.com", f"/v1/archive?{urlencode(query)}&models=era5"
    return (host if site.root == CLUB else site.root) + path


def _meetings(scope: Scope) -> list[tuple[date, str]]:
    """The crawled meetings. A lone result was fetched only to learn names."""
    pages = [page for page in scope.archived if page.kind in ("result", "card")]
    counts = Counter((page.day, page.venue) for page in pages)
    return sorted({(page.day, page.venue) for page in pages if page.kind == "card" or counts[page.day, page.venue] > 1})


def _link(kind: str, day: date, venue: str) -> Link:
    return Link(PageId.of_meeting(kind, day, venue), day, (NoInformation,))


def _readings(scope: Scope) -> Iterator[Link]:
    return (_link("weather", day, venue) for day, venue in _meetings(scope) if day + REANALYSIS_LAG <= scope.today)


def _forecasts(scope: Scope) -> Iterator[Link]:
    return (_link("forecast", day, venue) for day, venue in _meetings(scope) if day + REANALYSIS_LAG > scope.today)


def _forecast_in_its_place(visit: Visit, scope: Scope) -> Iterator[Link]:
    page = visit.link.page
    if not visit.content and page.day + FORECASTS_KEPT >= scope.today:
        yield _link("forecast", page.day, page.venue)


def _parse(body: bytes, asked: PageId | None) -> Content:
    """The reply names no course, so that is taken from the request."""
    assert asked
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
    return Content(asked, {"weather": [hour | place for hour in hours]})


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


WEATHER = PageKind(
    "weather",
    MEETING_PAGE_KEY,
    address=_address,
    parse=_parse,
    is_final=lambda link, content, read_on: content is not None,
    start=_readings,
    spider="weather",
    suffix="json",
    rank=10,
)
FORECAST = PageKind(
    "forecast",
    MEETING_PAGE_KEY,
    address=_address,
    parse=_parse,
    is_final=lambda link, content, read_on: content is not None and read_on > link.day,
    start=_forecasts,
    follows={"weather": _forecast_in_its_place},
    spider="weather",
    suffix="json",
    rank=11,
)
