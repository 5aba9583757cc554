"""Why a model says what it says: how its forecast moves when one subject, such as the draw, is neutralised."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from itertools import combinations

import numpy as np
import polars as pl

from horse_pipeline.features import facts
from horse_pipeline.features.encoding import UNSEEN
from horse_pipeline.features.groups import GROUPS
from horse_pipeline.features.odds import ODDS
from horse_pipeline.features.tensors import RaceArrays
from horse_pipeline.models.predictor import Predictor
from horse_pipeline.models.subjects import neutralised, subject_of
from horse_pipeline.ratings.systems import SYSTEMS
from horse_pipeline.warehouse.schema import RUNNER_KEY

MOST_REASONS = 3
LEAST_EFFECT = 0.05
GROUPS_PAIRED = 4


def reasons(predictor: Predictor, features: pl.DataFrame) -> pl.DataFrame:
    """For each runner, facts about the few subjects that move its chance most, such as `1st of 12 last time (+12%)`.

    A subject is passed over if no fact about the horse points the way that its chance moves.
    """
    features = predictor.usable(features)
    races, subjects = RaceArrays.of(features, predictor.encoder), _subjects(predictor)
    full = _log_chances(predictor, races)
    effects = np.stack([(full - _log_chances(predictor, races, [subject]))[races.mask] for subject in subjects], 1)
    phrases = features.with_columns(
        _phrase(subject, pl.lit(pl.Series(effect > 0)), features.columns).alias(subject)
        for subject, effect in zip(subjects, effects.T, strict=True)
    )
    told, shares = [], []
    for texts, row in zip(phrases.select(subjects).rows(), effects, strict=True):
        chosen = [i for i in np.argsort(-abs(row)) if texts[i] and abs(row[i]) >= LEAST_EFFECT][:MOST_REASONS]
        shares.append(np.expm1(row[chosen]).tolist())
        told.append([f"{texts[i]} ({np.expm1(row[i]):+.0%})" for i in chosen])
    return features.select(
        *RUNNER_KEY,
        reasons=pl.Series(told, dtype=pl.List(pl.String)),
        reason_effects=pl.Series(shares, dtype=pl.List(pl.Float64)),
    )


def importance(tests: Sequence[tuple[Predictor, pl.DataFrame]]) -> pl.DataFrame:
    """The R² that one model loses without each subject, over its test periods' predictors and rows.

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
    alone = {group: full - r2(group) for group in _subjects(model)}
    rows: list[tuple[str, str | None, float]] = [(_label(group), None, loss) for group, loss in alone.items()]
    for a, b in combinations(sorted(alone, key=lambda group: -alone[group])[:GROUPS_PAIRED], 2):
        rows.append((_label(a), _label(b), full - r2(a, b) - alone[a] - alone[b]))
    schema = {"group": pl.String, "other_group": pl.String, "r2_loss": pl.Float64}
    return pl.DataFrame(rows, schema=schema, orient="row").with_columns(model=pl.lit(model.name))


def _subjects(predictor: Predictor) -> list[str]:
    """Those that can differ between the runners of a race."""
    subjects = dict.fromkeys(subject_of(column) for column in predictor.encoder.columns)
    return [name for name in subjects if name not in GROUPS or GROUPS[name].praise or GROUPS[name].facts]


def _log_chances(predictor: Predictor, races: RaceArrays, neutral: Collection[str] = ()) -> np.ndarray:
    if neutral:
        is_unseen = np.array([subject_of(name) in neutral for name in predictor.encoder.vocabularies], bool)
        numbers = neutralised(predictor.encoder.scales, races, neutral)
        races = replace(races, numbers=numbers, categories=np.where(is_unseen, UNSEEN, races.categories))
    return predictor.log_chances(predictor.outputs(races), races)


def _label(subject: str) -> str:
    if subject in SYSTEMS:
        return f"{SYSTEMS[subject].title} rating"
    return GROUPS[subject].label if subject in GROUPS else "the odds" if subject == ODDS else subject


def _facts(subject: str) -> Sequence[facts.Fact]:
    if group := GROUPS.get(subject):
        always = pl.lit(True)
        return group.facts or [
            facts.Fact(pl.lit(group.praise), is_for=always),
            facts.Fact(pl.lit(group.doubt), is_against=always),
        ]
    if subject in SYSTEMS:
        return facts.ABILITY if subject == "ability" else facts.rated_by(SYSTEMS[subject].title, subject)
    return facts.ODDS if subject == ODDS else ()


def _phrase(subject: str, helps: pl.Expr, columns: Collection[str]) -> pl.Expr:
    """The first fact that points the same way as the subject's effect."""
    stated = (
        pl.when(pl.when(helps).then(fact.is_for).otherwise(fact.is_against)).then(fact.text)
        for fact in _facts(subject)
        if all(name in columns for part in fact for name in part.meta.root_names())
    )
    return pl.coalesce(*stated, pl.lit(None, pl.String))
