"""Every model that `run` can train, by name. Listing them imports no torch."""

from dataclasses import replace

from horse_pipeline.errors import UserError
from horse_pipeline.features.odds import ODDS
from horse_pipeline.models.architecture import Architecture
from horse_pipeline.models.papers import PAPERS

FORM = Architecture(
    name="form",
    network="field:FormNetwork",
    inputs=(
        *("race", "handicap", "profile", "career", "fitness", "gear", "draw"),
        *("form", "speed", "past_odds", "pace", "trip", "suitability", "jockey", "trainer", "pedigree"),
        *("trials", "comments", "own"),
    ),
    ratings=("ability",),
    learning_rate=4e-3,
    weight_decay=1.0,
    is_annealed=True,
    batch_races=96,
    epochs=5,
    least_steps=200,
    finishing_epochs=2,
    is_rescaled=False,
    half_life_days=5000,
    outage_share=0.2,
    members=4,
)
BLEND = replace(
    FORM,
    name="blend",
    network="field:BlendNetwork",
    inputs=(*FORM.inputs, ODDS),
    epochs=3,
    finishing_epochs=1,
    learning_rate=5e-3,
    weight_decay=0.4,
    outage_share=0.0,
)
LIGHTGBM = replace(
    FORM,
    name="lightgbm",
    network="trees:BoostedTrees",
    learning_rate=0.06,
    weight_decay=0.0,
    is_annealed=False,
    epochs=50,
    least_steps=0,
    patience=5,
    finishing_epochs=3,
    outage_share=0.0,
    members=1,
)
"""The baseline: boosted trees on `form`'s features."""

LIVE = (FORM, BLEND)
"""The models that race day uses. One with changed settings is an experiment, and is not among them."""

ARCHITECTURES = {architecture.name: architecture for architecture in (FORM, BLEND, LIGHTGBM, *PAPERS)}


def architecture_named(name: str) -> Architecture:
    if name not in ARCHITECTURES:
        raise UserError(f"There is no model called {name!r}. Choose from: {', '.join(ARCHITECTURES)}.")
    return ARCHITECTURES[name]
