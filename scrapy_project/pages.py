"""The pages that the crawler knows, by name and by address."""

import re
from dataclasses import dataclass
from datetime import date
from typing import Self
from urllib.parse import urlencode

CLUB = "https://racing.hkjc.com"
INFORMATION = "/en-us/local/information"
LARGEST_PAGE = 8 * 2**20
PAGE_NAME = re.compile(
    r"calendar/\d{4}-\d\d|horse/HK_\w+"
    r"|(weather|forecast)/[\d-]{10}_[A-Z]{2}|(result|sectional|card)/[\d-]{10}_[A-Z]{2}_R\d\d"
)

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


@dataclass(frozen=True, order=True)
class Page:
    kind: str
    key: str
    """With the kind, it makes the page's name, as in PAGE_NAME."""

    @classmethod
    def of_month(cls, day: date) -> Self:
        return cls("calendar", f"{day:%Y-%m}")

    @classmethod
    def of_meeting(cls, kind: str, day: date, venue: str) -> Self:
        return cls(kind, f"{day}_{venue}")

    @classmethod
    def of_race(cls, kind: str, day: date, venue: str, race_no: int) -> Self:
        return cls(kind, f"{day}_{venue}_R{race_no:02d}")

    def __str__(self) -> str:
        return f"{self.kind}/{self.key}"

    @property
    def day(self) -> date:
        return date.fromisoformat(self.key.split("_")[0])

    @property
    def venue(self) -> str:
        return self.key.split("_")[1]

    @property
    def race_no(self) -> int:
        return int(self.key.split("_R")[1])

    @property
    def is_weather(self) -> bool:
        return self.kind in ("weather", "forecast")

    def url(self, site: str) -> str:
        """The parameters are spelled as in the site's own links. A site other than the Club's serves weather too."""
        if self.is_weather:
            return self._weather_url(site)
        if self.kind == "calendar":
            path = f"fixture?calyear={self.key[:4]}&calmonth={self.key[5:]}"
        elif self.kind == "horse":
            path = f"horse?horseid={self.key}&Option=1"
        elif self.kind == "sectional":
            path = f"displaysectionaltime?racedate={self.day:%d/%m/%Y}&RaceNo={self.race_no}"
        else:
            route = "localresults" if self.kind == "result" else "racecard"
            path = f"{route}?racedate={self.day:%Y/%m/%d}&Racecourse={self.venue}&RaceNo={self.race_no}"
        return f"{site}{INFORMATION}/{path}"

    def _weather_url(self, site: str) -> str:
        latitude, longitude = COURSES[self.venue]
        query = {"latitude": latitude, "longitude": longitude, "start_date": self.day, "end_date": self.day}
        query |= {"hourly": ",".join(HOURLY), "timezone": "Asia/Hong_Kong"}
        if self.kind == "forecast":
            host, path = "https://api.open-meteo.com", f"/v1/forecast?{urlencode(query)}"
        else:
            # Open-Meteo's default source changes in 2017; one model gives one consistent series.
            host, path = "https://archive-api.open-meteo.com", f"/v1/archive?{urlencode(query)}&models=era5"
        return (host if site == CLUB else site) + path
