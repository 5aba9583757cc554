"""Losses over a field of runners. Each takes scores (..., R, N) and labels (R, N), and gives one value per race."""

import torch
from torch import Tensor

ABSENT = -1e4
"""The score of an empty slot. It is finite, so that a zero target times its log probability is zero."""


def log_chances(scores: Tensor, mask: Tensor) -> Tensor:
    return scores.masked_fill(~mask, ABSENT).log_softmax(-1)


def soft_loss(scores: Tensor, mask: Tensor, target: Tensor) -> Tensor:
    """Cross entropy against probabilities; 0 for a race that has none."""
    return -(target.nan_to_num() * log_chances(scores, mask)).sum(-1)


def win_loss(scores: Tensor, place: Tensor) -> Tensor:
    """Log loss of the winner. Dead-heaters share the win."""
    return order_loss(scores, place, scores.new_ones(1), scores.new_ones(1))


def order_loss(scores: Tensor, place: Tensor, exponents: Tensor, weights: Tensor) -> Tensor:
    """Log loss of the first K places, each drawn from those not yet placed with its own exponent and weight."""
    rank = torch.arange(1, len(weights) + 1, device=scores.device)[:, None]  # (K, 1)
    chances = log_chances(scores[..., None, :] * exponents[:, None], place[:, None] >= rank)  # (..., R, K, N)
    taken = place[:, None] == rank
    return -(chances * (taken * weights[:, None] / taken.sum(-1, keepdim=True).clamp(min=1))).sum((-2, -1))


def centred_loss(values: Tensor, target: Tensor, delta: float) -> Tensor:
    """Huber loss between values and targets, both centred over the runners that have a target."""
    known = ~target.isnan()
    share = known / known.sum(-1, keepdim=True).clamp(min=1)
    errors = values - target.nan_to_num()
    errors = errors - (errors * share).sum(-1, keepdim=True)
    losses = torch.nn.functional.huber_loss(errors, torch.zeros_like(errors), reduction="none", delta=delta)
    return (losses * share).sum(-1)
