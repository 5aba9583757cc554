"""The networks behind `form` and `blend`. They score a whole field of any size, in any order."""

import torch
from torch import Tensor, nn

from horse_pipeline.features.encoding import Encoder, group_of
from horse_pipeline.features.odds import ODDS
from horse_pipeline.models.batch import Batch, Inputs
from horse_pipeline.models.losses import centre, centred_loss, order_loss, soft_loss
from horse_pipeline.models.networks.base import Network

PLACES_LEARNED = 5
MARGIN_A_POINT = 0.17
"""How far the margin moves for one unit of log probability."""


class FieldNetwork(Network):
    """Reads each runner against the mean of its field."""

    def __init__(self, encoder: Encoder, features: int, heads: int, width: int, dropout: float) -> None:
        super().__init__()
        self.own = nn.Linear(features, width + heads)  # the extra outputs go straight to the heads
        self.field = nn.Linear(features, width, bias=False)
        self.embeddings = nn.ModuleList(nn.Embedding(size, width) for size in encoder.vocabulary_sizes)
        self.block = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, 2 * width), nn.GLU(), nn.Linear(width, width))
        self.heads = nn.Linear(width, heads)
        self.dropout = dropout
        self.columns = {name: (column, scale[1]) for column, (name, scale) in enumerate(encoder.scales.items())}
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

    def unscaled(self, inputs: Inputs, name: str) -> Tensor:
        """(R, N) a feature in its own units, centred on its race; 0 if the model does not read it."""
        column, deviation = self.columns.get(name, (0, 0.0))
        return centre(inputs.numbers[..., column], inputs.mask) * deviation


class PlacesLoss(nn.Module):
    """The likelihood of the first places. Each counts `decay` times the one before, and learns its own exponent."""

    def __init__(self, decay: float) -> None:
        super().__init__()
        self.decay = decay
        self.log_exponents = nn.Parameter(torch.zeros(PLACES_LEARNED - 1))

    def forward(self, scores: Tensor, place: Tensor) -> Tensor:
        exponents = nn.functional.pad(5 * self.log_exponents, (1, 0)).exp()
        return order_loss(scores, place, exponents, self.decay ** torch.arange(PLACES_LEARNED, device=scores.device))


def margin_loss(scores: Tensor, margin: Tensor) -> Tensor:
    return 3 * centred_loss(MARGIN_A_POINT * scores, margin, delta=1)


class FormNetwork(FieldNetwork):
    """Heads for the result, the market's price and the margin, which correct the ability filter's own forecasts.

    The race's odds are a label here, never an input.
    """

    def __init__(self, encoder: Encoder, width: int = 96, dropout: float = 0.2, market_share: float = 0.6) -> None:
        super().__init__(encoder, len(encoder.scales), 3, width, dropout)
        self.places_loss = PlacesLoss(0.8)
        self.market_share = market_share

    def forward(self, inputs: Inputs) -> Tensor:
        result, price = (self.unscaled(inputs, f"ability.{name}") for name in ("expected", "expected_price"))
        return super().forward(inputs) + torch.stack([result, price, result], -1)

    def loss(self, outputs: Tensor, batch: Batch) -> Tensor:
        score, price, margin = outputs.unbind(-1)
        mask, labels = batch.inputs.mask, batch.labels
        return (
            (1 - self.market_share) * self.places_loss(score, labels.place) / 2
            + self.market_share * soft_loss(score, mask, labels.market)
            + soft_loss(price, mask, labels.market)
            + 4 * centred_loss(price, labels.market.log(), delta=0.25)
            + margin_loss(margin, labels.margin)
        )


class BlendNetwork(FieldNetwork):
    """Starts from the market's probabilities, and corrects them twice.

    The plain correction has four weights, which the races pin down. The rich one reads every feature and fits some
    noise, so only the share `trust` of it reaches the first head. The other heads are for training.
    """

    blind: Tensor

    def __init__(self, encoder: Encoder, width: int = 64, dropout: float = 0.2, trust: float = 0.45) -> None:
        blind = [column for column, name in enumerate(encoder.scales) if group_of(name) != ODDS]
        super().__init__(encoder, len(blind), 2, width, dropout)
        self.register_buffer("blind", torch.tensor(blind), persistent=False)
        self.plain = nn.Parameter(torch.zeros(4, 2))
        self.doubt = nn.Parameter(torch.zeros(len(blind)))
        self.plain_loss, self.rich_loss = PlacesLoss(0.5), PlacesLoss(0.8)
        self.trust = trust

    def forward(self, inputs: Inputs) -> Tensor:
        market, numbers = self.unscaled(inputs, f"{ODDS}.log_chance"), inputs.numbers.index_select(-1, self.blind)
        correction, price = super().forward(inputs._replace(numbers=numbers)).unbind(-1)
        drift = centre(price.detach(), inputs.mask) - market  # how much longer the odds are than form would make them
        value = self.unscaled(inputs, "ability.expected") - market
        terms = torch.stack([market / 2, market**2 / 8, drift, value], -1)
        plain, margin = (market[..., None] + 3 * terms @ self.plain).unbind(-1)
        rich = 0.3 * correction + 0.05 * (numbers @ self.doubt) * drift
        return torch.stack([plain + self.trust * rich, price, plain, plain.detach() + rich, margin + rich], -1)

    def loss(self, outputs: Tensor, batch: Batch) -> Tensor:
        _, price, plain, rich, margin = outputs.unbind(-1)
        labels = batch.labels
        return (
            self.plain_loss(plain, labels.place)
            + self.rich_loss(rich, labels.place) / 2
            + soft_loss(price, batch.inputs.mask, labels.market)
            + margin_loss(margin, labels.margin)
        )
