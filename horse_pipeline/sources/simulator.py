"""Invented seasons of Hong Kong racing, of any size, for the demo and for tests."""

from datetime import date

import numpy as np
import polars as pl

from horse_pipeline.errors import UserError
from horse_pipeline.sources.simulation import calendar, commentary, population, tote
from horse_pipeline.sources.simulation.finish import Finish, clock, judge
from horse_pipeline.sources.simulation.racing import CLASS_FLOORS, STALLS, Circuit, SimulatedRuns
from horse_pipeline.sources.simulation.trials import trials
from horse_pipeline.warehouse.history import History
from horse_pipeline.warehouse.schema import FINISHED, IS_IN_FIELD
from horse_pipeline.warehouse.tables.races import RACES
from horse_pipeline.warehouse.tables.runners import RUNNERS

MOST_RACES_A_MEETING = 20
GRADES = pl.DataFrame(
    [
        ("Class 5", "40-0", 875_000, "HANDICAP"),
        ("Class 4", "60-40", 1_170_000, "HANDICAP"),
        ("Class 3", "80-60", 1_860_000, "HANDICAP"),
        ("Class 2", "100-80", 2_840_000, "HANDICAP"),
        ("Class 1", "95+", 3_720_000, "TROPHY"),
        ("Group 3", None, 4_200_000, "CUP"),
    ],
    schema=["race_class", "rating_band", "prize_hkd", "race_name"],
    orient="row",
)
GEAR = ("B", "CP", "H", "V", "SR", "XB")


def simulate(
    seasons: int, meetings_per_season: int = 88, races_per_meeting: int = 9, seed: int = 0, first_season: int = 2015
) -> History:
    """A whole history, the same for the same arguments. The number of horses grows with the races in a season."""
    limits = {
        "seasons": (seasons, 200),
        "meetings a season": (meetings_per_season, calendar.DAYS_IN_SEASON),
        "races a meeting": (races_per_meeting, MOST_RACES_A_MEETING),
    }
    for name, (asked, most) in limits.items():
        if not 1 <= asked <= most:
            raise UserError(f"The simulator runs 1 to {most} {name}, not {asked}.")

    rng = np.random.default_rng(seed)
    years = range(first_season, first_season + seasons)
    days = [day for season in years for day in calendar.race_days(rng, season, meetings_per_season)]
    meetings = calendar.meetings_on(rng, days)
    races = calendar.races_at(rng, meetings, races_per_meeting)
    circuit = Circuit(rng, races, races_per_meeting)
    runs = circuit.run()
    finish, shares = judge(rng, runs), tote.win_shares(rng, runs)
    runners = _runners(rng, races, runs, finish, shares, circuit.horses)
    horses = population.profiles(rng, circuit.horses.first(circuit.imported))
    named = runners.join(horses.select("horse", "horse_id"), on="horse", maintain_order="left")
    # These tables have random streams of their own, so that a change to one leaves the races as they are.
    for_trials, for_comments, for_incidents = rng.spawn(3)
    return History.of(
        races=_with_classes(rng, races, runs),
        runners=named,
        horses=population.with_ages(rng, horses, runners, circuit.in_training, days[-1]),
        dividends=tote.dividends(races, shares, finish),
        weather=calendar.hourly_weather(rng, meetings),
        trials=trials(for_trials, named),
        comments=commentary.comments(for_comments, named),
        incidents=commentary.incidents(for_incidents, named),
    )


def as_card(history: History, day: date) -> History:
    """The history as it stood on the morning of `day`: that day's final fields with no results, and nothing later."""
    is_past, is_today = pl.col("date") < day, pl.col("date") == day
    known = history.where(is_past | is_today)
    runners = known.runners.filter(is_past | IS_IN_FIELD).with_columns(pl.when(is_past).then(pl.col(RUNNERS.results)))
    return known.as_of(day).replace(
        races=known.races.with_columns(pl.when(is_past).then(pl.col(RACES.results))),
        runners=runners,
        horses=known.horses.join(runners, on="horse_id", how="semi", maintain_order="left").with_columns(
            pl.when(pl.col("age_seen_on") <= day).then(pl.col("age", "age_seen_on")),
            pl.when(pl.col("profile_read_on") <= day).then("profile_read_on"),
        ),
        weather=known.weather.with_columns(pl.col("is_forecast") | is_today),
    )


def _with_classes(rng: np.random.Generator, races: pl.DataFrame, runs: SimulatedRuns) -> pl.DataFrame:
    grade = np.digitize(runs.rating[:, 0], CLASS_FLOORS)
    grade += (grade == len(CLASS_FLOORS)) & (rng.random(races.height) < 0.5)
    titles = pl.Series(population.NAMES).str.to_uppercase().gather(rng.integers(len(population.NAMES), size=len(grade)))
    return races.hstack(GRADES[grade]).with_columns(race_name=pl.concat_str(titles, "race_name", separator=" "))


def _runners(
    rng: np.random.Generator,
    races: pl.DataFrame,
    runs: SimulatedRuns,
    finish: Finish,
    shares: np.ndarray,
    horses: population.Horses,
) -> pl.DataFrame:
    horse, jockey = runs.horse.ravel(), runs.jockey.ravel()
    has_started, has_finished = pl.Series(runs.has_started.ravel()), pl.Series(runs.has_finished.ravel())

    def one_of(*codes: str) -> pl.Series:
        return pl.Series(codes).gather(rng.integers(len(codes), size=len(horse)))

    return (
        races.select("date", "race_no")[np.arange(len(horse)) // STALLS]
        .hstack(clock(rng, races, runs, finish, horses.early_speed[runs.horse]))
        .with_columns(
            horse=horse,
            horse_no=np.arange(len(horse)) % STALLS + 1,
            jockey=pl.Series(population.JOCKEYS).gather(jockey),
            trainer=pl.Series(population.TRAINERS).gather(horses.trainer[horse]),
            carried_weight_lb=runs.weight_lb.ravel(),
            claim_lb=population.CLAIMS_LB[jockey],
            body_weight_lb=rng.normal(horses.body_weight_lb[horse], 9).round(),
            draw=runs.draw.ravel(),
            official_rating=runs.rating.ravel(),
            gear=_gear(rng, horse, runs.earlier_starts.ravel()),
            status=pl.when(has_finished)
            .then(pl.lit(FINISHED))
            .when(has_started)
            .then(one_of("PU", "UR", "FE", "DNF"))
            .otherwise(one_of("WV", "WV", "WV", "WV-A", "WX")),
            place=finish.place.ravel(),
            lengths_behind=finish.lengths_behind.ravel(),
            ability=runs.ability.ravel(),
            luck=(runs.performance - runs.expected).ravel(),
            win_odds=tote.shown_odds(shares).ravel(),
        )
        .with_columns(
            pl.when(has_started).then(pl.col("body_weight_lb", "draw", "win_odds", "running_positions")),
            pl.when(has_finished).then(pl.col("place", "lengths_behind", "finish_time_s", "sectional_times_s")),
            pl.when(pl.col("status") != "WX").then("horse_no"),
        )
        .filter(pl.col("horse") >= 0)
    )


def _gear(rng: np.random.Generator, horse: np.ndarray, earlier_starts: np.ndarray) -> pl.Series:
    """Each horse tries one piece of gear for a spell of its career, and some always wear a tongue tie."""
    piece, first, spell, has_tie = rng.integers((len(GEAR), 12, 20, 2), size=(horse.max() + 1, 4))[horse].T
    stage = np.select([earlier_starts == first, earlier_starts == first + spell + 1], [0, 2], 1)
    is_shown = (first <= earlier_starts) & (earlier_starts <= first + spell + 1)
    worn = [None, *(name + mark for name in GEAR for mark in ("1", "", "-"))]
    labels = ["/".join(filter(None, (item, tie))) or "--" for item in worn for tie in (None, "TT")]
    return pl.Series(labels).gather(2 * is_shown * (1 + 3 * piece + stage) + has_tie)
