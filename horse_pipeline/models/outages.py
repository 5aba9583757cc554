"""Hides the trials and comments of some training races, so that a network still works if those sources stop.

Otherwise it learns that a newcomer with no trial is a poor one, and goes on believing so when none has a trial.
"""

from dataclasses import replace

import numpy as np

from horse_pipeline.features.encoding import MOST_DEVIATIONS, Encoder, group_of
from horse_pipeline.features.tensors import RaceArrays
from horse_pipeline.models.subjects import neutralised, subject_of

SOURCES = ("trials", "comments")
FADING = ("usual_", "recent_", "share", "has_trial")
"""How the names begin of features that fade to 0 when their source stops, as the filter's do. The others go empty."""


def with_outages(races: RaceArrays, encoder: Encoder, share: float, seed: int) -> RaceArrays:
    """The races, with a random share of them made to look about as they would long after both sources had stopped."""
    is_hidden = np.random.default_rng(seed).random(len(races)) < share
    if not is_hidden.any():
        return races
    hidden = races[is_hidden]
    blanked = neutralised(encoder.scales, replace(hidden, numbers=hidden.numbers.astype(np.float32)), SOURCES)
    for column, (name, (mean, deviation)) in enumerate(encoder.scales.items()):
        if subject_of(name) in SOURCES:
            is_zero = group_of(name) not in SOURCES or name.partition(".")[2].startswith(FADING)
            blanked[..., column] = hidden.mask * (-mean / deviation if is_zero else 0)
    numbers = races.numbers.copy()
    numbers[is_hidden] = blanked.clip(-MOST_DEVIATIONS, MOST_DEVIATIONS)
    return replace(races, numbers=numbers)
