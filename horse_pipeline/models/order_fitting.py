"""Fits the `OrderModel` on a model's training races. Shapes: R races, N slots, F features."""

from collections.abc import Callable

import numpy as np
from scipy.optimize import Bounds, minimize
from scipy.special import ndtri

from horse_pipeline.betting.ordering import DEEPEST, softmax
from horse_pipeline.features.encoding import Encoder, group_of
from horse_pipeline.features.odds import ODDS
from horse_pipeline.features.tensors import RaceArrays
from horse_pipeline.models.order import OWN_VIEW, TRAITS, OrderModel, centred, known_inputs, market_of, order_inputs

FOLDS = 5
RIDGE = 2e4
"""In runners: a feature's weight is halved if it has been seen in this many."""
HALF_LIFE_DAYS = 2900
LATEST_RACES = 5000
"""The scores and traits have few weights, and the market changes, so they learn from the latest races alone."""
HALF_TRUST_RACES = 700
SMOOTHING, SHRINKAGE = 300.0, 5.0
"""Penalties, in log likelihood, on the squared change in a standardised weight between places, and on its square."""
MOST_OWN_WEIGHT = 1.7
"""The network has seen these races, so its own view looks better on them than it is. Chosen on 2014/15 to 2020/21."""
RACES_AT_ONCE = 512


def fit_order(heads: Callable[[RaceArrays], np.ndarray], races: RaceArrays, encoder: Encoder) -> OrderModel | None:
    """`heads` gives the trained network's (R, N, H). None if no race has its first four places on record."""
    is_whole = np.all([(races.place == place).sum(1) == 1 for place in range(1, DEEPEST + 1)], axis=0)
    latest = np.flatnonzero(is_whole)[-LATEST_RACES:]
    if not len(latest):
        return None
    own, market = heads(races), market_of(races)
    weights, readings = _fit_readings(races, encoder, known_inputs(own, races, encoder, market))
    recent = races[latest]
    inputs = order_inputs(own[latest], readings[latest], recent, encoder, market[latest])
    scores, traits = _fit_places(centred(inputs[0], recent.mask), inputs[1], recent)
    trust = len(races) / (len(races) + HALF_TRUST_RACES)
    return OrderModel(weights.round(7).tolist(), scores.round(5).tolist(), traits.round(5).tolist(), trust)


def _fit_readings(races: RaceArrays, encoder: Encoder, known: list[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    """The features' weights (F, READINGS), and each runner's readings by weights fitted without its race's fold."""
    mask, starters = races.mask, races.mask.sum(1, keepdims=True)
    controls = centred(np.stack([*known, known[0] ** 3 / 8], axis=-1), mask).astype(np.float32)
    finish = centred(-ndtri(((races.place - 0.5) / starters).clip(0.02, 0.98)), mask)
    surprise = finish - controls @ np.linalg.lstsq(controls[mask], finish[mask], rcond=None)[0]
    targets = centred(np.stack([finish, surprise**2, races.place <= DEEPEST], axis=-1), mask).astype(np.float32)
    is_read = np.array([group_of(name) != ODDS for name in encoder.scales], np.float32)
    recency = np.exp2((races.day[:, 0] - races.day[:, 0].max()) / HALF_LIFE_DAYS / 2)[:, None, None]
    features, width = len(is_read), len(is_read) + controls.shape[-1]
    folds = [np.arange(fold, len(races), FOLDS) for fold in range(FOLDS)]
    products = np.zeros((FOLDS, width, width + targets.shape[-1]))
    for product, fold in zip(products, folds, strict=True):
        for rows in _chunks(fold):
            numbers = centred(races.numbers[rows].astype(np.float32), mask[rows]) * is_read
            table = (np.concatenate([numbers, controls[rows], targets[rows]], axis=-1) * recency[rows])[mask[rows]]
            product += (table.T @ table)[:width]

    def solved(product: np.ndarray) -> np.ndarray:
        penalty = np.diag(np.where(np.arange(width) < features, RIDGE, 1))
        return np.linalg.solve(product[:, :width] + penalty, product[:, width:])[:features]

    readings = np.zeros(targets.shape)
    for product, fold in zip(products, folds, strict=True):
        weights = solved(products.sum(0) - product).astype(np.float32)
        for rows in _chunks(fold):
            readings[rows] = centred(races.numbers[rows].astype(np.float32) @ weights, mask[rows])
    return solved(products.sum(0)), readings


def _chunks(rows: np.ndarray) -> list[np.ndarray]:
    return [rows[start : start + RACES_AT_ONCE] for start in range(0, len(rows), RACES_AT_ONCE)]


def _fit_places(scores: np.ndarray, traits: np.ndarray, races: RaceArrays) -> tuple[np.ndarray, np.ndarray]:
    """The weights of the scores' and the traits' inputs under which second, third and fourth place are likeliest."""
    scale = scores[races.mask].std(0) + 1e-6
    scores, traits = (scores / scale).astype(np.float32), traits.astype(np.float32)
    places = np.arange(2, DEEPEST + 1)[:, None]
    is_taken, is_left = races.place[:, None] == places, races.place[:, None] >= places  # (R, places, N)
    home = (races.place[:, None] < places).astype(np.float32) @ traits  # (R, places, trait inputs)
    start = np.zeros((scores.shape[-1], len(places))), 0.15 * np.eye(traits.shape[-1], TRAITS)
    start[0][0] = 0.7 * scale[0]

    def unpacked(flat: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return flat[: start[0].size].reshape(start[0].shape), flat[start[0].size :].reshape(start[1].shape)

    def loss(flat: np.ndarray) -> tuple[float, np.ndarray]:
        by_score, by_trait = unpacked(flat.astype(np.float32))
        claims = (scores @ by_score).swapaxes(1, 2) + home @ (by_trait @ by_trait.T) @ traits.swapaxes(1, 2)
        chances = softmax(np.where(is_left, claims, -np.inf))
        errors = chances - is_taken
        pull = home.reshape(-1, len(by_trait)).T @ (errors @ traits).reshape(-1, len(by_trait))
        moved, steps = by_score - start[0], np.diff(by_score[1:], axis=1)
        score_slope = (errors @ scores).sum(0).T + 2 * SHRINKAGE * moved
        score_slope[1:] -= 2 * SMOOTHING * np.diff(steps, axis=1, prepend=0, append=0)
        trait_slope = (pull + pull.T) @ by_trait + 2 * SHRINKAGE * by_trait
        penalty = SHRINKAGE * (np.square(moved).sum() + np.square(by_trait).sum()) + SMOOTHING * np.square(steps).sum()
        value = penalty - np.log(chances[is_taken].clip(1e-30)).sum(dtype=float)
        return value / len(races), np.concatenate([score_slope.ravel(), trait_slope.ravel()]) / len(races)

    flat = np.concatenate([part.ravel() for part in start])
    most = np.full(len(flat), np.inf)
    unpacked(most)[0][OWN_VIEW] = MOST_OWN_WEIGHT * scale[OWN_VIEW]
    by_score, by_trait = unpacked(minimize(loss, flat, jac=True, bounds=Bounds(ub=most), options={"maxiter": 40}).x)
    return by_score / scale[:, None], by_trait
