"""The filter as a rating system."""

import numpy as np
import polars as pl
from scipy.special import exprel

from horse_pipeline.ratings.ability.effects import EFFECTS
from horse_pipeline.ratings.ability.inputs import Inputs, prepare
from horse_pipeline.ratings.ability.kalman import ABILITY, DAY, ERROR, FORM, Model, Reading, Trace, replay
from horse_pipeline.ratings.ability.model import Columns, build
from horse_pipeline.ratings.ability.parameters import Parameters

__all__ = ["Parameters", "forecast", "prepare", "rate"]

RECENT_RUNS = 5


def rate(data: Inputs, p: Parameters) -> Columns:
    model = build(data, p)
    market_view = _forecast(model, replay(model._replace(performance=_blank(model.performance))), p)[1]
    margin_view = _forecast(model, replay(model._replace(price=_blank(model.price))), p)[0]
    trace = replay(model)
    expected, expected_price = _forecast(model, trace, p)
    rating = trace.state[:, ABILITY] + trace.state[:, FORM]
    return {
        "rating": rating,
        "deviation": np.sqrt(trace.rating_variance),
        "expected": expected,
        "expected_price": expected_price,
        "expected_deviation": np.sqrt(trace.strength_variance),
        "form": trace.state[:, FORM],
        "aptitude": _sum_of(model, trace, FORM + 1, DAY),
        "market_error": trace.state[:, ERROR:].sum(1),
        "well_in": rating - p.per_rating_point * data.card["mark"],
        **_earlier_runs(data, trace, rating),
        **_effects(trace),
        "market_view": market_view,
        "margin_view": margin_view,
    }


def forecast(data: Inputs, p: Parameters) -> tuple[np.ndarray, np.ndarray]:
    """The scores that tuning judges: one for the result and one for the price."""
    model = build(data, p)
    return _forecast(model, replay(model), p)


def _forecast(model: Model, trace: Trace, p: Parameters) -> tuple[np.ndarray, np.ndarray]:
    def centred(score: np.ndarray) -> np.ndarray:
        sizes = np.diff(model.runs.starts)
        return score - np.repeat(np.add.reduceat(score, model.runs.starts[:-1]) / sizes, sizes)

    strength, error = _sum_of(model, trace, ABILITY, ERROR), trace.state[:, ERROR:].sum(1)
    win = centred(strength + p.upside * np.sqrt(trace.strength_variance) + p.error_weight * error)
    price = centred(strength + error)
    # x·exprel(cx) is about x + cx²/2, but keeps the order however far apart the runners are.
    return centred(win * exprel(p.curve * win)), centred(price * exprel(p.price_curve * price))


def _sum_of(model: Model, trace: Trace, first: int, stop: int) -> np.ndarray:
    """What a range of states adds to each runner today."""
    return np.einsum("ij,ij->i", model.loading[:, first:stop], trace.state[:, first:stop])


def _blank(reading: Reading) -> Reading:
    return reading._replace(value=np.full_like(reading.value, np.nan))


def _effects(trace: Trace) -> Columns:
    columns: Columns = {}
    for effect, added in zip(EFFECTS, trace.effects.T, strict=True):
        columns[effect.column] = columns.get(effect.column, 0) + added
    return columns


def _earlier_runs(data: Inputs, trace: Trace, rating: np.ndarray) -> Columns:
    """How a horse's earlier runs compared with what was expected of them. A figure is the rating that it ran to."""
    figure = rating + np.nan_to_num(trace.price_surprise) + trace.surprise
    runs = pl.DataFrame({"figure": figure, "surprise": trace.surprise, "price": trace.price_surprise}, nan_to_null=True)
    runs = runs.with_columns(horse=data.runs.horse).with_row_index().filter(data.result["has_run"])
    after = runs.select(
        "index",
        last_figure="figure",
        best_figure=pl.col("figure").rolling_max(RECENT_RUNS, min_samples=1).over("horse"),
        last_surprise="surprise",
        last_price_surprise="price",
        usual_surprise=pl.col("surprise").fill_null(0).ewm_mean(span=2 * RECENT_RUNS).over("horse"),
    )
    previous = pl.DataFrame({"index": data.card["previous_row"]})
    before = previous.join(after.cast({"index": int}), on="index", how="left", maintain_order="left").drop("index")
    return {column.name: column.to_numpy() for column in before}
