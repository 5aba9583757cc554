"""Which changes of code outdate a stored model. Comments and layout never do."""

from horse_pipeline.models.architecture import NETWORKS, Architecture
from horse_pipeline.ratings.systems import system_named
from horse_pipeline.versions import code_version

_CHOSEN_BY_NAME = ("horse_pipeline.ratings.systems:System", "horse_pipeline.models.architecture")
"""These import every rating system and every network. Only those that a model uses should count."""


def feature_version(architecture: Architecture) -> str:
    """The version of the code that gives a model's weights their meaning: its features, ratings and network."""
    return code_version(
        "horse_pipeline.features.table:features_of",
        "horse_pipeline.models.predictor:Predictor",
        f"{NETWORKS}.{architecture.network}",
        *(f"horse_pipeline.ratings.{system_named(name).module_name}" for name in architecture.ratings),
        skip=(*_CHOSEN_BY_NAME, __name__, "horse_pipeline.features.facts"),  # the wording of reasons is no input
    )


def training_version() -> str:
    """The version of the code that trains. A change retrains at the next run; till then race day keeps its models."""
    return code_version("horse_pipeline.models.fitting:fit", skip=(*_CHOSEN_BY_NAME, __name__))
