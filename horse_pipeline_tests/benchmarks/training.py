"""Races trained a second: the same network and Lightning wrapper, fed by `Batches` or by a stock DataLoader."""

import time
from dataclasses import replace
from datetime import date

import torch
from torch.nn.utils.rnn import pad_sequence
from torch.utils.data import DataLoader, TensorDataset

from horse_pipeline.features.table import features_of
from horse_pipeline.models.batch import Batch, Batches, Inputs, Labels, batch_of
from horse_pipeline.models.catalogue import ARCHITECTURES
from horse_pipeline.models.lightning import train
from horse_pipeline.models.networks.base import build_network
from horse_pipeline.models.training_set import TrainingSet
from horse_pipeline.sources.simulator import simulate

EPOCHS, ROUNDS = 2, 3


def as_batch(tensors):
    return Batch(Inputs(*tensors[: len(Inputs._fields)]), Labels(*tensors[len(Inputs._fields) :]))


class Fields(torch.utils.data.Dataset):
    """Each race's own runners, for the loader to pad: the usual way with fields of different sizes."""

    def __init__(self, races):
        self.rows = [tensor[races.inputs.mask] for tensor in (*races.inputs, *races.labels[:-1])]
        self.weights, self.ends = races.labels.weight, [0, *races.inputs.mask.sum(1).cumsum(0).tolist()]

    def __len__(self):
        return len(self.weights)

    def __getitem__(self, race):
        return *(rows[self.ends[race] : self.ends[race + 1]] for rows in self.rows), self.weights[race]


def padded(items):
    *columns, weights = zip(*items, strict=True)
    fills = [0] * len(Inputs._fields) + [torch.nan] * (len(Labels._fields) - 1)
    return as_batch(
        [*(pad_sequence(c, True, fill) for c, fill in zip(columns, fills, strict=True)), torch.stack(weights)]
    )


def stacked(items):
    return as_batch(torch.utils.data.default_collate(items))


def main():
    features = features_of(simulate(8), ["ability", "elo_mmr"])
    for name in ("form", "blend", "regression-bn"):
        architecture = replace(ARCHITECTURES[name], patience=EPOCHS)
        encoder, arrays = TrainingSet.before(features, date.max, architecture).encode()
        races, size = batch_of(arrays), architecture.batch_races
        feeds = {
            "Batches": Batches(races, size, 0),
            "DataLoader, padding": DataLoader(Fields(races), size, True, collate_fn=padded),
            "DataLoader, pre-padded": DataLoader(
                TensorDataset(*races.inputs, *races.labels), size, True, collate_fn=stacked
            ),
        }
        seconds = {feed: [] for feed in feeds}
        for feed in list(feeds) * ROUNDS:
            network = build_network(architecture, encoder)
            network.prepare(races)
            started = time.perf_counter()
            train(network, architecture, feeds[feed], Batches(batch_of(arrays[:size]), size), EPOCHS, lambda: None)
            seconds[feed].append(time.perf_counter() - started)
        for feed, times in seconds.items():
            speed, ratio = EPOCHS * len(arrays) / min(times), min(times) / min(seconds["Batches"])
            print(f"{name:14}{feed:24}{speed:>8,.0f} races a second, {ratio:.1f} times as long")


if __name__ == "__main__":
    main()
