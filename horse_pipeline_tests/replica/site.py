"""Which page answers which address, on a given day."""

from collections import defaultdict
from dataclasses import dataclass, field
from datetime import date, datetime, timedelta
from urllib.parse import parse_qsl, urlsplit

import polars as pl

from horse_pipeline.seasons import season_of
from horse_pipeline.warehouse.schema import RACE_KEY
from horse_pipeline_tests.replica import pages

CARDS_AHEAD = timedelta(days=3)
ARCHIVED_AFTER = timedelta(days=365)
REANALYSIS_LAG = timedelta(days=5)
LATITUDES = {"ST": 22.40, "HV": 22.27, "CH": 23.7}


@dataclass
class Reply:
    body: str = ""
    status: int = 200
    headers: dict = field(default_factory=dict)


def grouped(rows, *key):
    groups = defaultdict(list)
    for row in rows.iter_rows(named=True):
        groups[tuple(row[name] for name in key)].append(row)
    return groups


def slashed(text):
    return datetime.strptime(text, "%Y/%m/%d").date()


class Site:
    """On the morning of `today`: results up to yesterday, and cards for the next few days."""

    def __init__(self, history, today=None):
        self.today = today or history.races["date"].max()
        self.called_off = set()
        """Days that stay on the calendar although they were never run."""
        self.strip_omits_last_race = False
        self.robots = None
        self.show(history)

    def show(self, history):
        """Serve this history from now on, as when a result is amended."""
        runs = history.runners.join(history.races.select(*RACE_KEY, "venue"), on=RACE_KEY, maintain_order="left")
        runs = runs.join(history.horses, on="horse_id", maintain_order="left")
        self._meetings = {day: races for (day,), races in grouped(history.races, "date").items()}
        self._runs, self._careers = grouped(runs, *RACE_KEY), grouped(runs, "horse_id")
        self._dividends = grouped(history.dividends, *RACE_KEY)
        self._weather = grouped(history.weather.filter(pl.col("span_h") == 1), "date", "venue")

    def reply(self, address):
        parts = urlsplit(address)
        asked = {name.lower(): value for name, value in parse_qsl(parts.query)}
        routes = {
            f"{pages.BASE}/fixture": self._calendar,
            f"{pages.BASE}/localresults": self._result,
            f"{pages.BASE}/archive/localresults": self._result,
            f"{pages.BASE}/displaysectionaltime": self._sectional,
            f"{pages.BASE}/racecard": self._card,
            f"{pages.BASE}/horse": self._horse,
            f"{pages.BASE}/otherhorse": self._horse,
            "/v1/archive": self._hourly,
            "/v1/forecast": self._hourly,
        }
        if parts.path == "/robots.txt" and self.robots:
            return Reply(self.robots)
        if parts.path not in routes:
            return Reply("<html><body>Not found</body></html>", 404)
        try:
            answer = routes[parts.path](asked, address)
        except (KeyError, ValueError):
            return Reply("<html><body>Bad request</body></html>", 400)
        return answer if isinstance(answer, Reply) else Reply(answer or pages.NO_INFORMATION)

    def another_meeting(self, address):
        """The opening race of the last meeting run, other than the one in the address."""
        run = [day for day in self._meetings if day < self.today and f"{day:%Y/%m/%d}" not in address]
        return self._result_page(self._meetings[max(run)][0]) if run else pages.NO_INFORMATION

    def _race(self, day, asked):
        races = [] if day in self.called_off else self._meetings.get(day, [])
        at_venue = (race for race in races if asked.get("racecourse", race["venue"]) == race["venue"])
        return next((race for race in at_venue if race["race_no"] == int(asked["raceno"])), None)

    def _field(self, race):
        return self._runs[race["date"], race["race_no"]]

    def _last_race(self, race):
        return self._meetings[race["date"]][-1]["race_no"] - self.strip_omits_last_race

    def _aged(self, horse):
        age = horse["age"] and max(1, horse["age"] + season_of(self.today) - season_of(horse["age_seen_on"]))
        return horse | {"age": age}

    def _calendar(self, asked, address):
        month = date(int(asked.get("calyear", self.today.year)), int(asked.get("calmonth", self.today.month)), 1)
        if month.month == 8:
            month = month.replace(month=9)
        return pages.calendar_page(month, {day: races[0] for day, races in self._meetings.items()})

    def _result(self, asked, address):
        day = slashed(asked["racedate"])
        if day < self.today - ARCHIVED_AFTER and "/archive/" not in address:
            moved = address.replace("/localresults", "/archive/localresults").replace("Racecourse", "racecourse")
            return Reply(status=302, headers={"Location": moved})
        if day >= self.today:
            return self.another_meeting(address)
        return (race := self._race(day, asked)) and self._result_page(race)

    def _result_page(self, race):
        dividends = self._dividends[race["date"], race["race_no"]]
        return pages.result_page(race, self._field(race), dividends, self._last_race(race))

    def _sectional(self, asked, address):
        day = datetime.strptime(asked["racedate"], "%d/%m/%Y").date()
        race = self._race(day, asked) if day < self.today else None
        is_timed = race and any(run["sectional_times_s"] for run in self._field(race))
        return is_timed and pages.sectional_page(race, self._field(race))

    def _card(self, asked, address):
        day = slashed(asked["racedate"])
        race = self._race(day, asked) if self.today <= day <= self.today + CARDS_AHEAD else None
        runs = race and [self._aged(run) for run in self._field(race) if not (run["status"] or "").startswith("W")]
        return runs and pages.card_page(race, runs, self._last_race(race))

    def _horse(self, asked, address):
        if not (career := self._careers[asked["horseid"],]):
            return None
        if not career[0]["age"] and "/otherhorse" not in address:
            return Reply(status=302, headers={"Location": f"{pages.BASE}/otherhorse?horseid={asked['horseid']}"})
        has_all = asked.get("option") == "1" or "/otherhorse" in address
        runs = [run for run in career if run["date"] < self.today and run["date"] not in self.called_off]
        runs = [run for run in runs if has_all or season_of(run["date"]) > season_of(self.today) - 3]
        return pages.horse_page(self._aged(career[0]), runs)

    def _hourly(self, asked, address):
        day = date.fromisoformat(asked["start_date"])
        venue = min(LATITUDES, key=lambda venue: abs(LATITUDES[venue] - float(asked["latitude"])))
        is_out = "/forecast" in address or day <= self.today - REANALYSIS_LAG
        reply = pages.weather_reply(day, self._weather[day, venue] if is_out else [], asked["hourly"].split(","))
        return Reply(reply, headers={"Content-Type": "application/json"})
