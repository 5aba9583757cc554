"""The filter itself, which knows of racing only what a `Model` tells it.

A horse's state has a full covariance; horses and shared effects are taken as independent of one another. A race gives
two readings of each runner's strength on the day, its price and its performance, each up to a constant for the race.

All compiled code is in this file, because numba's cache does not notice a change in another.
"""

import math
from typing import NamedTuple

import numpy as np
from numba import njit

from horse_pipeline.ratings.runs import Runs

# A horse's state. Those before ERROR make up its strength, and the last two are what the market gets wrong about it.
# DAY and DAY_ERROR last for one race, and hold the shared effects and what is peculiar to the day.
ABILITY, FORM, VALLEY, DIRT, STAMINA, TRIP_COS, TRIP_SIN, DAY, ERROR, DAY_ERROR = range(10)
STATES = 10
# A shared effect has two sides, which are added to these states.
TRUTH, MARKET = 0, 1
SIDES = ((TRUTH, DAY), (MARKET, DAY_ERROR))

compiled = njit(cache=True, error_model="numpy", fastmath={"contract", "reassoc", "arcp"})


class Motion(NamedTuple):
    """(runner, state): since a horse's last run a state x has become kept·x + shift, with more variance."""

    kept: np.ndarray
    shift: np.ndarray
    variance: np.ndarray


class Reading(NamedTuple):
    """For each runner a value, NaN if there is none, and the variance of its noise."""

    value: np.ndarray
    noise: np.ndarray


class Shared(NamedTuple):
    """The effects that runners share, such as a jockey's skill. Each value of each effect is one unknown."""

    unknown: np.ndarray
    """(runner, effect): the unknown that it meets."""
    amount: np.ndarray
    """(runner, effect): how many times that unknown counts."""
    prior_variance: np.ndarray
    """(unknown, side)"""
    memory_days: np.ndarray


class Model(NamedTuple):
    runs: Runs
    has_run: np.ndarray
    motion: Motion
    loading: np.ndarray
    """(runner, state): how much each state counts in today's price."""
    shared: Shared
    mark: Reading
    """The handicapper's view of ABILITY. It is on the card, and is the one reading on the same scale in every race."""
    price: Reading
    performance: Reading
    reaction: np.ndarray
    """How far each state follows a surprising performance, beyond the usual update."""


class Trace(NamedTuple):
    """For each runner, the beliefs before its race day; and, known only afterwards, the two surprises."""

    state: np.ndarray
    rating_variance: np.ndarray
    strength_variance: np.ndarray
    effects: np.ndarray
    price_surprise: np.ndarray
    surprise: np.ndarray


class Beliefs(NamedTuple):
    """Of horses: (horse, state) and (horse, state, state)."""

    mean: np.ndarray
    covariance: np.ndarray


class Ledger(NamedTuple):
    """Of shared effects: (unknown, side). A day's evidence waits in `pull` and `information` until the day is over."""

    mean: np.ndarray
    variance: np.ndarray
    pull: np.ndarray
    information: np.ndarray


def replay(model: Model) -> Trace:
    """Go through the races in order."""
    size, horses, prior = len(model.has_run), model.runs.horses, model.shared.prior_variance
    state, effects = np.empty((size, STATES)), np.empty_like(model.shared.amount)
    trace = Trace(state, np.empty(size), np.empty(size), effects, np.empty(size), np.empty(size))
    stable = Beliefs(np.zeros((horses, STATES)), np.zeros((horses, STATES, STATES)))
    _replay(model, stable, Ledger(np.zeros_like(prior), prior.copy(), *np.zeros((2, *prior.shape))), trace)
    return trace


@compiled
def _replay(model: Model, stable: Beliefs, ledger: Ledger, trace: Trace) -> None:
    runs = model.runs
    for race in range(len(runs.starts) - 1):
        start, stop = runs.starts[race], runs.starts[race + 1]
        if start and runs.day[start] != runs.day[start - 1]:
            _close_day(ledger, model.shared, runs.day[start] - runs.day[start - 1])
        field = Beliefs(np.empty((stop - start, STATES)), np.empty((stop - start, STATES, STATES)))
        _advance(field, stable, runs.horse, model.motion, start)
        _add_effects(field, ledger, model.shared, trace.effects, start)
        _read_marks(field, model.mark, start)
        _record(field, model.loading, trace, start)
        day_variance = np.empty((stop - start, 2))
        for i in range(stop - start):
            for side, state in SIDES:
                day_variance[i, side] = field.covariance[i, state, state]

        _read_race(field, model.loading, STATES, model.price, trace.price_surprise, start)
        _read_race(field, model.loading, ERROR, model.performance, trace.surprise, start)
        _credit_effects(field, ledger, model.shared, trace.state, day_variance, start)
        _keep(field, stable, model, trace.surprise, start)


@compiled
def _advance(field: Beliefs, stable: Beliefs, horse: np.ndarray, motion: Motion, start: int) -> None:
    """Carry each runner from the end of its last race to the start of this one."""
    kept, shift, variance = motion
    for i in range(len(field.mean)):
        row = start + i
        for a in range(STATES):
            field.mean[i, a] = kept[row, a] * stable.mean[horse[row], a] + shift[row, a]
            for b in range(STATES):
                field.covariance[i, a, b] = kept[row, a] * kept[row, b] * stable.covariance[horse[row], a, b]
            field.covariance[i, a, a] += variance[row, a]


@compiled
def _add_effects(field: Beliefs, ledger: Ledger, shared: Shared, effects: np.ndarray, start: int) -> None:
    for i in range(len(field.mean)):
        for k in range(effects.shape[1]):
            unknown, amount = shared.unknown[start + i, k], shared.amount[start + i, k]
            effects[start + i, k] = amount * ledger.mean[unknown, TRUTH]
            for side, state in SIDES:
                field.mean[i, state] += amount * ledger.mean[unknown, side]
                field.covariance[i, state, state] += amount**2 * ledger.variance[unknown, side]


@compiled
def _read_marks(field: Beliefs, mark: Reading, start: int) -> None:
    link = np.empty((len(field.mean), STATES))
    gain, learnt = np.zeros(len(link)), np.zeros(len(link))
    for i in range(len(link)):
        for a in range(STATES):
            link[i, a] = field.covariance[i, ABILITY, a]
        if not math.isnan(mark.value[start + i]):
            learnt[i] = 1 / (link[i, ABILITY] + mark.noise[start + i])
            gain[i] = learnt[i] * (mark.value[start + i] - field.mean[i, ABILITY])
    _update(field, link, gain, learnt)


@compiled
def _record(field: Beliefs, loading: np.ndarray, trace: Trace, start: int) -> None:
    mean, covariance = field
    for i in range(len(mean)):
        row = start + i
        strength_variance = 0.0
        for a in range(ERROR):
            for b in range(ERROR):
                strength_variance += loading[row, a] * covariance[i, a, b] * loading[row, b]
        trace.strength_variance[row] = strength_variance
        own = covariance[i, ABILITY, ABILITY] + covariance[i, FORM, FORM]
        trace.rating_variance[row] = own + 2 * covariance[i, ABILITY, FORM]
        for a in range(STATES):
            trace.state[row, a] = mean[i, a]


@compiled
def _read_race(field: Beliefs, loading: np.ndarray, seen: int, reading: Reading, out: np.ndarray, start: int) -> None:
    """Learn from a reading of the first `seen` states, of which only the differences between runners mean anything."""
    size = len(field.mean)
    link, precision, surprise = np.zeros((size, STATES)), np.zeros(size), np.zeros(size)
    total = total_precision = 0.0
    for i in range(size):
        row = start + i
        if not math.isnan(reading.value[row]):
            variance, surprise[i] = reading.noise[row], reading.value[row]
            for b in range(seen):
                for a in range(STATES):
                    link[i, a] += loading[row, b] * field.covariance[i, b, a]
            for a in range(seen):
                variance += loading[row, a] * link[i, a]
                surprise[i] -= loading[row, a] * field.mean[i, a]
            precision[i] = 1 / variance
            total += surprise[i] * precision[i]
            total_precision += precision[i]
    gain, learnt = np.zeros(size), np.zeros(size)
    for i in range(size):
        out[start + i] = np.nan
        if precision[i]:
            out[start + i] = surprise[i] - total / total_precision
            gain[i] = precision[i] * out[start + i]
            # Part of what the reading tells is spent on the race's constant.
            learnt[i] = precision[i] * (1 - precision[i] / total_precision)
    _update(field, link, gain, learnt)


@compiled
def _update(field: Beliefs, link: np.ndarray, gain: np.ndarray, learnt: np.ndarray) -> None:
    """The Kalman step, given each state's covariance with the reading."""
    for i in range(len(link)):
        for a in range(STATES):
            field.mean[i, a] += gain[i] * link[i, a]
            for b in range(STATES):
                field.covariance[i, a, b] -= learnt[i] * link[i, a] * link[i, b]


@compiled
def _credit_effects(
    field: Beliefs, ledger: Ledger, shared: Shared, before: np.ndarray, day_variance: np.ndarray, start: int
) -> None:
    """Pass on what the race taught about each runner's day to the effects that made it up."""
    for i in range(len(field.mean)):
        for side, state in SIDES:
            variance = day_variance[i, side]
            moved = (field.mean[i, state] - before[start + i, state]) / variance
            learnt = (variance - field.covariance[i, state, state]) / variance**2
            for k in range(shared.unknown.shape[1]):
                unknown, amount = shared.unknown[start + i, k], shared.amount[start + i, k]
                ledger.pull[unknown, side] += amount * moved
                ledger.information[unknown, side] += amount**2 * learnt


@compiled
def _keep(field: Beliefs, stable: Beliefs, model: Model, surprise: np.ndarray, start: int) -> None:
    for i in range(len(field.mean)):
        row = start + i
        if model.has_run[row]:
            horse, shock = model.runs.horse[row], 0.0 if math.isnan(surprise[row]) else surprise[row]
            for a in range(STATES):
                stable.mean[horse, a] = field.mean[i, a] + shock * model.reaction[a]
                for b in range(STATES):
                    stable.covariance[horse, a, b] = field.covariance[i, a, b]


@compiled
def _close_day(ledger: Ledger, shared: Shared, days: int) -> None:
    """Let the shared effects learn from the day's races, then fade towards their priors until the next."""
    for unknown in range(len(ledger.mean)):
        kept = math.exp(-days / shared.memory_days[unknown])
        for side in (TRUTH, MARKET):
            at = (unknown, side)
            variance = 1 / (1 / ledger.variance[at] + ledger.information[at])
            ledger.mean[at] = kept * (ledger.mean[at] + variance * ledger.pull[at])
            ledger.variance[at] = variance + (1 - kept**2) * (shared.prior_variance[at] - variance)
            ledger.pull[at] = ledger.information[at] = 0.0
