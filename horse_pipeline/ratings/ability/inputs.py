"""What the filter reads: each runner's card and past, and apart from those, how its race turned out.

The day's body weights and going are not read, so a card that lacks them is rated as its race will be.
"""

from typing import NamedTuple

import numpy as np
import polars as pl
from scipy.special import ndtri

from horse_pipeline.racing import MIDDLE_DISTANCE_M, SECONDS_PER_LENGTH, centred, with_marks
from horse_pipeline.ratings.ability.effects import EFFECTS
from horse_pipeline.ratings.ability.reports import BLANK
from horse_pipeline.ratings.runs import Runs
from horse_pipeline.warehouse.past import HORSE, Past, Tape, hashed, positions
from horse_pipeline.warehouse.schema import FINISHED, HAS_RUN, RACE_KEY, Tables
from horse_pipeline.warehouse.tables.horses import HORSES
from horse_pipeline.warehouse.tables.runners import RUNNERS

DEBUT_MARK = 52
"""The official rating of an unraced import, and the zero of the filter's scale."""
CLASS_STEP = 8
"""A change of more than this many points in the upper limit is a change of class."""


class FilterInputs(NamedTuple):
    past: Past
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
    unknown_keys: pl.Series
    summaries: pl.DataFrame
    """Columns that are passed on to the models as they are."""


def race_inputs(fields: pl.DataFrame, tables: Tables, tape: Tape | None) -> FilterInputs:
    """The inputs, with no trial and no comment read yet."""
    runs = Runs.of(fields)
    horses = tables.get("horses", HORSES.conform()).select("horse_id", "sire", "import_type", "origin")
    rows = with_marks(fields).with_columns(early=_position(r"^(\d+)"))
    card = rows.drop(*RUNNERS.results, "early").join(horses, "horse_id", "left", maintain_order="left")
    past = Past(card, rows, tables, tape)
    past.card = card = _with_past(past)
    known = arrays(_card(card)) | {name: np.zeros(len(card)) for name in BLANK}
    return FilterInputs(past, runs, known, arrays(_result(rows)), *_unknowns(card), pl.DataFrame())


def arrays(columns: pl.DataFrame) -> dict[str, np.ndarray]:
    return {column.name: column.to_numpy(writable=True) for column in columns}


def _position(pattern: str) -> pl.Expr:
    """A running position, from -1 in the lead to 1 at the rear; 0 if it is not known."""
    position = pl.col("running_positions").str.extract(pattern).cast(pl.Float64, strict=False)
    return ((2 * position - 1) / pl.len().over(RACE_KEY) - 1).clip(-1, 1).fill_null(0)


def _with_past(past: Past) -> pl.DataFrame:
    """The card, with what each horse had done in the races that it started on earlier days."""
    previous = ("date", "jockey", "trainer", "place", "distance_m", "top", "mark")
    runs = past.total(HORSE).cast(pl.Int32)
    card = past.card.with_columns(
        **{f"previous_{name}": past.last(name) for name in previous},
        runs=runs,
        debut=past.last(pl.when(HAS_RUN).then("date").min().over(HORSE)),
        winning_mark=past.last(pl.when(pl.col("place") == 1).then("mark").forward_fill().over(HORSE)),
        habitual_position=past.average(HORSE, ["early"], runs=2)["early"].cast(pl.Float64),
        is_new_trip=(runs > 0) & (past.total([*HORSE, "distance_m"]) == 0),
        is_new_track=(runs > 0) & (past.total([*HORSE, "venue", "surface"]) == 0),
    )
    return card.with_columns(rest_days=(pl.col("date") - pl.col("previous_date")).dt.total_days())


def _card(rows: pl.DataFrame) -> pl.DataFrame:
    zero_if_unknown = rows.select(
        "runs",
        "rest_days",
        years=(pl.col("date") - pl.col("debut")).dt.total_days() / 365,
        is_down_in_class=pl.col("top") < pl.col("previous_top") - CLASS_STEP,
        is_new_stable=pl.col("trainer") != pl.col("previous_trainer"),
        raised=(pl.col("mark") - pl.col("previous_mark")).clip(-8, 12),
        weight=centred(pl.col("carried_weight_lb")),
        is_valley=pl.col("venue") == "HV",
        is_dirt=pl.col("surface") == "AWT",
        trip=(pl.col("distance_m") / MIDDLE_DISTANCE_M).log(),
    )
    return zero_if_unknown.cast(pl.Float64).fill_null(0).with_columns(mark=rows["mark"] - DEBUT_MARK)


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
        won=place.eq_missing(1),
        lengths=pl.col("behind").median().over(RACE_KEY) - pl.col("behind"),
        turn=_position(r"(\d+) \d+$"),
        help_from_pace=early * pace_bias,
    )


def _unknowns(rows: pl.DataFrame) -> tuple[np.ndarray, np.ndarray, np.ndarray, pl.Series]:
    """Number the values that the effects take. Unknown 0 stands for none, and never counts."""
    unknown, amount, effect_of = np.zeros((len(rows), len(EFFECTS)), np.int32), np.zeros((len(rows), len(EFFECTS))), [0]
    keys = [pl.Series("key", [0], pl.UInt64)]
    amounts = rows.with_columns(**{str(i): effect.amount.fill_null(0) for i, effect in enumerate(EFFECTS)})
    for i, effect in enumerate(EFFECTS):
        met = hashed(rows, effect.key, seed=i)
        keys.append(met.drop_nulls().unique(maintain_order=True))
        code = positions(keys[-1], met)
        unknown[:, i] = np.where(code < 0, 0, len(effect_of) + code)
        amount[:, i] = np.where(code < 0, 0, amounts[str(i)])
        effect_of += [i] * len(keys[-1])
    return unknown, amount, np.array(effect_of), pl.concat(keys)
