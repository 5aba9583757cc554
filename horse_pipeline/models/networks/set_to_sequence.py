"""Read, process and write (Vinyals, Bengio and Kudlur, 2015), as Liu (2018) applied it to a field of runners."""

from typing import Any

import torch
from torch import Tensor, nn

from horse_pipeline.features.encoding import Encoder
from horse_pipeline.models.batch import Batch, NetworkInputs
from horse_pipeline.models.losses import ABSENT, log_chances
from horse_pipeline.models.networks.base import Network
from horse_pipeline.models.networks.embedding import FeatureEmbedding
from horse_pipeline.models.networks.finishing_time import Clock

State = tuple[Tensor, Tensor]


class SetReader(nn.Module):
    """Reads each runner into a memory. An LSTM with no input then attends to them all, so their order is lost."""

    def __init__(
        self, encoder: Encoder, embedding: int = 16, width: int = 48, steps: int = 3, dropout: float = 0.2
    ) -> None:
        super().__init__()
        self.embedding = FeatureEmbedding(encoder, embedding, 0.1)
        self.read = nn.Sequential(nn.Linear(len(encoder.columns) * embedding, width), nn.Tanh(), nn.Dropout(dropout))
        self.process = nn.LSTMCell(width, width)
        self.width, self.steps = width, steps

    def forward(self, inputs: NetworkInputs) -> tuple[Tensor, State]:
        """The memories (R, N, W), and the LSTM's last state."""
        memories = self.read(self.embedding(inputs).flatten(2))
        state = (memories.new_zeros(len(memories), self.width),) * 2
        for _ in range(self.steps):
            attention = log_chances((memories * state[0][:, None]).sum(2), inputs.mask).exp()  # (R, N)
            state = self.process((attention[..., None] * memories).sum(1), state)
        return memories, state


class PointerNetwork(Network):
    """Writes the finishing order by pointing at one runner after another, never at one that it has written.

    Heads: the score for first place, and the place at which the runner is written.
    """

    takes_options_of = SetReader

    def __init__(self, encoder: Encoder, **options: Any) -> None:
        super().__init__()
        self.reader = SetReader(encoder, **options)
        width = self.reader.width
        self.writer = nn.LSTM(width, width, batch_first=True)
        self.key, self.pointer = nn.Linear(width, width), nn.Linear(width, 1, bias=False)

    def forward(self, inputs: NetworkInputs) -> Tensor:
        memories, (hidden, cell) = self.reader(inputs)
        keys, state = self.key(memories), (hidden[None], cell[None])
        last, is_left = torch.zeros_like(memories[:, :1]), inputs.mask
        scores, written = [], torch.zeros_like(memories[..., 0])
        for place in range(1, is_left.shape[1] + 1):
            query, state = self.writer(last, state)
            scores.append(self._point(keys, query)[:, 0])
            best = scores[-1].masked_fill(~is_left, ABSENT).argmax(1)
            is_picked = nn.functional.one_hot(best, is_left.shape[1]).bool() & is_left
            last, is_left = (memories * is_picked[..., None]).sum(1, keepdim=True), is_left & ~is_picked
            written += place * is_picked
        return torch.stack([scores[0], written], -1)

    def step(self, batch: Batch) -> tuple[Tensor, Tensor]:
        """The log loss of each true place, given the true places before it."""
        memories, (hidden, cell) = self.reader(batch.inputs)
        place, order = batch.labels.place.nan_to_num(torch.inf).sort(1)
        home = memories.take_along_dim(order[:, :-1, None], 1)
        queries, _ = self.writer(nn.functional.pad(home, (0, 0, 1, 0)), (hidden[None], cell[None]))
        scores = self._point(self.key(memories), queries)  # (R, places, N)
        chances = log_chances(scores, batch.labels.place[:, None] >= place[..., None])
        losses = -chances.gather(2, order[..., None])[..., 0] * place.isfinite()
        return scores[:, 0, :, None], losses.sum(1) / batch.inputs.mask.sum(1)

    def _point(self, keys: Tensor, queries: Tensor) -> Tensor:
        return self.pointer(torch.tanh(keys[:, None] + queries[:, :, None]))[..., 0]


class TimeDecoder(Network):
    """Writes each runner's time by one LSTM step from the field's state. Heads: the score, and the time in seconds."""

    takes_options_of = SetReader

    def __init__(self, encoder: Encoder, **options: Any) -> None:
        super().__init__()
        self.reader, self.clock = SetReader(encoder, **options), Clock(encoder)
        width = self.reader.width
        self.writer, self.slowness = nn.LSTMCell(width, width), nn.Linear(width, 1)

    def prepare(self, training: Batch) -> None:
        self.clock.fit(training)

    def forward(self, inputs: NetworkInputs) -> Tensor:
        memories, state = self.reader(inputs)
        slots = memories.shape[1]
        hidden, _ = self.writer(memories.flatten(0, 1), tuple(part.repeat_interleave(slots, 0) for part in state))
        return self.clock(self.slowness(hidden).view(-1, slots), inputs)

    def loss(self, outputs: Tensor, batch: Batch) -> Tensor:
        return self.clock.loss(outputs, batch)
