"""A vector for each feature's value, which both papers' networks start from."""

from collections.abc import Collection

import torch
from torch import Tensor, nn

from horse_pipeline.features.encoding import UNSEEN, Encoder
from horse_pipeline.models.batch import NetworkInputs

IDENTITY = ("names.horse_id", "names.sire", "names.dam", "names.dam_sire")
ANONYMOUS_SHARE = 0.9
"""In each step of training, this share of the runners lose their name and pedigree. Otherwise a network memorises
results, and takes every new horse for one of those that retired before they had run enough to be given a code."""


class FeatureEmbedding(nn.Module):
    """A category looks its vector up, and a number scales one. Features come in the order of `Encoder.columns`."""

    def __init__(self, encoder: Encoder, width: int, deviation: float) -> None:
        super().__init__()
        sizes = torch.tensor(encoder.vocabulary_sizes, dtype=torch.long)
        self.table = nn.Parameter(deviation * torch.randn(int(sizes.sum()), width))
        self.directions = nn.Parameter(deviation * torch.randn(len(encoder.scales), width))
        self.offsets = nn.Buffer(sizes.cumsum(0) - sizes, persistent=False)
        self.is_identity = nn.Buffer(is_among(encoder.vocabularies, IDENTITY), persistent=False)

    def forward(self, inputs: NetworkInputs) -> Tensor:
        """(R, N, F, W)"""
        codes = inputs.categories
        if self.training:
            is_anonymous = torch.rand_like(inputs.mask, dtype=torch.float) < ANONYMOUS_SHARE
            codes = codes.masked_fill(is_anonymous[..., None] & self.is_identity, UNSEEN)
        vectors = self.table.index_select(0, (codes + self.offsets).flatten()).unflatten(0, codes.shape)
        return torch.cat([inputs.numbers[..., None] * self.directions, vectors], -2)


def is_among(columns: Collection[str], names: Collection[str]) -> Tensor:
    return torch.tensor([column in names for column in columns], dtype=torch.bool)
