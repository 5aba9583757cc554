"""The tables of racing history, declared once. Readers, checks and the data dictionary all follow this."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

import polars as pl

FORMAT_VERSION = 1

RACE_KEY = ["date", "race_no"]
RUNNER_KEY = [*RACE_KEY, "horse_id"]

FINISHED = "FINISHED"
LOSING_STATUSES = ("PU", "UR", "FE", "DNF", "TNP", "DISQ")
WITHDRAWN_STATUSES = ("W", "WV", "WV-A", "WX", "WX-A", "WXNR", "WR")
VOID = "VOID"
POOLS = ("WIN", "PLACE", "QUINELLA", "QUINELLA PLACE", "FORECAST", "TRIO", "TIERCE", "FIRST 4", "QUARTET")

HAS_RUN = pl.col("status").is_in([FINISHED, *LOSING_STATUSES]).fill_null(False)
"""A runner that started a race with a result."""
IS_IN_FIELD = HAS_RUN | pl.col("status").is_null()
"""A runner that started, or that is declared for a race with no result yet."""


@dataclass(frozen=True)
class Column:
    name: str
    dtype: type[pl.DataType] | pl.DataType
    meaning: str
    header: str | None = None
    """Its name in users' files, where that differs."""
    bounds: tuple[float, float] | None = None
    values: tuple[str, ...] | None = None
    is_result: bool = False
    """Known only once the race is run."""

    @property
    def allowed(self) -> str:
        """Its bounds or values in words; empty if it takes anything."""
        return "{:,.0f} to {:,.0f}".format(*self.bounds) if self.bounds else ", ".join(self.values or ())


@dataclass(frozen=True)
class Table:
    name: str
    meaning: str
    key: tuple[str, ...]
    columns: tuple[Column, ...]

    @property
    def schema(self) -> pl.Schema:
        return pl.Schema({column.name: column.dtype for column in self.columns})

    @property
    def results(self) -> list[str]:
        return [column.name for column in self.columns if column.is_result]

    def conform(self, rows: pl.DataFrame | Sequence[Mapping[str, Any]] = ()) -> pl.DataFrame:
        """The rows with exactly this table's columns and types, in key order. Absent columns are empty."""
        if not isinstance(rows, pl.DataFrame):
            rows = pl.DataFrame(rows, schema=self.schema)
        absent = [pl.lit(None).alias(name) for name in self.schema if name not in rows.columns]
        return rows.with_columns(absent).select(self.schema.names()).cast(self.schema).sort(self.key)


DATE = Column("date", pl.Date, "Race day, in Hong Kong")
RACE_NO = Column("race_no", pl.Int32, "Number of the race on its day", bounds=(1, 20))
HORSE_ID = Column("horse_id", pl.String, "The Club's id, such as HK_2022_H447")
VENUE = Column("venue", pl.String, "ST (Sha Tin), HV (Happy Valley) or CH (Conghua)", values=("ST", "HV", "CH"))

RACES = Table(
    "races",
    "One race, run or upcoming",
    ("date", "race_no"),
    (
        DATE,
        RACE_NO,
        VENUE,
        Column("season_race_no", pl.Int32, "Number of the race in its season", bounds=(1, 99_999)),
        Column("race_name", pl.String, "Title of the race"),
        Column("race_class", pl.String, "Class 1 to 5, Group 1 to 3, Griffin, 4 Year Olds or Restricted"),
        Column("distance_m", pl.Int32, "Distance", header="distance", bounds=(800, 4000)),
        Column("rating_band", pl.String, "Official ratings admitted, such as 60-40"),
        Column("surface", pl.String, "TURF or AWT (all-weather track)", values=("TURF", "AWT")),
        Column("course", pl.String, "Rail position on turf, such as A or C+3"),
        Column("going", pl.String, "State of the track, such as GOOD TO FIRM"),
        Column("prize_hkd", pl.Int64, "Prize money", header="prize", bounds=(0, 1e9)),
        Column("post_time", pl.Time, "Scheduled start, Hong Kong time"),
        Column("is_night", pl.Boolean, "Whether it is a night meeting, by the calendar or the card"),
        Column("cancellation", pl.String, "Why it has no result", values=("ABANDONED", VOID), is_result=True),
    ),
)

RUNNERS = Table(
    "runners",
    "One horse declared for one race",
    ("date", "race_no", "horse_id"),
    (
        DATE,
        RACE_NO,
        HORSE_ID,
        Column("horse_no", pl.Int32, "Saddlecloth number; often empty for a withdrawn horse", bounds=(1, 30)),
        Column("jockey", pl.String, "Rider"),
        Column("trainer", pl.String, "Trainer"),
        Column("carried_weight_lb", pl.Int32, "Weight carried, after any claim", "carried_weight", (80, 170)),
        Column("claim_lb", pl.Int32, "Apprentice's claim, from the card", "claim", (0, 15)),
        Column("body_weight_lb", pl.Int32, "Declared weight of the horse", "body_weight", (600, 1600)),
        Column("draw", pl.Int32, "Starting stall; 1 is nearest the rail", bounds=(1, 30)),
        Column("official_rating", pl.Int32, "The handicapper's rating", "rating", (0, 150)),
        Column("gear", pl.String, "Equipment: `--` is none, `B1` first time, `B-` removed"),
        Column(
            "status",
            pl.String,
            "FINISHED, a starter that lost, a withdrawal (W...) or VOID; empty until the race is run",
            values=(FINISHED, *LOSING_STATUSES, *WITHDRAWN_STATUSES, VOID),
            is_result=True,
        ),
        Column("place", pl.Int32, "Finishing place; dead heats share one", bounds=(1, 30), is_result=True),
        Column("lengths_behind", pl.Float64, "Distance behind the winner", bounds=(0, 999), is_result=True),
        Column("finish_time_s", pl.Float64, "Finishing time", "finish_time", (40, 600), is_result=True),
        Column("running_positions", pl.String, "Position at each section, such as `6 4 6 10`", is_result=True),
        Column("sectional_times_s", pl.String, "Time for each section, spaced", "sectional_times", is_result=True),
        Column("win_odds", pl.Float64, "Final win odds, truncated, stake included", bounds=(1, 9999), is_result=True),
    ),
)

HORSES = Table(
    "horses",
    "One horse",
    ("horse_id",),
    (
        HORSE_ID,
        Column("name", pl.String, "English name"),
        Column("origin", pl.String, "Country of birth"),
        Column("colour", pl.String, "Coat colour"),
        Column("sex", pl.String, "As last seen: a horse gelded later already reads Gelding"),
        Column("import_type", pl.String, "PP (raced before import), PPG (unraced), ISG, SG or VIS (visitor)"),
        Column("sire", pl.String, "Father"),
        Column("dam", pl.String, "Mother"),
        Column("dam_sire", pl.String, "Mother's father"),
        Column("age", pl.Int32, "Age in years on `age_seen_on`", bounds=(1, 30)),
        Column("age_seen_on", pl.Date, "Earliest day on which an age was seen; before it, the age is unknown"),
        Column("profile_read_on", pl.Date, "Day on which the profile page was last read"),
    ),
)

DIVIDENDS = Table(
    "dividends",
    "One winning combination of one pool",
    ("date", "race_no", "pool", "combination"),
    (
        DATE,
        RACE_NO,
        Column("pool", pl.String, "A single-race pool such as WIN or FIRST 4, or a multi-race pool such as 1ST DOUBLE"),
        Column("combination", pl.String, "Horse numbers, spaced; ascending where order does not matter"),
        Column("dividend_hkd", pl.Float64, "Paid for HK$10, stake included", "dividend", (0, 1e10), is_result=True),
    ),
)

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
        Column("condition", pl.String, "Clear, Cloudy, Rain and so on"),
        Column("is_forecast", pl.Boolean, "Whether the reading was a forecast"),
    ),
)

TABLES = {table.name: table for table in (RACES, RUNNERS, HORSES, DIVIDENDS, WEATHER)}

PREDICTIONS = Table(
    "predictions",
    "One model's out-of-sample forecast for one starter",
    ("date", "race_no", "horse_id", "model"),
    (
        DATE,
        RACE_NO,
        HORSE_ID,
        Column("model", pl.String, "`form` never sees the odds of the race that it predicts; `blend` does"),
        Column("win_probability", pl.Float64, "Chance of winning; a race's sum to 1"),
        Column("place_probability", pl.Float64, "Chance of a place that the PLACE pool pays"),
        Column("position_probabilities", pl.List(pl.Float64), "Chances of finishing first, second and so on"),
        Column("order_exponents", pl.List(pl.Float64), "The finishing-order model, fitted before the test period"),
        Column("forecast_odds", pl.Float64, "The final win odds that the model expects; may be empty"),
        Column("forecast_odds_low", pl.Float64, "Lower end of their 80% interval"),
        Column("forecast_odds_high", pl.Float64, "Upper end of their 80% interval"),
        Column("votes", pl.Float64, "Share of the ensemble's members whose top pick it is"),
        Column("early_odds", pl.Float64, "The final odds blurred by the drift since a bet could last be placed"),
        Column("early_probability", pl.Float64, "Chance of winning had the model seen `early_odds`"),
        Column("trained_through", pl.Date, "Last race day that the model learnt from"),
        Column("model_version", pl.String, "Which trained model made the forecast"),
    ),
)


@dataclass(frozen=True)
class History:
    """The five tables. An upcoming race is in them too, with no result."""

    races: pl.DataFrame
    runners: pl.DataFrame
    horses: pl.DataFrame
    dividends: pl.DataFrame
    weather: pl.DataFrame

    @classmethod
    def of(cls, **tables: pl.DataFrame | Sequence[Mapping[str, Any]]) -> Self:
        """A history from any of its tables, as frames or rows; the others are empty."""
        return cls(**{name: TABLES[name].conform(rows) for name, rows in (dict.fromkeys(TABLES, ()) | tables).items()})

    def items(self) -> Iterator[tuple[str, pl.DataFrame]]:
        return ((name, getattr(self, name)) for name in TABLES)

    def where(self, dates: pl.Expr) -> Self:
        """The days that satisfy a condition on `date`, with all horses."""
        return type(self)(**{name: rows.filter(dates) if "date" in rows else rows for name, rows in self.items()})

    def fields(self) -> pl.DataFrame:
        """Every starter or declared runner with its race's columns, in key order."""
        races = self.races.filter(pl.col("cancellation").is_null())
        return self.runners.filter(IS_IN_FIELD).join(races, on=RACE_KEY).sort(RUNNER_KEY)
