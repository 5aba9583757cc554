"""What the filter reads: each runner's card and past, and apart from those, how its race turned out."""

from typing import NamedTuple

import numpy as np
import polars as pl
from scipy.special import ndtri

from horse_pipeline.ratings.ability.effects import EFFECTS, TRACK, WIDTH
from horse_pipeline.ratings.runs import Runs, codes
from horse_pipeline.warehouse.schema import FINISHED, HAS_RUN, RACE_KEY

TYPICAL_RATING = 52
CLASS_TOPS = {"Class 5": 40, "Class 4": 60, "Class 3": 80, "Class 2": 100, "Class 1": 115, "Griffin": 50}
CLASS_TOPS |= {"4 Year Olds": 90, "Group 3": 118, "Group 2": 118, "Group 1": 120}
SECONDS_PER_LENGTH = 0.16
REMEMBERED = ("date", "jockey", "trainer", "place", "distance_m", "body_weight_lb", "official_rating", "class_level")


class Inputs(NamedTuple):
    runs: Runs
    card: np.ndarray
    """A record for each runner, of what is known before its race day."""
    result: np.ndarray
    """A record for each runner, of what is known afterwards; NaN where it is not."""
    unknown: np.ndarray
    """(runner, effect): which shared unknown it meets. The first is the one for none."""
    amount: np.ndarray
    effect_of: np.ndarray
    """The effect that each unknown belongs to."""


def prepare(fields: pl.DataFrame) -> Inputs:
    runs = Runs.of(fields)
    rows = _with_past(_with_handicap(fields.with_columns(horse=runs.horse)))
    unknown, effect_of = np.zeros((len(rows), len(EFFECTS)), np.int32), [0]
    for i, effect in enumerate(EFFECTS):
        parts = [pl.col(part) if isinstance(part, str) else part for part in effect.key]
        code = codes(rows.select(pl.concat_str(parts, separator="|")).to_series())
        unknown[:, i] = np.where(code < 0, 0, len(effect_of) + code)
        effect_of += [i] * (code.max(initial=-1) + 1)
    amounts = rows.with_columns(**{f"amount_{i}": effect.amount for i, effect in enumerate(EFFECTS)})
    amount = amounts.select("^amount_.*$").fill_null(0).to_numpy(order="c") * (unknown > 0)
    return Inputs(runs, _card(rows), _result(rows), unknown, amount, np.array(effect_of))


def _with_handicap(rows: pl.DataFrame) -> pl.DataFrame:
    """Add the official rating, or where there is none, what the class and the weights imply."""
    band_top = pl.col("rating_band").str.extract(r"^(\d+)-\d").cast(pl.Float64)
    class_top = pl.col("race_class").replace_strict(CLASS_TOPS, default=None, return_dtype=pl.Float64)
    # Numbers follow the allotted weights, so a heavier horse further down the card shows a rider's claim.
    allotted = pl.col("carried_weight_lb").cum_max(reverse=True).over(RACE_KEY, order_by="horse_no")
    rows = rows.with_columns(class_level=pl.coalesce(band_top, class_top), allotted=allotted)
    implied = pl.col("class_level") - 1 - (pl.col("allotted").max().over(RACE_KEY) - pl.col("allotted"))
    return rows.with_columns(mark=pl.coalesce("official_rating", implied))


def _position(pattern: str) -> pl.Expr:
    """A running position, from -1 in the lead to 1 at the rear."""
    position = pl.col("running_positions").str.extract(pattern).cast(pl.Float64, strict=False)
    return (2 * position - 1) / pl.len().over(RACE_KEY) - 1


def _with_past(rows: pl.DataFrame) -> pl.DataFrame:
    """Add what each horse had done in the races that it started on earlier days."""
    rows = rows.with_columns(early=_position(r"^(\d+)"))
    started = rows.filter(HAS_RUN).select(
        "horse",
        *(pl.col(name).alias(f"previous_{name}") for name in REMEMBERED),
        previous_rest_days=pl.col("date").diff().over("horse").dt.total_days(),
        debut=pl.col("date").first().over("horse"),
        winning_mark=pl.when(pl.col("place") == 1).then("mark").forward_fill().over("horse"),
        usual_body_weight=pl.col("body_weight_lb").ewm_mean(half_life=4, ignore_nulls=True).over("horse"),
        runs=pl.col("date").cum_count().over("horse"),
        habitual_position=pl.col("early").fill_null(0).ewm_mean(half_life=2).over("horse"),
    )
    rows = rows.join_asof(
        started, left_on="date", right_on="previous_date", by="horse", allow_exact_matches=False, check_sortedness=False
    )

    def is_new(*columns: str) -> pl.Expr:
        first = pl.when(HAS_RUN).then("date").min().over("horse", *columns)
        return (first >= pl.col("date")).fill_null(True) & pl.col("previous_date").is_not_null()

    return rows.with_columns(
        pl.col("runs").fill_null(0),
        rest_days=(pl.col("date") - pl.col("previous_date")).dt.total_days(),
        is_new_trip=is_new("distance_m"),
        is_new_track=is_new("venue", "surface"),
    )


def _records(columns: pl.DataFrame) -> np.ndarray:
    values = columns.cast(pl.Float64).to_numpy(order="c", writable=True)
    return values.view([(name, np.float64) for name in columns.columns]).ravel()


def _card(rows: pl.DataFrame) -> np.ndarray:
    weight = pl.col("carried_weight_lb")
    trip = (pl.col("distance_m") / 1400).log()
    moved = pl.col("official_rating") - pl.col("previous_official_rating")
    card = rows.select(
        "runs",
        "rest_days",
        years=(pl.col("date") - pl.col("debut")).dt.total_days() / 365,
        mark=pl.col("mark") - TYPICAL_RATING,
        has_mark=pl.col("mark").is_not_null(),
        raised=moved.clip(0, 15),
        class_up=pl.col("class_level") - pl.col("previous_class_level") > 8,
        class_down=pl.col("class_level") - pl.col("previous_class_level") < -8,
        new_gear=pl.col("gear").str.contains("1"),
        is_fresh=(pl.col("rest_days") > 60).fill_null(True),
        weight=weight - weight.mean().over(RACE_KEY),
        body_weight=pl.col("body_weight_lb") - 1100,
        is_new_stable=pl.col("trainer") != pl.col("previous_trainer"),
        valley=(pl.col("venue") == "HV") - 0.35,
        dirt=pl.col("surface") == "AWT",
        straight=(pl.col("venue") == "ST") & (pl.col("distance_m") == 1000),
        trip=trip,
        # With `trip`, one wave over the range of distances lets a horse be best at any of them.
        trip_cos=(9 * trip).cos(),
        trip_sin=(9 * trip).sin(),
    )
    return _records(card.cast(pl.Float64).fill_null(0))


def _result(rows: pl.DataFrame) -> np.ndarray:
    def finished(column: str) -> pl.Expr:
        return pl.when(pl.col("status") == FINISHED).then(column)

    def above_median(value: str) -> pl.Expr:
        return pl.col(value) - pl.col(value).median().over(RACE_KEY)

    time, place = finished("finish_time_s"), finished("place")
    by_time = (time - time.min().over(RACE_KEY)) / SECONDS_PER_LENGTH
    rows = rows.with_columns(
        behind=pl.when(place == 1).then(0).otherwise(pl.coalesce(finished("lengths_behind"), by_time, place - 1)),
        price=pl.when(HAS_RUN).then(-pl.col("win_odds").log()),
        closing=pl.col("sectional_times_s").str.extract(r"([\d.]+)$").cast(pl.Float64, strict=False),
        quantile=(place.rank().over(RACE_KEY) - 0.375) / (place.count().over(RACE_KEY) + 0.25),
    )
    rows = rows.with_columns(
        pl.col("early").fill_null(0),
        price=pl.col("price") - pl.col("price").mean().over(RACE_KEY),
        place_score=-pl.lit(ndtri(rows["quantile"].to_numpy())).fill_nan(None),
        width=WIDTH.fill_null(0),
    )

    def bias(towards: str, *among: str) -> pl.Expr:
        """How far runners like this one beat their odds, shrunk for small numbers."""
        x = pl.col(towards)
        return x * (x * (pl.col("place_score") - 0.5 * pl.col("price"))).sum().over(among) / ((x * x).sum().over(among) + 10)

    result = rows.select(
        "price",
        "place_score",
        "early",
        has_run=HAS_RUN,
        has_won=(place == 1).fill_null(False),
        lengths=-above_median("behind"),
        turn=_position(r"(\d+) \d+$").fill_null(0),
        closing_speed=_race_speed(rows, pl.col("closing")),
        wide_and_forward=pl.col("width") * pl.col("early"),
        draw_bias=bias("width", "date", "surface"),
        day_pace_bias=bias("early", "date", "surface"),
        race_pace_bias=bias("early", *RACE_KEY),
        race_speed=_race_speed(rows, time),
        early_pace=_race_speed(rows, time - pl.col("closing")) * pl.col("early"),
    )
    return _records(result)


def _race_speed(rows: pl.DataFrame, time: pl.Expr) -> pl.Series:
    """How much faster than is usual for its track, class and day each runner's race was, in percent."""
    races = rows.group_by(RACE_KEY, maintain_order=True).agg(
        pl.col(*TRACK, "class_level").first(), speed=-100 * time.filter(pl.col("place") <= 6).mean().log()
    )
    speed = pl.col("speed")
    races = races.with_columns(speed - 0.025 * pl.col("class_level"))
    races = races.with_columns((speed - speed.ewm_mean(half_life=60, ignore_nulls=True).over(TRACK)).clip(-3, 3))
    races = races.with_columns(speed - speed.mean().over("date", "surface"))
    return rows.select(RACE_KEY).join(races, on=RACE_KEY, how="left", maintain_order="left")["speed"].fill_nan(0).fill_null(0)
