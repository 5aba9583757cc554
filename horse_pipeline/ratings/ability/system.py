"""The filter as a rating system."""

import numpy as np

from horse_pipeline.ratings.ability.effects import EFFECTS
from horse_pipeline.ratings.ability.inputs import Inputs, prepare
from horse_pipeline.ratings.ability.kalman import COLUMNS, Shared, replay
from horse_pipeline.ratings.ability.parameters import Parameters

__all__ = ["Parameters", "forecast", "prepare", "rate"]


def rate(data: Inputs, p: Parameters) -> dict[str, np.ndarray]:
    values, effects = _replay(data, p)
    columns = dict(zip(COLUMNS, values.T, strict=True))
    for effect, added in zip(EFFECTS, effects.T, strict=True):
        columns[effect.column] = columns.get(effect.column, 0) + added
    columns["market_view"] = forecast(_without(data, "place_score"), p)[1]
    columns["margin_view"] = forecast(_without(data, "price"), p)[0]
    starts, sizes = data.runs.starts[:-1], np.diff(data.runs.starts)
    for name in ("expected", "expected_price", "market_view", "margin_view"):
        columns[name] = columns[name] - np.repeat(np.add.reduceat(columns[name], starts) / sizes, sizes)
    return columns


def forecast(data: Inputs, p: Parameters) -> tuple[np.ndarray, np.ndarray]:
    """The scores that tuning judges: one for the result and one for the price."""
    values, _ = _replay(data, p)
    return values[:, COLUMNS.index("expected")], values[:, COLUMNS.index("expected_price")]


def _without(data: Inputs, reading: str) -> Inputs:
    result = data.result.copy()
    result[reading] = np.nan
    return data._replace(result=result)


def _replay(data: Inputs, p: Parameters) -> tuple[np.ndarray, np.ndarray]:
    priors = {  # variance, days, and the market's error as a share of the variance
        "jockey": (p.jockey_variance, p.jockey_days, p.mispriced_people),
        "trainer": (p.trainer_variance, p.trainer_days, p.mispriced_people),
        "streak": (p.streak_variance, p.streak_days, p.mispriced_people),
        "habit": (p.habit_variance, p.habit_days, p.mispriced_people),
        "pair": (p.pair_variance, p.habit_days, p.mispriced_people),
        "draw": (p.draw_variance, p.draw_days, p.mispriced_conditions),
        "circumstance": (p.circumstance_variance, p.circumstance_days, p.mispriced_conditions),
    }
    variance, days, mispriced = np.array([priors[effect.kind] for effect in EFFECTS], float).T.copy()
    shared = Shared(np.column_stack([variance, variance * mispriced]), days)
    return replay(data, shared, Parameters(*map(float, p)))
