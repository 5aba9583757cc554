"""Which subject, such as the draw, each input is about, and how to take a subject out of a race's inputs."""

from collections.abc import Collection

import numpy as np

from horse_pipeline.features.encoding import group_of
from horse_pipeline.features.tensors import RaceArrays
from horse_pipeline.ratings.ability.parameters import Parameters
from horse_pipeline.ratings.ability.points import POINTS_PER_UNIT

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


def subject_of(column: str) -> str:
    return _SUBJECT_OF.get(column, group_of(column))


def neutralised(scales: dict[str, tuple[float, float]], races: RaceArrays, neutral: Collection[str]) -> np.ndarray:
    """The numbers, with every runner given its field's average in these subjects, also within the filter's totals."""
    numbers, at = races.numbers.copy(), {name: column for column, name in enumerate(scales)}

    def against_field(name: str) -> np.ndarray:
        values = races.numbers[..., at[name]]
        return races.mask * (values - values.sum(1, keepdims=True) / races.mask.sum(1, keepdims=True))

    for name in scales:
        if subject_of(name) in neutral and name not in TOTALS:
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
