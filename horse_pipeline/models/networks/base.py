"""What training expects of a torch network, and of an ensemble of them."""

from typing import Self

import numpy as np
import torch
from torch import Tensor, nn

from horse_pipeline.features.encoding import Encoder
from horse_pipeline.features.tensors import RaceArrays
from horse_pipeline.models.architecture import Architecture, Scorer
from horse_pipeline.models.batch import Batch, NetworkInputs, inputs_of
from horse_pipeline.models.losses import win_loss


class Network(nn.Module):
    """Built as `Network(encoder, **options)`. Its first head scores the likelier winner higher, on any scale."""

    def forward(self, inputs: NetworkInputs) -> Tensor:
        """(R, N, H). What it gives for empty slots is ignored."""
        raise NotImplementedError

    def loss(self, outputs: Tensor, batch: Batch) -> Tensor:
        """(R,) the loss to train on."""
        return win_loss(outputs[..., 0], batch.labels.place)

    def step(self, batch: Batch) -> tuple[Tensor, Tensor]:
        """The outputs and the losses of a step of training. Override it where a decoder must be shown the labels."""
        outputs = self(batch.inputs)
        return outputs, self.loss(outputs, batch)

    def prepare(self, training: Batch) -> None:
        """Called once before training, to keep in buffers whatever must be measured on the training races."""

    @classmethod
    def restore(cls, architecture: Architecture, encoder: Encoder, weights: dict[str, np.ndarray]) -> "NetworkList":
        members = NetworkList(architecture, encoder)
        members.load_state_dict({name: torch.from_numpy(each) for name, each in weights.items()})
        return members.scorer()


class Ensemble(nn.Module):
    """Networks that start from different weights and are trained on the same batches. Their outputs are averaged."""

    def step(self, batch: Batch) -> tuple[Tensor, Tensor]:
        """Each member's outputs (M, R, N, H) and losses (M, R)."""
        raise NotImplementedError

    def scorer(self) -> Scorer:
        """The members as they now are, ready to score races."""
        raise NotImplementedError


class NetworkList(Ensemble):
    """An ensemble of any `Network`."""

    def __init__(self, architecture: Architecture, encoder: Encoder, training: Batch | None = None) -> None:
        super().__init__()
        self.members = [build_network(architecture, encoder) for _ in range(architecture.members)]
        for number, member in enumerate(self.members):
            self.add_module(str(number), member)
            if training:
                member.prepare(training)

    def step(self, batch: Batch) -> tuple[Tensor, Tensor]:
        outputs, losses = zip(*(member.step(batch) for member in self.members), strict=True)
        return torch.stack(outputs), torch.stack(losses)

    def scorer(self) -> Self:
        return self.cpu().eval()

    @torch.no_grad()
    def outputs(self, races: RaceArrays) -> np.ndarray:
        return torch.stack([member(inputs_of(races)) for member in self.members]).numpy()

    @property
    def weights(self) -> dict[str, np.ndarray]:
        return {name: each.numpy() for name, each in self.state_dict().items()}


def build_network(architecture: Architecture, encoder: Encoder) -> Network:
    return architecture.network_class()(encoder, **architecture.options)
