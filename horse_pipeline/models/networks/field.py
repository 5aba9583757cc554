"""The networks behind `form` and `blend`. They score a whole field of any size, in any order."""

import torch
from torch import Tensor, nn

from horse_pipeline.features.encoding import Encoder
from horse_pipeline.models.batch import Batch, Inputs
from horse_pipeline.models.losses import centre, centred_loss, order_loss, soft_loss
from horse_pipeline.models.networks.base import Network

PLACES_LEARNED = 5
MARGIN_A_POINT = 0.17
"""How far the margin moves for one unit of log probability."""


class FieldNetwork(Network):
    """Reads each runner against the mean of its field."""

    def __init__(self, encoder: Encoder, heads: int, width: int, dropout: float) -> None:
        super().__init__()
        features = len(encoder.scales)
        self.own = nn.Linear(features, width + heads)  # the extra outputs go straight to the heads
        self.field = nn.Linear(features, width, bias=False)
        self.embeddings = nn.ModuleList(nn.Embedding(size, width) for size in encoder.vocabulary_sizes)
        self.block = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, 2 * width), nn.GLU(), nn.Linear(width, width))
        self.heads = nn.Linear(width, heads)
        self.log_exponents = nn.Parameter(torch.zeros(PLACES_LEARNED - 1))
        self.dropout = dropout
        nn.init.zeros_(self.own.weight[width:])
        for weight in self.embeddings.parameters():
            nn.init.normal_(weight, std=0.02)

    def forward(self, inputs: Inputs) -> Tensor:
        mean = inputs.numbers.sum(1, keepdim=True) / inputs.mask.sum(1)[:, None, None]  # (R, 1, F)
        hidden, direct = self.own(inputs.numbers - mean).split(self.field.out_features, -1)  # (R, N, W), (R, N, H)
        hidden = hidden + self.field(mean)
        for column, embedding in enumerate(self.embeddings):
            hidden = hidden + embedding(inputs.categories[..., column])
        hidden = nn.functional.silu(hidden)
        # One mask for the whole race, or the noise would swamp the differences between its runners.
        hidden = hidden * nn.functional.dropout(torch.ones_like(hidden[:, :1]), self.dropout, self.training)
        return self.heads(hidden + self.block(hidden)) + direct

    def result_loss(self, scores: Tensor, place: Tensor) -> Tensor:
        exponents = nn.functional.pad(5 * self.log_exponents, (1, 0)).exp()
        weights = 0.8 ** torch.arange(PLACES_LEARNED, device=scores.device)
        return order_loss(scores, place, exponents, weights / 2)


class FormNetwork(FieldNetwork):
    """Heads for the result, the market's price and the margin. The race's odds are a label here, never an input."""

    def __init__(self, encoder: Encoder, width: int = 96, dropout: float = 0.2, market_share: float = 0.7) -> None:
        super().__init__(encoder, 3, width, dropout)
        self.market_share = market_share

    def loss(self, outputs: Tensor, batch: Batch) -> Tensor:
        score, price, margin = outputs.unbind(-1)
        mask, labels = batch.inputs.mask, batch.labels
        return (
            (1 - self.market_share) * self.result_loss(score, labels.place)
            + self.market_share * soft_loss(score, mask, labels.market)
            + soft_loss(price, mask, labels.market)
            + 0.5 * centred_loss(price, labels.market.log(), delta=0.5)
            + 3 * centred_loss(MARGIN_A_POINT * margin, labels.margin, delta=1)
        )


class BlendNetwork(FieldNetwork):
    """Starts from the market's probabilities and learns a correction."""

    def __init__(self, encoder: Encoder, width: int = 48, dropout: float = 0.2) -> None:
        super().__init__(encoder, 2, width, dropout)
        self.odds_column = list(encoder.scales).index("odds.log_chance")
        self.odds_deviation = encoder.scales["odds.log_chance"][1]

    def forward(self, inputs: Inputs) -> Tensor:
        market = centre(inputs.numbers[..., self.odds_column], inputs.mask) * self.odds_deviation
        return market[..., None] + 0.3 * super().forward(inputs)

    def loss(self, outputs: Tensor, batch: Batch) -> Tensor:
        score, margin = outputs.unbind(-1)
        return self.result_loss(score, batch.labels.place) + 3 * centred_loss(
            MARGIN_A_POINT * margin, batch.labels.margin, delta=1
        )
