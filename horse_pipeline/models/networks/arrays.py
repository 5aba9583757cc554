"""The few operations that numpy and torch spell differently.

A network written with these and with plain array arithmetic trains in torch and prices a card in numpy, which saves
race day the seconds that importing torch takes. `field_ensemble.TorchOps` is the other implementation.
"""

from typing import Any

import numpy as np

Array = Any
"""A numpy array or a torch tensor."""
NORM_EPSILON = 1e-5


class Ops:
    def floats(self, values: Array) -> Array:
        return values.astype(np.float32)

    def stack(self, parts: list[Array]) -> Array:
        """Broadcast the parts, and stack them along a new last axis."""
        return np.stack(np.broadcast_arrays(*parts), -1)

    def sigmoid(self, values: Array) -> Array:
        return 0.5 + 0.5 * np.tanh(0.5 * values)

    def silu(self, values: Array) -> Array:
        return values * self.sigmoid(values)

    def layer_norm(self, values: Array) -> Array:
        return (values - values.mean(-1, keepdims=True)) / np.sqrt(values.var(-1, keepdims=True) + NORM_EPSILON)

    def sum_rows(self, table: Array, rows: Array) -> Array:
        """(R, N, W) the sum of the table's rows that (R, N, C) names."""
        return table[rows].sum(2)

    def race_dropout(self, values: Array, rate: float) -> Array:
        """In training, drop the same units of (R, N, W) for every runner of a race.

        A mask for each runner would swamp the small differences between them.
        """
        return values

    def detach(self, values: Array) -> Array:
        """In training, let no gradient through."""
        return values
