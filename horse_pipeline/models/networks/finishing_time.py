"""The regression and the rank network of Liu (2018). Both read one runner at a time."""

from typing import Any

import torch
from torch import Tensor, nn

from horse_pipeline.errors import UserError
from horse_pipeline.features.encoding import Encoder
from horse_pipeline.models.batch import Batch, NetworkInputs
from horse_pipeline.models.networks.base import Network
from horse_pipeline.models.networks.embedding import FeatureEmbedding, is_among

INITIAL_DEVIATION = 0.02
WORST_DEVIATIONS = 4
"""A horse that was eased or hurt counts as no slower than this."""


class Clock(nn.Module):
    """Turns a network's output into seconds: the par time for the distance, plus so many deviations from par."""

    def __init__(self, encoder: Encoder) -> None:
        super().__init__()
        self.is_distance = nn.Buffer(is_among(encoder.scales, ["race.distance_m"]), persistent=False)
        self.par = nn.Buffer(torch.zeros(2))
        self.deviation_s = nn.Buffer(torch.ones(()))

    def fit(self, training: Batch) -> None:
        is_timed = ~training.labels.time_s.isnan()
        if is_timed.sum() < 2:
            raise UserError("This model learns from finishing times, and the history has none. Choose another model.")
        terms, time_s = self._terms(training.inputs)[is_timed], training.labels.time_s[is_timed]
        self.par.copy_(torch.linalg.pinv(terms.double()) @ time_s.double())
        self.deviation_s.copy_((time_s - terms @ self.par).std().clamp(min=0.01))

    def forward(self, slowness: Tensor, inputs: NetworkInputs) -> Tensor:
        """(R, N, 2) the score, and the time in seconds."""
        return torch.stack([-slowness, self._terms(inputs) @ self.par + self.deviation_s * slowness], -1)

    def loss(self, outputs: Tensor, batch: Batch) -> Tensor:
        """Mean squared error, in deviations."""
        slowness = (batch.labels.time_s - self._terms(batch.inputs) @ self.par) / self.deviation_s
        is_timed = ~slowness.isnan()
        errors = (outputs[..., 0] + slowness.nan_to_num().clamp(-WORST_DEVIATIONS, WORST_DEVIATIONS)) * is_timed
        return errors.square().sum(1) / is_timed.sum(1).clamp(min=1)

    def _terms(self, inputs: NetworkInputs) -> Tensor:
        distance = inputs.numbers[..., self.is_distance].float().sum(-1)
        return torch.stack([torch.ones_like(distance), distance], -1)


class Slowness(nn.Module):
    """The paper's f: every feature's embedding, side by side, through two dense blocks to one number."""

    def __init__(
        self, encoder: Encoder, embedding: int = 50, width: int = 256, dropout: float = 0.5, is_normalised: bool = True
    ) -> None:
        super().__init__()
        self.embedding = FeatureEmbedding(encoder, embedding, INITIAL_DEVIATION)
        self.layers = nn.Sequential()
        for before in (len(encoder.columns) * embedding, width):
            normalisation = nn.BatchNorm1d(width) if is_normalised else nn.Identity()
            self.layers.extend([nn.Linear(before, width), normalisation, nn.ReLU(), nn.Dropout(dropout)])
        self.layers.append(nn.Linear(width, 1))
        for layer in self.layers:
            if isinstance(layer, nn.Linear):
                nn.init.normal_(layer.weight, std=INITIAL_DEVIATION)

    def forward(self, inputs: NetworkInputs) -> Tensor:
        """(R, N). Empty slots are taken out first, or they would count in the batch's statistics."""
        runners = NetworkInputs(*(tensor[inputs.mask] for tensor in inputs))
        slowness = self.layers(self.embedding(runners).flatten(1))[:, 0]
        return slowness.new_zeros(inputs.mask.shape).masked_scatter(inputs.mask, slowness)


class Regression(Network):
    """Heads: the score, and the finishing time in seconds."""

    takes_options_of = Slowness

    def __init__(self, encoder: Encoder, **options: Any) -> None:
        super().__init__()
        self.slowness, self.clock = Slowness(encoder, **options), Clock(encoder)

    def prepare(self, training: Batch) -> None:
        self.clock.fit(training)

    def forward(self, inputs: NetworkInputs) -> Tensor:
        return self.clock(self.slowness(inputs), inputs)

    def loss(self, outputs: Tensor, batch: Batch) -> Tensor:
        return self.clock.loss(outputs, batch)


class RankNetwork(Network):
    """Learns, for each pair in a race, how likely the one is to beat the other."""

    takes_options_of = Slowness

    def __init__(self, encoder: Encoder, softness_s: float = 0.2, **options: Any) -> None:
        """A pair's target is the logistic function of its time difference over `softness_s`."""
        super().__init__()
        self.slowness, self.softness_s = Slowness(encoder, **options), softness_s

    def forward(self, inputs: NetworkInputs) -> Tensor:
        return -self.slowness(inputs)[..., None]

    def loss(self, outputs: Tensor, batch: Batch) -> Tensor:
        mask, labels = batch.inputs.mask, batch.labels
        by_time = torch.sigmoid(-_leads(labels.time_s) / self.softness_s)  # (R, N, N)
        by_place = (1 - _leads(labels.place.nan_to_num()).sign()) / 2
        target = by_time.where(~by_time.isnan(), by_place)
        losses = nn.functional.binary_cross_entropy_with_logits(_leads(outputs[..., 0]), target, reduction="none")
        is_pair = (mask[:, :, None] & mask[:, None]).triu(1)
        return (losses * is_pair).sum((1, 2)) / is_pair.sum((1, 2)).clamp(min=1)


def _leads(values: Tensor) -> Tensor:
    """(R, N, N) each runner's value less each other's."""
    return values[:, :, None] - values[:, None]
