"""The networks behind `form` and `blend`. They score a whole field of any size, in any order.

All the members of an ensemble are computed at once. Shapes: M members, R races, N slots, F features, W hidden units
and H heads. The losses are in `field_ensemble`, since only training needs torch.
"""

from collections.abc import Mapping
from typing import Any, Self

import numpy as np

from horse_pipeline.features.encoding import Encoder, group_of
from horse_pipeline.features.odds import ODDS
from horse_pipeline.features.tensors import RaceArrays
from horse_pipeline.models.architecture import Architecture
from horse_pipeline.models.networks.arrays import Array, Ops

Weights = Mapping[str, Array]
RESULT_PACE = 0.4
"""Results are noisy, so their head learns this much more slowly than the price's."""


class FieldNetwork:
    """Reads each runner against the mean of its field, through one gated hidden block."""

    heads: int

    def __init__(self, encoder: Encoder, members: int, width: int, dropout: float) -> None:
        self.members, self.width, self.dropout = members, width, dropout
        self.columns = {name: (column, scale[1]) for column, (name, scale) in enumerate(encoder.scales.items())}
        sizes = np.array(encoder.vocabulary_sizes, np.int64)
        self.codes = int(sizes.sum())
        self.constants = {
            "first_codes": sizes.cumsum() - sizes,
            "is_read": np.array([group_of(name) != ODDS for name in encoder.scales], np.float32)[:, None],
        }
        self.weights: dict[str, np.ndarray] = {}

    @classmethod
    def restore(cls, architecture: Architecture, encoder: Encoder, weights: dict[str, np.ndarray]) -> Self:
        network = cls(encoder, architecture.members, **architecture.options)
        network.weights = weights
        return network

    def outputs(self, races: RaceArrays) -> np.ndarray:
        return self.forward(self.weights | self.constants, races, Ops())

    def initial_weights(self, random: np.random.Generator) -> dict[str, np.ndarray]:
        def uniform(fan_in: int, *shape: int) -> np.ndarray:
            return random.uniform(-1, 1, shape) / max(fan_in, 1) ** 0.5

        members, width, features = self.members, self.width, len(self.columns)
        return {
            "own": uniform(features, features, members * width),
            "field": uniform(features, features, members * width),
            "bias": uniform(features, members * width),
            "embeddings": random.normal(0, 0.02, (self.codes, members * width)),
            "value": uniform(width, members, width, width),
            "value_bias": uniform(width, members, 1, width),
            "gate": uniform(width, members, width, width),
            "gate_bias": uniform(width, members, 1, width),
            "hidden_heads": uniform(width, members, width, self.heads),
            "gated_heads": uniform(3 * width, members, width, self.heads),
            "linear_heads": np.zeros((features, self.heads)),
        }

    def forward(self, w: Weights, inputs: Any, ops: Ops) -> Array:
        """(M, R, N, H). `inputs` has `numbers`, `categories` and `mask`. The race's own odds are never read here."""
        races, slots = inputs.mask.shape
        mean = inputs.numbers.sum(1)[:, None] / ops.floats(inputs.mask).sum(1)[:, None, None]  # (R, 1, F)
        own, linear = w["own"] * w["is_read"], w["linear_heads"] * w["is_read"]
        numbers = inputs.numbers.reshape(races * slots, -1)
        # (numbers - mean) @ own, with the subtraction moved to the mean's far smaller product.
        hidden = (numbers @ own).reshape(races, slots, -1) + (mean @ (w["field"] * w["is_read"] - own) + w["bias"])
        if self.codes:
            hidden = hidden + ops.sum_rows(w["embeddings"], inputs.categories + w["first_codes"])
        hidden = ops.race_dropout(ops.silu(hidden), self.dropout)
        hidden = hidden.reshape(races * slots, self.members, self.width).swapaxes(0, 1)  # (M, R * N, W)
        normal = ops.layer_norm(hidden)
        gated = (normal @ w["value"] + w["value_bias"]) * ops.sigmoid(normal @ w["gate"] + w["gate_bias"])
        heads = hidden @ w["hidden_heads"] + gated @ w["gated_heads"] + numbers @ linear
        return heads.reshape(self.members, races, slots, self.heads) - mean @ linear

    def unscaled(self, inputs: Any, name: str, ops: Ops) -> Array:
        """(R, N) a feature in its own units, centred on its race; 0 if the model does not read it."""
        if name not in self.columns:
            return 0 * ops.floats(inputs.mask)
        column, deviation = self.columns[name]
        return _centred(inputs.numbers[..., column], inputs, ops) * deviation


class FormNetwork(FieldNetwork):
    """Heads for the result and for the market's price, which correct the ability filter's own forecasts.

    The race's odds are a label here, never an input. They are `market_share` of what the first head learns from.
    """

    heads = 2

    def __init__(
        self, encoder: Encoder, members: int, width: int = 32, dropout: float = 0.02, market_share: float = 0.35
    ) -> None:
        super().__init__(encoder, members, width, dropout)
        self.market_share = market_share

    def initial_weights(self, random: np.random.Generator) -> dict[str, np.ndarray]:
        return super().initial_weights(random) | {"filter_scale": np.zeros(1)}

    def forward(self, w: Weights, inputs: Any, ops: Ops) -> Array:
        result, price = (self.unscaled(inputs, f"ability.{name}", ops) for name in ("expected", "expected_price"))
        heads = super().forward(w, inputs, ops)
        # The filter was tuned on one history, and on another may be too sure or not sure enough.
        result = result * (1 + 3 * w["filter_scale"])
        return ops.stack([result + RESULT_PACE * heads[..., 0], price + heads[..., 1]])


class BlendNetwork(FieldNetwork):
    """Starts from the market's probabilities, and corrects them twice.

    The plain correction has four weights, which the races pin down. The rich one reads every feature and fits some
    noise, so only the share `trust` of it reaches the first head. The other heads are for training. A runner's first
    head is a quadratic in its own centred log market probability, and depends on the odds in no other way.
    """

    heads = 2

    def __init__(
        self, encoder: Encoder, members: int, width: int = 32, dropout: float = 0.2, trust: float = 0.45
    ) -> None:
        super().__init__(encoder, members, width, dropout)
        self.trust = trust

    def initial_weights(self, random: np.random.Generator) -> dict[str, np.ndarray]:
        return super().initial_weights(random) | {
            "plain": np.zeros((4, 2)),
            "drift_slopes": np.zeros((len(self.columns), 1)),
        }

    def forward(self, w: Weights, inputs: Any, ops: Ops) -> Array:
        market, heads = self.unscaled(inputs, f"{ODDS}.log_chance", ops), super().forward(w, inputs, ops)
        correction, price = heads[..., 0], heads[..., 1]
        drift = _centred(ops.detach(price), inputs, ops) - market  # how much longer the odds are than form implies
        value = self.unscaled(inputs, "ability.expected", ops) - market
        corrected = market[..., None] + 3 * ops.stack([market / 2, market**2 / 8, drift, value]) @ w["plain"]
        plain, margin = corrected[..., 0], corrected[..., 1]
        rich = 0.3 * correction + 0.05 * (inputs.numbers @ (w["drift_slopes"] * w["is_read"]))[..., 0] * drift
        return ops.stack([plain + self.trust * rich, price, plain, ops.detach(plain) + rich, margin + rich])


def _centred(values: Array, inputs: Any, ops: Ops) -> Array:
    """(..., R, N) values less their race's mean, and 0 in empty slots."""
    present = ops.floats(inputs.mask)
    return (values - ((values * present).sum(-1) / present.sum(-1))[..., None]) * present
