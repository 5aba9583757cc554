"""Why a model says what it says.

A subject, such as the draw, is neutralised by giving every runner the field's average of its features, and by taking
its part out of the ability filter's totals.
"""

from collections.abc import Collection, Sequence
from dataclasses import replace
from itertools import combinations

import numpy as np
import polars as pl

from horse_pipeline.features import facts
from horse_pipeline.features.encoding import UNSEEN, group_of
from horse_pipeline.features.groups import GROUPS
from horse_pipeline.features.odds import ODDS
from horse_pipeline.features.tensors import RaceArrays
from horse_pipeline.models.predictor import Predictor
from horse_pipeline.ratings.ability.parameters import Parameters
from horse_pipeline.ratings.ability.points import POINTS_PER_UNIT
from horse_pipeline.ratings.systems import SYSTEMS
from horse_pipeline.warehouse.schema import RUNNER_KEY

MOST_REASONS = 3
LEAST_EFFECT = 0.05
GROUPS_PAIRED = 4

FILTER_COLUMNS = {
    "ability": ("part_ability",),
    "form": ("part_form", "form", "last_figure", "last_surprise"),
    "suitability": ("part_aptitude", "aptitude"),
    "handicap": ("part_weight",),
    "jockey": ("part_jockey", "jockey_rating"),
    "trainer": ("part_trainer", "stable_habits"),
    "draw": ("part_draw", "draw_effect"),
    "trials": ("part_trial", "trial_words", "usual_trial_words"),
    "comments": ("part_trip", "comment_words", "usual_comment_words", "usual_comment_merit"),
    "career": ("circumstances", "part_other", "deviation", "expected_deviation"),
    "pace": ("pace_effect",),
    "pedigree": ("background",),
    "past_odds": ("market_error", "last_price_surprise", "usual_price_surprise"),
}
"""The filter's columns by subject; any other is about ability. The first is the subject's part of today's strength."""
_SUBJECT_OF = {f"ability.{column}": subject for subject, columns in FILTER_COLUMNS.items() for column in columns}
_IN_RATING = ("ability", "form", "trials", "comments")
_IN_STRENGTH = tuple(subject for subject in FILTER_COLUMNS if subject != "past_odds")
TOTALS = {
    "ability.expected": (_IN_STRENGTH, Parameters().win_scale),
    "ability.margin_view": (_IN_STRENGTH, Parameters().win_scale),
    "ability.expected_price": (tuple(FILTER_COLUMNS), 1.0),
    "ability.market_view": (tuple(FILTER_COLUMNS), 1.0),
    "ability.rating": (_IN_RATING, 1.0),
    "ability.well_in": (_IN_RATING, 1.0),
    "ability.rating_points": (_IN_RATING, POINTS_PER_UNIT),
    "ability.well_in_points": (_IN_RATING, POINTS_PER_UNIT),
}
"""The filter's columns that add up several parts: the subjects of those, and about how much each counts."""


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


def _subject(column: str) -> str:
    return _SUBJECT_OF.get(column, group_of(column))


def _subjects(predictor: Predictor) -> list[str]:
    """Those that can differ between the runners of a race."""
    subjects = dict.fromkeys(_subject(column) for column in predictor.encoder.columns)
    return [name for name in subjects if name not in GROUPS or GROUPS[name].praise or GROUPS[name].facts]


def _log_chances(predictor: Predictor, races: RaceArrays, neutral: Collection[str] = ()) -> np.ndarray:
    if neutral:
        is_unseen = np.array([_subject(name) in neutral for name in predictor.encoder.vocabularies], bool)
        numbers = _neutralised(predictor.encoder.scales, races, neutral)
        races = replace(races, numbers=numbers, categories=np.where(is_unseen, UNSEEN, races.categories))
    return predictor.log_chances(predictor.outputs(races), races)


def _neutralised(scales: dict[str, tuple[float, float]], races: RaceArrays, neutral: Collection[str]) -> np.ndarray:
    numbers, at = races.numbers.copy(), {name: column for column, name in enumerate(scales)}

    def against_field(name: str) -> np.ndarray:
        values = races.numbers[..., at[name]]
        return races.mask * (values - values.sum(1, keepdims=True) / races.mask.sum(1, keepdims=True))

    for name in scales:
        if _subject(name) in neutral and name not in TOTALS:
            numbers[..., at[name]] -= against_field(name)
    for total in scales.keys() & TOTALS:
        subjects, slope = TOTALS[total]
        for subject in set(subjects) & set(neutral):
            if (part := f"ability.{FILTER_COLUMNS[subject][0]}") in scales:
                unit = POINTS_PER_UNIT if part.startswith("ability.part_") else 1
                numbers[..., at[total]] -= against_field(part) * scales[part][1] / unit * slope / scales[total][1]
            elif subject == "ability":  # a model that reads only totals
                numbers[..., at[total]] -= against_field(total)
    return numbers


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
