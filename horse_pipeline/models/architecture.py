"""What defines a model: its network, its inputs and how it is trained."""

from dataclasses import dataclass, field
from typing import Any, Literal

from horse_pipeline.features.encoding import group_of
from horse_pipeline.features.odds import ODDS


@dataclass(frozen=True)
class Architecture:
    name: str
    network: str
    """`module:Class` under `models.networks`."""
    inputs: tuple[str, ...]
    """Feature groups, or single `group.name` columns. The group `odds` is the race's own odds."""
    ratings: tuple[str, ...] = ()
    """The rating systems it reads, unless the run names others."""
    rating_columns: tuple[str, ...] = ()
    """Which columns of each rating system; empty for all."""
    options: dict[str, Any] = field(default_factory=dict)
    """Passed to the network."""
    optimiser: Literal["adamw", "sgd"] = "adamw"
    learning_rate: float = 3e-3
    weight_decay: float = 0.0
    is_annealed: bool = False
    """Whether the learning rate rises and falls once over `epochs`."""
    batch_races: int = 64
    epochs: int = 30
    least_steps: int = 0
    """On a short history, `epochs` is raised to make at least this many updates."""
    patience: int = 4
    """Epochs without a better validation loss before training stops. The best epoch is kept."""
    finishing_epochs: int = 0
    """Epochs on all the races afterwards, so that the latest ones, which were held out, teach too."""
    is_rescaled: bool = True
    """Whether the held-out races may rescale its scores. A network that gives log probabilities is better left alone,
    because favourites win more in some seasons than in others."""
    half_life_days: float | None = None
    """The age at which a race counts half in training."""
    members: int = 1
    """Networks from different seeds, whose outputs are averaged."""

    @property
    def features(self) -> list[str]:
        """`inputs` with the ratings."""
        rated = [f"{system}.{column}" for system in self.ratings for column in self.rating_columns]
        return [*self.inputs, *(rated or self.ratings)]

    @property
    def sees_odds(self) -> bool:
        return any(ODDS in (name, group_of(name)) for name in self.inputs)
