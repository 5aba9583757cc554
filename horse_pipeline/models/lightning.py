"""The one Lightning wrapper, and the loop that trains any network with it."""

import copy
import logging
import math
import warnings
from collections import defaultdict
from collections.abc import Callable, Iterable

import pytorch_lightning as lightning
import torch
from pytorch_lightning.utilities.types import OptimizerLRScheduler
from torch import Tensor

from horse_pipeline.models.architecture import Architecture
from horse_pipeline.models.batch import Batch, Batches
from horse_pipeline.models.losses import ABSENT
from horse_pipeline.models.networks.base import Network

logging.getLogger("pytorch_lightning").setLevel(logging.ERROR)
warnings.filterwarnings("ignore", module="pytorch_lightning")

Curve = list[dict[str, float]]
"""Metrics by epoch."""
FINISHING_RATE = 0.3
"""The share of the learning rate that the finishing epochs use."""


def best_epoch(curve: Curve) -> int:
    """Counted from 1."""
    return 1 + min(range(len(curve)), key=lambda epoch: curve[epoch]["validation_loss"])


class RaceModule(lightning.LightningModule):
    """Trains a network on its own loss, and remembers the weights of the best validation epoch."""

    def __init__(self, network: Network, architecture: Architecture, rate: float, on_epoch: Callable[[], None]) -> None:
        super().__init__()
        self.network, self.architecture, self.rate, self.on_epoch = network, architecture, rate, on_epoch
        self.curve: Curve = []
        self.best: dict[str, Tensor] = {}
        self._by_race: dict[str, list[Tensor]] = defaultdict(list)

    def training_step(self, batch: Batch) -> Tensor:
        return self._losses(batch, "train").mul(batch.labels.weight).mean()

    def validation_step(self, batch: Batch) -> None:
        self._losses(batch, "validation")

    def _losses(self, batch: Batch, stage: str) -> Tensor:
        outputs, losses = self.network.lesson(batch)
        pick = outputs.detach()[..., 0].masked_fill(~batch.inputs.mask, ABSENT).argmax(1, keepdim=True)
        self._by_race[f"{stage}_loss"].append(losses.detach())
        self._by_race[f"{stage}_accuracy"].append((batch.labels.place.gather(1, pick) == 1).float())
        return losses

    def on_train_epoch_end(self) -> None:
        metrics = {name: torch.cat(values).mean().item() for name, values in self._by_race.items()}
        self._by_race.clear()
        self.curve.append(metrics)
        if "validation_loss" in metrics:
            since_best = len(self.curve) - best_epoch(self.curve)
            if since_best == 0:
                self.best = copy.deepcopy(self.network.state_dict())
            self.trainer.should_stop = since_best >= self.architecture.patience
        self.on_epoch()

    def configure_optimizers(self) -> OptimizerLRScheduler:
        parameters, decay = self.network.parameters(), self.architecture.weight_decay
        optimiser = (
            torch.optim.SGD(parameters, self.rate, momentum=0.9, weight_decay=decay, fused=True)
            if self.architecture.optimiser == "sgd"
            else torch.optim.AdamW(parameters, self.rate, weight_decay=decay, fused=True)
        )
        if not self.architecture.is_annealed:
            return optimiser
        steps = max(int(self.trainer.estimated_stepping_batches), 20)
        schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, self.rate, total_steps=steps, pct_start=0.15)
        return {"optimizer": optimiser, "lr_scheduler": {"scheduler": schedule, "interval": "step"}}


def epochs_for(architecture: Architecture, races: int) -> int:
    return max(architecture.epochs, math.ceil(architecture.least_steps / math.ceil(races / architecture.batch_races)))


def train(
    network: Network,
    architecture: Architecture,
    training: Iterable[Batch],
    validation: Batches,
    epochs: int,
    on_epoch: Callable[[], None],
) -> Curve:
    """Train with early stopping, and leave the network as it was at its best epoch."""
    module = RaceModule(network, architecture, architecture.learning_rate, on_epoch)
    _trainer(epochs).fit(module, training, validation)
    network.load_state_dict(module.best)
    network.cpu().eval()
    return module.curve


def finish(network: Network, architecture: Architecture, races: Batches, on_epoch: Callable[[], None]) -> None:
    module = RaceModule(network.train(), architecture, architecture.learning_rate * FINISHING_RATE, on_epoch)
    _trainer(architecture.finishing_epochs).fit(module, races)
    network.cpu().eval()


def _trainer(epochs: int) -> lightning.Trainer:
    return lightning.Trainer(
        accelerator="cuda" if torch.cuda.is_available() else "cpu",
        devices=1,
        max_epochs=epochs,
        logger=False,
        enable_checkpointing=False,
        enable_progress_bar=False,
        enable_model_summary=False,
        num_sanity_val_steps=0,
    )
