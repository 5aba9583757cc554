"""When and where the simulated races are run, and in what weather."""

from datetime import date, timedelta

import numpy as np
import polars as pl

from horse_pipeline.seasons import SEASON

DAYS_IN_SEASON = 318
USUAL_MEETINGS = 88
WEDNESDAY, SATURDAY, SUNDAY = 2, 5, 6
DISTANCES_M = {
    "HV": (1000, 1200, 1200, 1200, 1200, 1650, 1650, 1650, 1800, 2200),
    "ST": (1000, 1200, 1200, 1200, 1400, 1400, 1400, 1600, 1800, 2000),
    "AWT": (1200, 1200, 1200, 1200, 1200, 1650, 1650, 1650, 1650, 1800),
}
COURSES = ("A", "A+3", "B", "B+2", "C", "C+3")
TURF_GOINGS = ("GOOD TO FIRM", "GOOD", "GOOD TO YIELDING", "YIELDING")
AWT_GOINGS = ("FAST", "GOOD", "WET FAST", "WET SLOW")


def race_days(rng: np.random.Generator, season: int, meetings: int) -> list[date]:
    """Wednesdays and weekends from September to July; other days too if there are more meetings than usual."""
    days = [date(season, 9, 2) + timedelta(n) for n in range(DAYS_IN_SEASON)]
    if meetings > USUAL_MEETINGS:
        return _spread(days, meetings)
    sundays = _spread([day for day in days if day.weekday() == SUNDAY], (meetings + 1) // 2)
    wednesdays = _spread([day for day in days if day.weekday() == WEDNESDAY], meetings // 2)
    return sorted(wednesdays + [sunday - timedelta(int(rng.random() < 0.25)) for sunday in sundays])


def _spread(days: list[date], count: int) -> list[date]:
    return [days[index] for index in np.linspace(0, len(days) - 1, count).round().astype(int)]


def meetings_on(rng: np.random.Generator, days: list[date]) -> pl.DataFrame:
    """One row per meeting, with the day's climate that its going and its hourly weather follow."""
    count = len(days)
    is_night = np.array([day.weekday() < SATURDAY for day in days])
    summer = np.cos(2 * np.pi * (np.array([day.timetuple().tm_yday for day in days]) - 205) / 365)
    rain_mm = rng.exponential(18, count) * (rng.random(count) < 0.28 + 0.15 * summer)
    return pl.DataFrame(
        {
            "date": days,
            "venue": np.where(is_night, "HV", "ST"),
            "is_night": is_night,
            "course": rng.choice(COURSES, count),
            "summer": summer,
            "mean_temperature_c": 23.5 + 6.5 * summer + rng.normal(0, 2, count),
            "day_rain_mm": rain_mm,
            "softness": np.digitize(rain_mm + rng.normal(0, 3, count), (-1, 12, 30)),
        }
    )


def races_at(rng: np.random.Generator, meetings: pl.DataFrame, races_per_meeting: int) -> pl.DataFrame:
    """One row per race, in key order. Its class is set later, by the horses that are ready to run."""
    races = meetings.join(pl.DataFrame({"race_no": range(1, races_per_meeting + 1)}), how="cross")
    races = races.sort("date", "race_no")
    is_night, softness = races["is_night"].to_numpy(), races["softness"].to_numpy()
    is_awt = ~is_night & (rng.random(races.height) < 0.15)
    track = np.where(is_awt, 2, np.where(is_night, 0, 1))
    minute = np.where(is_night, 18 * 60 + 45, 13 * 60)
    minute = minute + (races["race_no"].to_numpy() - 1) * min(30, 300 // races_per_meeting)
    return races.with_columns(
        season_race_no=pl.int_range(1, pl.len() + 1).over(SEASON),
        distance_m=np.array(list(DISTANCES_M.values()))[track, rng.integers(10, size=races.height)],
        surface=np.where(is_awt, "AWT", "TURF"),
        course=pl.when(pl.Series(~is_awt)).then("course"),
        going=np.where(is_awt, np.take(AWT_GOINGS, softness), np.take(TURF_GOINGS, softness)),
        post_time=pl.Series(minute * 60 * 10**9).cast(pl.Time),
    )


def hourly_weather(rng: np.random.Generator, meetings: pl.DataFrame) -> pl.DataFrame:
    """Every hour of every race day, at the day's course."""
    hours = meetings.join(pl.DataFrame({"hour": range(24)}), how="cross").sort("date", "hour")

    def daily(spread: float) -> np.ndarray:
        return np.repeat(rng.normal(0, spread, meetings.height), 24) + rng.normal(0, spread / 5, hours.height)

    summer = hours["summer"].to_numpy()
    afternoon = np.cos(2 * np.pi * (hours["hour"].to_numpy() - 14) / 24)
    rain_mm = (hours["day_rain_mm"].to_numpy() / 24 * rng.gamma(0.5, 2, hours.height)).round(1)
    humidity = (74 + 5 * summer - 8 * afternoon + 12 * (rain_mm > 0) + daily(8)).clip(25, 100).round()
    return hours.with_columns(
        span_h=1,
        temperature_c=(hours["mean_temperature_c"].to_numpy() + 2.5 * afternoon + daily(0.5)).round(1),
        humidity_pct=humidity,
        rain_mm=rain_mm,
        pressure_hpa=(1013 - 7 * summer + daily(3)).round(1),
        wind_speed_kmh=np.abs(12 + daily(6)).round(1),
        wind_direction_deg=(120 + 70 * summer + daily(50)).round() % 360,
        condition=np.select([rain_mm > 0, humidity > 75], ["Rain", "Cloudy"], "Clear"),
        is_forecast=False,
    )
