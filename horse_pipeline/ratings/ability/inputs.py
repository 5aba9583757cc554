"""What the filter reads: each runner's card and past, and apart from those, how its race turned out.

The day's body weights and going are not read, so a card that lacks them is rated as its race will be.
"""

from typing import NamedTuple

import numpy as np
import polars as pl
from scipy.special import ndtri

from horse_pipeline.racing import SECONDS_PER_LENGTH, centred, class_level
from horse_pipeline.ratings.ability.effects import EFFECTS
from horse_pipeline.ratings.runs import Runs, codes
from horse_pipeline.warehouse.schema import FINISHED, HAS_RUN, RACE_KEY

DEBUT_MARK = 52
"""The official rating of an unraced import, and the zero of the filter's scale."""
TOP_ABOVE_TYPICAL = 9
"""Rating points from a class's typical runner to its upper limit."""
CLASS_STEP = 8
"""A change of more than this many points in the upper limit is a change of class."""
MIDDLE_DISTANCE_M = 1400


class Inputs(NamedTuple):
    runs: Runs
    card: dict[str, np.ndarray]
    """What is known of each runner before its race day."""
    result: dict[str, np.ndarray]
    """What is known afterwards; NaN where it is not."""
    unknown: np.ndarray
    """(runner, effect): which shared unknown it meets."""
    amount: np.ndarray
    effect_of: np.ndarray
    """The effect that each unknown belongs to."""


def prepare(fields: pl.DataFrame) -> Inputs:
    runs = Runs.of(fields)
    rows = _with_past(_with_mark(fields.with_columns(horse=runs.horse, early=_position(r"^(\d+)")).with_row_index()))
    return Inputs(runs, _arrays(_card(rows)), _arrays(_result(rows)), *_unknowns(rows))


def _position(pattern: str) -> pl.Expr:
    """A running position, from -1 in the lead to 1 at the rear; 0 if it is not known."""
    position = pl.col("running_positions").str.extract(pattern).cast(pl.Float64, strict=False)
    return ((2 * position - 1) / pl.len().over(RACE_KEY) - 1).clip(-1, 1).fill_null(0)


def _with_mark(rows: pl.DataFrame) -> pl.DataFrame:
    """Add the official rating, or where there is none, what the class and the weights imply."""
    band_top = pl.col("rating_band").str.extract(r"^(\d+)-\d").cast(pl.Float64)
    # Numbers follow the allotted weights, so a heavier horse further down the card shows a rider's claim.
    allotted = pl.col("carried_weight_lb").cum_max(reverse=True).over(RACE_KEY, order_by="horse_no")
    rows = rows.with_columns(top=pl.coalesce(band_top, class_level(None) + TOP_ABOVE_TYPICAL), allotted=allotted)
    implied = pl.col("top") - 1 - (pl.col("allotted").max().over(RACE_KEY) - pl.col("allotted"))
    return rows.with_columns(mark=pl.coalesce("official_rating", implied))


def _with_past(rows: pl.DataFrame) -> pl.DataFrame:
    """Add what each horse had done in the races that it started on earlier days."""
    started = rows.filter(HAS_RUN).select(
        "horse",
        pl.col("index", "date", "jockey", "trainer", "place", "distance_m", "top").name.prefix("previous_"),
        debut=pl.col("date").first().over("horse"),
        runs=pl.col("date").cum_count().over("horse"),
        winning_mark=pl.when(pl.col("place") == 1).then("mark").forward_fill().over("horse"),
        habitual_position=pl.col("early").ewm_mean(half_life=2).over("horse"),
    )
    rows = rows.join_asof(
        started, left_on="date", right_on="previous_date", by="horse", allow_exact_matches=False, check_sortedness=False
    )
    return rows.with_columns(
        pl.col("runs").fill_null(0),
        rest_days=(pl.col("date") - pl.col("previous_date")).dt.total_days(),
        is_new_trip=_is_first_try("distance_m"),
        is_new_track=_is_first_try("venue", "surface"),
    )


def _is_first_try(*columns: str) -> pl.Expr:
    """Whether a horse that has raced has never done so under today's value of these columns."""
    first = pl.when(HAS_RUN).then("date").min().over("horse", *columns)
    return (first >= pl.col("date")).fill_null(True) & pl.col("previous_date").is_not_null()


def _card(rows: pl.DataFrame) -> pl.DataFrame:
    zero_if_unknown = rows.select(
        "runs",
        "rest_days",
        years=(pl.col("date") - pl.col("debut")).dt.total_days() / 365,
        is_down_in_class=pl.col("top") < pl.col("previous_top") - CLASS_STEP,
        is_new_stable=pl.col("trainer") != pl.col("previous_trainer"),
        weight=centred(pl.col("carried_weight_lb")),
        is_valley=pl.col("venue") == "HV",
        is_dirt=pl.col("surface") == "AWT",
        trip=(pl.col("distance_m") / MIDDLE_DISTANCE_M).log(),
    )
    known = zero_if_unknown.cast(pl.Float64).fill_null(0)
    return known.with_columns(
        mark=rows["mark"] - DEBUT_MARK, previous_row=rows["previous_index"].cast(int).fill_null(-1)
    )


def _result(rows: pl.DataFrame) -> pl.DataFrame:
    place, time, lengths = (
        pl.when(pl.col("status") == FINISHED).then(name) for name in ("place", "finish_time_s", "lengths_behind")
    )
    by_time = (time - time.min().over(RACE_KEY)) / SECONDS_PER_LENGTH
    rows = rows.with_columns(
        behind=pl.when(place == 1).then(0).otherwise(pl.coalesce(lengths, by_time, place - 1)),
        price=centred(pl.when(HAS_RUN).then(-pl.col("win_odds").log())),
        quantile=(place.rank().over(RACE_KEY) - 0.375) / (place.count().over(RACE_KEY) + 0.25),
    )
    rows = rows.with_columns(place_score=-pl.lit(ndtri(rows["quantile"].to_numpy())).fill_nan(None))
    early, beat_odds = pl.col("early"), pl.col("place_score") - 0.5 * pl.col("price")
    # The slope of one on the other, shrunk for a field's small numbers.
    pace_bias = (early * beat_odds).sum().over(RACE_KEY) / ((early**2).sum().over(RACE_KEY) + 10)
    return rows.select(
        "price",
        "place_score",
        "early",
        has_run=HAS_RUN,
        lengths=pl.col("behind").median().over(RACE_KEY) - pl.col("behind"),
        turn=_position(r"(\d+) \d+$"),
        help_from_pace=early * pace_bias,
    )


def _arrays(columns: pl.DataFrame) -> dict[str, np.ndarray]:
    return {column.name: column.to_numpy(writable=True) for column in columns}


def _unknowns(rows: pl.DataFrame) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Number the values that the effects take. Unknown 0 stands for none, and never counts."""
    unknown, amount, effect_of = np.zeros((len(rows), len(EFFECTS)), np.int32), np.zeros((len(rows), len(EFFECTS))), [0]
    for i, effect in enumerate(EFFECTS):
        met = rows.select("index", key=pl.concat_str(effect.key, separator="|"), amount=effect.amount.fill_null(0))
        code = codes(met["key"])
        unknown[:, i] = np.where(code < 0, 0, len(effect_of) + code)
        amount[:, i] = np.where(code < 0, 0, met["amount"])
        effect_of += [i] * (code.max(initial=-1) + 1)
    return unknown, amount, np.array(effect_of)
