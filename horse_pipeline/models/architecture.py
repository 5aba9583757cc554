"""What defines a model: its network, its inputs and how it is trained."""

from dataclasses import dataclass, field
from importlib import import_module
from typing import TYPE_CHECKING, Any, Literal, Protocol, Self

from horse_pipeline.features.encoding import group_of
from horse_pipeline.features.odds import ODDS

if TYPE_CHECKING:
    import numpy as np

    from horse_pipeline.features.tensors import RaceArrays

NETWORKS = "horse_pipeline.models.networks"


class Scorer(Protocol):
    """A trained ensemble. The class that `Architecture.network` names rebuilds it from its weights, by `restore`."""

    @property
    def weights(self) -> "dict[str, np.ndarray]": ...

    def outputs(self, races: "RaceArrays") -> "np.ndarray":
        """(members, races, slots, heads). The first head scores the likelier winner higher."""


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
    rating_settings: dict[str, dict[str, float]] = field(default_factory=dict)
    """For each rating system, the parameters that differ from its defaults."""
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
    outage_share: float = 0.0
    """The share of training races whose trials and comments are hidden. See `outages`."""
    members: int = 1
    """Networks from different starting weights, whose outputs are averaged."""
    tuned_through: str = ""
    """If `tune` chose any setting, the last day that it saw. The model cannot be tested on races up to then."""
    changes: tuple[str, ...] = field(default=(), compare=False, repr=False)
    """How it differs from the catalogue's model of its name, such as `width=64`. Only `label` reads this."""

    @classmethod
    def from_json(cls, saved: dict[str, Any]) -> Self:
        """The inverse of `dataclasses.asdict`, after JSON has turned its tuples into lists."""
        tuples: dict[str, Any] = {name: tuple(value) for name, value in saved.items() if isinstance(value, list)}
        return cls(**saved | tuples)

    @property
    def label(self) -> str:
        """Names an experiment, as in `form, glicko, width=64`."""
        return ", ".join([self.name, "+".join(self.ratings) or "no rating", *self.changes])

    def network_class(self) -> Any:
        module, name = self.network.split(":")
        return getattr(import_module(f"horse_pipeline.models.networks.{module}"), name)

    @property
    def features(self) -> list[str]:
        """`inputs` with the ratings."""
        rated = [f"{system}.{column}" for system in self.ratings for column in self.rating_columns]
        return [*self.inputs, *(rated or self.ratings)]

    @property
    def sees_odds(self) -> bool:
        return any(ODDS in (name, group_of(name)) for name in self.inputs)
