"""The classifiers of "ratings and transformer" (2021). A race is one row, and each horse number is a class."""

from collections.abc import Sequence
from itertools import pairwise

import torch
from torch import Tensor, nn

from horse_pipeline.errors import UserError
from horse_pipeline.features.encoding import Encoder
from horse_pipeline.models.batch import NetworkInputs
from horse_pipeline.models.networks.base import Network
from horse_pipeline.models.networks.embedding import FeatureEmbedding, is_among

SEATS = 14
"""The horse numbers in a row. Higher numbers, which Hong Kong does not use, go on into further rows."""
CODE_GAIN = 3
"""Lets plain SGD move the codes of rare categories about as fast as it moves the weights."""


class RaceRow(Network):
    """Seats the runners by number. A row is the race's `conditions`, then each seat's features in turn."""

    def __init__(self, encoder: Encoder, conditions: Sequence[str]) -> None:
        super().__init__()
        is_condition = is_among(encoder.columns, conditions)
        self.conditions = nn.Buffer(is_condition.nonzero()[:, 0], persistent=False)
        self.traits = nn.Buffer((~is_condition).nonzero()[:, 0], persistent=False)
        self.length = len(self.conditions) + SEATS * len(self.traits)

    def values(self, inputs: NetworkInputs) -> Tensor:
        """(R, N, F, W) what stands in the row for each feature."""
        raise NotImplementedError

    def classify(self, row: Tensor, is_present: Tensor) -> Tensor:
        """(R, SEATS) scores, from a row (R, length, W) and which of its entries (R, length) are not empty seats."""
        raise NotImplementedError

    def forward(self, inputs: NetworkInputs) -> Tensor:
        values, mask = self.values(inputs), inputs.mask
        seat = self._seats(inputs)
        rows = int(seat.max()) // SEATS + 1
        seating = (nn.functional.one_hot(seat, rows * SEATS) * mask[..., None]).to(values.dtype)  # (R, N, seats)
        traits = seating.mT @ values.index_select(2, self.traits).flatten(2)  # (R, seats, traits * W)
        first = values[torch.arange(len(mask)), mask.int().argmax(1)]
        conditions = first.index_select(1, self.conditions).repeat_interleave(rows, 0)
        row = torch.cat([conditions, traits.view(len(conditions), -1, values.shape[-1])], 1)
        is_taken = seating.any(1).view(-1, SEATS).repeat_interleave(len(self.traits), 1)
        scores = self.classify(row, nn.functional.pad(is_taken, (len(self.conditions), 0), value=True))
        return scores.reshape(len(mask), -1).gather(1, seat)[..., None]

    def _seats(self, inputs: NetworkInputs) -> Tensor:
        """(R, N). Training draws them by lot: there are too few races to teach each seat afresh."""
        races, slots = inputs.mask.shape
        if self.training:
            return torch.rand(races, max(slots, SEATS), device=inputs.mask.device).argsort(1)[:, :slots]
        is_numbered = ((inputs.horse_no > 0) | ~inputs.mask).all(1, keepdim=True)
        return (torch.where(is_numbered, inputs.horse_no, inputs.mask.cumsum(1)) - 1) * inputs.mask


class Perceptron(RaceRow):
    """Five linear layers over the row, which holds one number for each feature. A category's number is learnt."""

    def __init__(
        self,
        encoder: Encoder,
        conditions: Sequence[str],
        widths: Sequence[int] = (200, 100, 100, 100),
        dropout: float = 0.1,
    ) -> None:
        super().__init__(encoder, conditions)
        self.embedding = FeatureEmbedding(encoder, 1, deviation=0.03)
        nn.init.constant_(self.embedding.directions, 1 / CODE_GAIN)
        self.layers = nn.Sequential()
        for depth, (before, after) in enumerate(pairwise([self.length, *widths])):
            linear = nn.Linear(before, after)
            nn.init.kaiming_normal_(linear.weight)
            self.layers.extend([linear, nn.ReLU(), nn.Dropout(dropout if depth >= 2 else 0)])
        self.layers.append(nn.Linear(widths[-1], SEATS))

    def values(self, inputs: NetworkInputs) -> Tensor:
        return CODE_GAIN * self.embedding(inputs)

    def classify(self, row: Tensor, is_present: Tensor) -> Tensor:
        return self.layers(row[..., 0])


class Transformer(RaceRow):
    """Each entry of the row is a token. After the encoder, a feed-forward head scores each seat from its tokens."""

    def __init__(
        self,
        encoder: Encoder,
        conditions: Sequence[str],
        width: int = 16,
        heads: int = 1,
        layers: int = 1,
        head_width: int = 64,
        dropout: float = 0.1,
    ) -> None:
        super().__init__(encoder, conditions)
        if width % heads:
            raise UserError(f"The transformer's width, {width}, must be a multiple of its heads, {heads}.")
        self.embedding = FeatureEmbedding(encoder, width, deviation=0.3)
        # A position is a kind of feature and a seat, so that what is learnt about one seat serves them all.
        self.kinds = nn.Parameter(torch.randn(len(encoder.columns), width))
        self.seats = nn.Parameter(0.1 * torch.randn(SEATS, width))
        self.encoder = nn.ModuleList(
            nn.TransformerEncoderLayer(width, heads, 2 * width, dropout=0, batch_first=True) for _ in range(layers)
        )
        self.head = nn.Sequential(
            *(nn.Linear(len(self.traits) * width, head_width), nn.ReLU(), nn.Dropout(dropout)),
            *(nn.Linear(head_width, head_width), nn.ReLU(), nn.Linear(head_width, 1)),
        )

    def values(self, inputs: NetworkInputs) -> Tensor:
        return self.embedding(inputs) + self.kinds

    def classify(self, row: Tensor, is_present: Tensor) -> Tensor:
        start = len(self.conditions)
        tokens = row + nn.functional.pad(self.seats.repeat_interleave(len(self.traits), 0), (0, 0, start, 0))
        for layer in self.encoder:
            tokens = layer(tokens, src_key_padding_mask=~is_present)
        return self.head(tokens[:, start:].reshape(len(row), SEATS, -1))[..., 0]
