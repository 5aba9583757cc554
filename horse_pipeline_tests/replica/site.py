"""Which page answers which address, on a given day."""

from collections import defaultdict
from dataclasses import dataclass, field
from datetime import date, datetime, timedelta
from urllib.parse import parse_qsl, urlsplit

import polars as pl

from horse_pipeline.seasons import season_of
from horse_pipeline.warehouse.schema import RACE_KEY, RUNNER_KEY
from horse_pipeline_tests.replica import pages

CARDS_AHEAD = timedelta(days=3)
TRIALS_LISTED_FOR = timedelta(days=396)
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
        self.shows_latest_trials = False
        """Whether a day without trials gets the latest day's page, and not `No information`."""
        self.robots = None
        self.routes = {
            "fixture": self._calendar,
            "localresults": self._result,
            "displaysectionaltime": self._sectional,
            "corunning": self._comments,
            "btresult": self._trial,
            "racecard": self._card,
            "horse": self._horse,
            "otherhorse": self._horse,
            "/v1/archive": self._hourly,
            "/v1/forecast": self._hourly,
        }
        """What answers each path, given the parameters in lower case and the address."""
        self.show(history)

    def show(self, history):
        """Serve this history from now on, as when a result is amended."""
        runs = history.runners.join(history.races.select(*RACE_KEY, "venue"), on=RACE_KEY, maintain_order="left")
        runs = runs.join(history.horses, on="horse_id", maintain_order="left")
        for texts in (history.comments.select(*RUNNER_KEY, "comment", "seen_on"), history.incidents):
            runs = runs.join(texts, on=RUNNER_KEY, how="left", maintain_order="left")
        trials = history.trials.join(history.horses, on="horse_id", how="left", maintain_order="left")
        self._trials = {day: rows for (day,), rows in grouped(trials, "date").items()}
        self._meetings = {day: races for (day,), races in grouped(history.races, "date").items()}
        self._runs, self._careers = grouped(runs, *RACE_KEY), grouped(runs, "horse_id")
        self._dividends = grouped(history.dividends, *RACE_KEY)
        self._weather = grouped(history.weather.filter(pl.col("span_h") == 1), "date", "venue")

    def reply(self, address):
        parts = urlsplit(address)
        asked = {name.lower(): value for name, value in parse_qsl(parts.query)}
        if parts.path == "/robots.txt" and self.robots:
            return Reply(self.robots)
        if not (route := self.routes.get(parts.path.removeprefix(f"{pages.BASE}/").removeprefix("archive/"))):
            return Reply("<html><body>Not found</body></html>", 404)
        try:
            answer = route(asked, address)
        except (KeyError, ValueError):
            return Reply("<html><body>Bad request</body></html>", 400)
        return answer if isinstance(answer, Reply) else Reply(answer or pages.NO_INFORMATION)

    def another_meeting(self, address):
        """The opening race of the last meeting run, other than the one in the address."""
        run = [day for day in self._meetings if day < self.today and f"{day:%Y/%m/%d}" not in address]
        return self._result_page(self._meetings[max(run)][0]) if run else pages.NO_INFORMATION

    def _redirect(self, day, address):
        """Earlier seasons are under archive/, and this one is not."""
        archive = f"{pages.BASE}/archive/"
        if (is_old := season_of(day) < season_of(self.today)) == address.startswith(archive):
            return None
        old, new = (f"{pages.BASE}/", archive) if is_old else (archive, f"{pages.BASE}/")
        return Reply(status=302, headers={"Location": address.replace(old, new)})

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
        if moved := self._redirect(day, address):
            return moved
        if day >= self.today:
            return self.another_meeting(address)
        return (race := self._race(day, asked)) and self._result_page(race)

    def _result_page(self, race):
        dividends = self._dividends[race["date"], race["race_no"]]
        return pages.result_page(race, self._field(race), dividends, self._last_race(race))

    def _sectional(self, asked, address):
        day = datetime.strptime(asked["racedate"], "%d/%m/%Y").date()
        if moved := self._redirect(day, address):
            return moved
        numbers = range(1, 21) if asked.get("all") == "True" else [asked["raceno"]]
        races = filter(None, (self._race(day, {"raceno": number}) for number in numbers if day < self.today))
        timed = [race for race in races if any(run["sectional_times_s"] for run in self._field(race))]
        return timed and pages.sectional_page([(race, self._field(race)) for race in timed])

    def _comments(self, asked, address):
        """Asked for comments that are not out, or by the wrong parameter, it shows the latest that are."""

        def are_out(race):
            return any(run["comment"] and (run["seen_on"] or date.min) <= self.today for run in self._field(race))

        day = datetime.strptime(asked.get("date", f"{self.today:%Y%m%d}"), "%Y%m%d").date()
        if moved := self._redirect(day, address):
            return moved
        if not ((race := self._race(day, asked)) and are_out(race)):
            race = next((races[0] for races in reversed(self._meetings.values()) if are_out(races[0])), None)
        return race and pages.comments_page(race, self._field(race))

    def _trial(self, asked, address):
        days = [day for day in self._trials if day < self.today]
        day = slashed(asked["date"]) if "date" in asked else None
        if day and (moved := self._redirect(day, address)):
            return moved
        if day not in days and (day is None or self.shows_latest_trials):
            day = max(days, default=None)
        listed = [each for each in days if each > days[-1] - TRIALS_LISTED_FOR]
        return day in days and pages.trials_page(day, self._trials[day], listed)

    def _card(self, asked, address):
        day = slashed(asked["racedate"])
        race = self._race(day, asked) if self.today <= day <= self.today + CARDS_AHEAD else None
        runs = race and [self._aged(run) for run in self._field(race) if not (run["status"] or "").startswith("W")]
        if day > self.today + CARDS_AHEAD and day in self._meetings:
            return pages.CARD_NOT_AVAILABLE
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
