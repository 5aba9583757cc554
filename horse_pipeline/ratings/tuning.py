"""The search that gave each system its default parameters."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import date, timedelta
from typing import Any, get_type_hints

import numpy as np
import polars as pl

from horse_pipeline.errors import UserError
from horse_pipeline.ratings.fit import Choices
from horse_pipeline.ratings.systems import system_named

TUNED_THROUGH = date(2017, 7, 31)
WARM_UP = timedelta(days=365)
"""Races this early are rated but not judged, as every horse in them looks new."""
PLACE_WEIGHTS = (1.0, 0.7, 0.5)
MARKET_WEIGHT = 2.0
"""The final odds are a label with far less noise than the result, which keeps many parameters from fitting luck."""
PRIOR = 4.0
"""A parameter at an end of its range costs half this much log loss, which settles those that hardly matter."""
NUDGE = 1e-4


@dataclass(frozen=True)
class Space:
    """A system's tuned parameters, each range mapped to -1..1; by ratio if it is all positive."""

    kind: Any

    @property
    def ranges(self) -> dict[str, tuple[float, float]]:
        hints = get_type_hints(self.kind, include_extras=True)
        return {name: hint.__metadata__ for name, hint in hints.items() if hasattr(hint, "__metadata__")}

    def at(self, point: np.ndarray) -> Any:
        shares = zip(self.ranges.items(), (point + 1) / 2, strict=True)
        return self.kind(**{name: a * (b / a) ** t if a > 0 else a + (b - a) * t for (name, (a, b)), t in shares})


def tune(
    name: str,
    fields: pl.DataFrame,
    through: date = TUNED_THROUGH,
    steps: int = 12,
    report: Callable[[str], object] = lambda line: None,
) -> Any:
    """The parameters that best foretell the first three places and the final odds of the races up to a day.

    Damped Gauss-Newton steps from the middle of every range; nothing is random.
    """
    system = system_named(name).module
    fields = fields.filter(pl.col("date") <= through)
    scored = pl.col("date") > pl.col("date").min() + WARM_UP
    goals = [(Choices.place(fields, scored, place), 0, weight) for place, weight in enumerate(PLACE_WEIGHTS, 1)]
    if not len(goals[0][0].rows):
        raise UserError(f"Tuning needs more than a year of results up to {through}. Import more, or name a later day.")
    goals = [goal for goal in (*goals, (Choices.market(fields, scored), 1, MARKET_WEIGHT)) if len(goal[0].rows)]
    prepared, space = system.prepare(fields), Space(system.Parameters)

    def scores_at(point: np.ndarray) -> np.ndarray:
        if hasattr(system, "forecast"):
            return np.stack(system.forecast(prepared, space.at(point)))
        return np.stack([system.rate(prepared, space.at(point))["rating"]] * 2)

    def loss_of(point: np.ndarray, scores: np.ndarray) -> float:
        return sum(weight * goal.loss(scores[side]) for goal, side, weight in goals) + PRIOR * point @ point / 2

    identity = np.eye(len(space.ranges))
    point, damping = np.zeros(len(identity)), 10.0
    scores = scores_at(point)
    loss = loss_of(point, scores)
    for step in range(steps):
        slopes = np.stack([(scores_at(point + NUDGE * axis) - scores) / NUDGE for axis in identity], axis=-1)
        gradient, information = PRIOR * point, PRIOR * identity
        for goal, side, weight in goals:
            first, second = goal.curvature(scores[side], slopes[side])
            gradient, information = gradient + weight * first, information + weight * second
        free = (np.abs(point) < 1) | (point * gradient > 0)
        before = loss
        while loss == before and damping < 1e6:
            trial = point.copy()
            trial[free] -= np.linalg.solve((information + damping * identity)[free][:, free], gradient[free])
            trial = trial.clip(-1, 1)
            trial_scores = scores_at(trial)
            if (trial_loss := loss_of(trial, trial_scores)) < loss:
                point, scores, loss, damping = trial, trial_scores, trial_loss, damping / 4
            else:
                damping *= 5
        report(f"{name}, step {step + 1}: loss {loss:.1f}, R² of the winner {goals[0][0].r2(scores[0]):.4f}")
        if before - loss < 1:
            break
    return system.Parameters(*(float(f"{value:.3g}") for value in space.at(point)))
