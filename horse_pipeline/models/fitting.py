"""Trains a model: its networks, then everything that is fitted on their held-out predictions."""

from dataclasses import dataclass

import torch
from scipy.optimize import minimize_scalar

from horse_pipeline.betting.ordering import fit_exponents, with_positions
from horse_pipeline.features.encoding import Encoder
from horse_pipeline.features.tensors import RaceArrays
from horse_pipeline.models.batch import Batches, batch_of
from horse_pipeline.models.lightning import Curve, best_epoch, epochs_for, finish, train
from horse_pipeline.models.losses import win_loss
from horse_pipeline.models.metrics import measure
from horse_pipeline.models.networks.base import build_network
from horse_pipeline.models.odds_forecast import OddsForecast
from horse_pipeline.models.predictor import RACES_AT_ONCE, Predictor
from horse_pipeline.models.training_set import TrainingSet
from horse_pipeline.progress import progress

SIGNIFICANT_GAIN = 3.3
"""In log likelihood: fitting one needless parameter gains more than this once in a hundred times."""


@dataclass(frozen=True)
class Fit:
    predictor: Predictor
    curves: list[Curve]
    """One for each member."""
    metrics: dict[str, float]
    """The first member's best epoch, and R² and the like on the validation races while they were still held out."""


def fit(data: TrainingSet, seed: int = 0, tensors: tuple[Encoder, RaceArrays] | None = None) -> Fit:
    architecture = data.architecture
    encoder, races = tensors or data.encode()
    split = data.training_race_count
    training = batch_of(races[:split], architecture.half_life_days)
    validation = Batches(batch_of(races[split:]), RACES_AT_ONCE)
    seeds = [seed * 1000 + member for member in range(architecture.members)]
    epochs = epochs_for(architecture, split)
    predictor, curves = Predictor(architecture, encoder, [], data.last_day), []
    title = f"Training {architecture.name} on {data.race_count:,} races to {data.last_day}"
    with progress(title, len(seeds) * (epochs + architecture.finishing_epochs)) as step:
        for member in seeds:
            torch.manual_seed(member)
            network = build_network(architecture, encoder)
            network.prepare(training)
            batches = Batches(training, architecture.batch_races, member)
            curves.append(train(network, architecture, batches, validation, epochs, step))
            predictor.networks.append(network)
        scores = _calibrate(predictor, data, races[split:])
        if architecture.finishing_epochs:
            everything = batch_of(races, architecture.half_life_days)
            for member, network in zip(seeds, predictor.networks, strict=True):
                finish(network, architecture, Batches(everything, architecture.batch_races, member), step)
    held_out = {f"held_out_{name}": value for name, value in scores.items()}
    return Fit(predictor, curves, held_out | {"best_epoch": best_epoch(curves[0])})


def _calibrate(predictor: Predictor, data: TrainingSet, races: RaceArrays) -> dict[str, float]:
    if predictor.architecture.is_rescaled:
        scores = predictor.outputs(races)[..., 0].mean(0).double()
        predictor.sharpness = _sharpness(scores, torch.from_numpy(races.place))
    runners = predictor.score(data.validation_rows)
    predictor.exponents = tuple(fit_exponents(runners))
    if not predictor.architecture.sees_odds:
        predictor.odds_forecast = OddsForecast.fit(with_positions(runners, list(predictor.exponents)))
    return measure(runners)


def _sharpness(scores: torch.Tensor, place: torch.Tensor) -> float:
    """The best scale for the scores. A few hundred races measure it loosely, so it stays 1 unless they reject that."""

    def loss(doublings: float) -> float:
        return win_loss(scores * 2**doublings, place).sum().item()

    best = minimize_scalar(loss, bounds=(-8, 8), method="bounded")
    return float(2**best.x) if loss(0) - best.fun > SIGNIFICANT_GAIN else 1.0
