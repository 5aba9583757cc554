"""Losses over a field of runners. Each gives one value per race."""

import torch
from torch import Tensor

ABSENT = -1e4
"""The score of an empty slot. It is finite, so that a zero target times its log probability is zero."""


def centre(values: Tensor, mask: Tensor) -> Tensor:
    """(R, N) values less their race's mean, and 0 outside the mask."""
    values = values.where(mask, 0)
    return (values - values.sum(1, keepdim=True) / mask.sum(1, keepdim=True).clamp(min=1)) * mask


def log_chances(scores: Tensor, mask: Tensor) -> Tensor:
    return scores.masked_fill(~mask, ABSENT).log_softmax(-1)


def soft_loss(scores: Tensor, mask: Tensor, target: Tensor) -> Tensor:
    """Cross entropy against probabilities; 0 for a race that has none."""
    return -(target.nan_to_num() * log_chances(scores, mask)).sum(1)


def win_loss(scores: Tensor, place: Tensor) -> Tensor:
    """Log loss of the winner. Dead-heaters share the win."""
    return order_loss(scores, place, scores.new_ones(1), scores.new_ones(1))


def order_loss(scores: Tensor, place: Tensor, exponents: Tensor, weights: Tensor) -> Tensor:
    """Log loss of the first K places, each drawn from those not yet placed with its own exponent and weight."""
    rank = torch.arange(1, len(weights) + 1, device=scores.device)[:, None]  # (K, 1)
    chances = log_chances(scores[:, None] * exponents[:, None], place[:, None] >= rank)  # (R, K, N)
    taken = place[:, None] == rank
    return -((chances * taken).sum(2) / taken.sum(2).clamp(min=1)) @ weights


def centred_loss(values: Tensor, target: Tensor, delta: float) -> Tensor:
    """Huber loss between values and targets, both centred over the runners that have a target."""
    known = ~target.isnan()
    errors = torch.nn.functional.huber_loss(centre(values, known), centre(target, known), reduction="none", delta=delta)
    return errors.sum(1) / known.sum(1).clamp(min=1)
