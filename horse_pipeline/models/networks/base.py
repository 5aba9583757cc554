"""What the training wrapper expects of a network."""

from importlib import import_module

from torch import Tensor, nn

from horse_pipeline.features.encoding import Encoder
from horse_pipeline.models.architecture import Architecture
from horse_pipeline.models.batch import Batch, Inputs
from horse_pipeline.models.losses import win_loss


class Network(nn.Module):
    """Built as `Network(encoder, **options)`. Its first head scores the likelier winner higher, on any scale."""

    def forward(self, inputs: Inputs) -> Tensor:
        """(R, N, H). What it gives for empty slots is ignored."""
        raise NotImplementedError

    def loss(self, outputs: Tensor, batch: Batch) -> Tensor:
        """(R,) the loss to train on."""
        return win_loss(outputs[..., 0], batch.labels.place)

    def lesson(self, batch: Batch) -> tuple[Tensor, Tensor]:
        """The outputs and the losses of a step of training. For a network whose decoder must be shown the labels."""
        outputs = self(batch.inputs)
        return outputs, self.loss(outputs, batch)

    def prepare(self, training: Batch) -> None:
        """Called once before training, to keep in buffers whatever must be measured on the training races."""


def build_network(architecture: Architecture, encoder: Encoder) -> Network:
    module, name = architecture.network.split(":")
    return getattr(import_module(f"{__package__}.{module}"), name)(encoder, **architecture.options)
