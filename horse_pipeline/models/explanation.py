"""Why a model says what it says. A feature group is neutralised by giving every runner the field's average of it."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from itertools import combinations

import numpy as np
import polars as pl

from horse_pipeline.features.encoding import UNSEEN, group_of
from horse_pipeline.features.groups import GROUPS
from horse_pipeline.features.tensors import RaceArrays
from horse_pipeline.models.predictor import Predictor
from horse_pipeline.ratings.systems import SYSTEMS
from horse_pipeline.warehouse.schema import RUNNER_KEY

MOST_REASONS = 3
LEAST_EFFECT = 0.05
GROUPS_PAIRED = 4


def reasons(predictor: Predictor, features: pl.DataFrame) -> pl.DataFrame:
    """For each runner, the few things that move its chance most, as phrases such as `Well drawn (+12%)`."""
    features = predictor.usable(features)
    races, groups = RaceArrays.of(features, predictor.encoder), _groups(predictor)
    full = _log_chances(predictor, races)
    effects = np.stack([(full - _log_chances(predictor, races, [group]))[races.mask] for group in groups], 1)
    told = [
        [_phrase(groups[g], row[g]) for g in np.argsort(-abs(row))[:MOST_REASONS] if abs(row[g]) >= LEAST_EFFECT]
        for row in effects
    ]
    return features.select(*RUNNER_KEY, reasons=pl.Series(told, dtype=pl.List(pl.String)))


def importance(tests: Sequence[tuple[Predictor, pl.DataFrame]]) -> pl.DataFrame:
    """The R² that one model loses without each group, over its test periods' predictors and rows.

    For pairs of the most important, `other_group` is set, and the figure is what they lose together beyond their sum.
    """
    periods = [(predictor, RaceArrays.of(predictor.usable(rows), predictor.encoder)) for predictor, rows in tests]
    uniform = sum(np.log(races.mask.sum(1)).sum() for _, races in periods)

    def r2(*neutral: str) -> float:
        total = 0.0
        for predictor, races in periods:
            won = races.place == 1
            total += (_log_chances(predictor, races, neutral) * won / won.sum(1, keepdims=True).clip(1)).sum()
        return 1 + total / uniform

    model, full = tests[-1][0], r2()
    alone = {group: full - r2(group) for group in _groups(model)}
    rows: list[tuple[str, str | None, float]] = [(_label(group), None, loss) for group, loss in alone.items()]
    for a, b in combinations(sorted(alone, key=lambda group: -alone[group])[:GROUPS_PAIRED], 2):
        rows.append((_label(a), _label(b), full - r2(a, b) - alone[a] - alone[b]))
    schema = {"group": pl.String, "other_group": pl.String, "r2_loss": pl.Float64}
    return pl.DataFrame(rows, schema=schema, orient="row").with_columns(model=pl.lit(model.name))


def _subject(column: str) -> str:
    """A column's group. Rating systems may rate other things than the horse, and those go with their subject."""
    name = column.rpartition(".")[2]
    return RATED_SUBJECTS.get(name, group_of(column)) if group_of(column) in SYSTEMS else group_of(column)


RATED_SUBJECTS = {
    "jockey_rating": "jockey",
    "trainer_rating": "trainer",
    "stable_habits": "trainer",
    "draw_effect": "draw",
    "aptitude": "suitability",
    "well_in": "handicap",
    "form": "form",
}


def _groups(predictor: Predictor) -> list[str]:
    """Those that can differ between the runners of a race."""
    subjects = dict.fromkeys(_subject(column) for column in predictor.encoder.columns)
    return [group for group in subjects if group not in GROUPS or GROUPS[group].praise]


def _log_chances(predictor: Predictor, races: RaceArrays, neutral: Collection[str] = ()) -> np.ndarray:
    if neutral:
        is_level = np.array([_subject(name) in neutral for name in predictor.encoder.scales], bool)
        is_unseen = np.array([_subject(name) in neutral for name in predictor.encoder.vocabularies], bool)
        numbers, present = races.numbers.copy(), races.mask[..., None]
        numbers[..., is_level] = present * numbers[..., is_level].sum(1, keepdims=True) / present.sum(1, keepdims=True)
        races = replace(races, numbers=numbers, categories=np.where(is_unseen, UNSEEN, races.categories))
    return predictor.log_chances(predictor.outputs(races), races)


def _label(group: str) -> str:
    if group in SYSTEMS:
        return f"{SYSTEMS[group].title} rating"
    return GROUPS[group].label if group in GROUPS else "the odds"


def _phrase(group: str, effect: float) -> str:
    if group in GROUPS:
        words = GROUPS[group].praise if effect > 0 else GROUPS[group].doubt
    elif group in SYSTEMS:
        words = f"Rated {'above' if effect > 0 else 'below'} this field on {SYSTEMS[group].title}"
    else:
        words = "Well backed" if effect > 0 else "Weak in the market"
    return f"{words} ({np.expm1(effect):+.0%})"
