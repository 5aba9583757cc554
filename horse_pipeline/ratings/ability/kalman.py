"""The filter itself.

A horse's state has a full covariance; horses and shared effects are taken as independent of one another. A race gives
two readings of each runner's strength on the day, its price and its performance, each up to a constant for the race.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numba import njit

from horse_pipeline.ratings.ability.inputs import Inputs
from horse_pipeline.ratings.ability.parameters import Parameters

# A horse's state. DAY and DAY_ERROR last for one race, and hold the shared effects and what is peculiar to the day.
ABILITY, FORM, VALLEY, DIRT, STRAIGHT, STAMINA, TRIP_COS, TRIP_SIN, DAY, ERROR, DAY_ERROR = range(11)
STATES = 11
TRUTH, MARKET = 0, 1

COLUMNS = (
    *("rating", "deviation", "expected", "expected_price", "expected_deviation", "form", "aptitude", "market_error"),
    *("well_in", "last_figure", "best_figure", "last_surprise", "last_price_surprise", "usual_surprise"),
)
REMEMBERED = 5
"""The last of the columns are carried from one run to the next."""

compiled = njit(cache=True, error_model="numpy", fastmath={"contract", "reassoc", "arcp"})


class Shared(NamedTuple):
    """The priors of the shared effects."""

    variance: np.ndarray
    """(effect, TRUTH or MARKET): the variance of the effect itself, and of the market's error about it."""
    days: np.ndarray


@compiled
def replay(data: Inputs, shared: Shared, p: Parameters) -> tuple[np.ndarray, np.ndarray]:
    """COLUMNS for each runner, and what each shared effect adds to it, all as known before its race day."""
    runs = data.runs
    columns, effects = np.empty((len(runs.horse), len(COLUMNS))), np.empty(data.amount.shape)
    means, covariances = np.zeros((runs.horses, STATES)), np.zeros((runs.horses, STATES, STATES))
    memory = np.full((runs.horses, REMEMBERED), np.nan)
    # (unknown, TRUTH or MARKET). The evidence of a day is set aside until the day is over.
    value, spread = np.zeros((len(data.effect_of), 2)), shared.variance[data.effect_of]
    pull, information = np.zeros(value.shape), np.zeros(value.shape)
    last_row, last_race = np.full(runs.horses, -1), np.full(runs.horses, -1)
    sequel, sequel_day = np.zeros(len(runs.horse)), np.zeros(len(runs.horse), np.int64)
    today = runs.day[0] if len(runs.day) else 0

    for race in range(len(runs.starts) - 1):
        start, size = runs.starts[race], runs.starts[race + 1] - runs.starts[race]
        if runs.day[start] != today:
            _close_day(value, spread, pull, information, data.effect_of, shared, runs.day[start] - today)
            today = runs.day[start]
        mean, covariance = np.empty((size, STATES)), np.empty((size, STATES, STATES))
        loading, day_prior = np.zeros((size, STATES)), np.empty((size, 2, 2))
        for i in range(size):
            row, x, cov = start + i, mean[i], covariance[i]
            card, horse = data.card[row], runs.horse[row]
            if card.runs:
                _copy(means[horse], covariances[horse], x, cov)
                news = 0.0
                for rival in range(runs.starts[last_race[horse]], runs.starts[last_race[horse] + 1]):
                    if sequel_day[rival] < today:
                        news += sequel[rival]
                x[ABILITY] += 0.1 * news
                _age(x, cov, card, p)
            else:
                _debut(x, cov, card, p)
            day, error = -p.per_pound_carried * card.weight, p.price_per_pound * card.weight
            day_variance = p.day_variance + p.fresh_variance * card.is_fresh
            error_variance = p.market_noise * math.exp(p.market_noise_if_fresh * card.is_fresh + p.market_noise_if_young / (1 + card.runs))
            for k in range(data.unknown.shape[1]):
                unknown, amount = data.unknown[row, k], data.amount[row, k]
                effects[row, k] = amount * value[unknown, TRUTH]
                day += effects[row, k]
                error += amount * value[unknown, MARKET]
                day_variance += amount * amount * spread[unknown, TRUTH]
                error_variance += amount * amount * spread[unknown, MARKET]
            _reset(x, cov, DAY, day, day_variance)
            _reset(x, cov, DAY_ERROR, error, error_variance)
            day_prior[i, TRUTH, 0], day_prior[i, TRUTH, 1] = day, day_variance
            day_prior[i, MARKET, 0], day_prior[i, MARKET, 1] = error, error_variance
            _load(loading[i], card)
            _describe(columns[row], x, cov, loading[i], memory[horse], card, p)

        for c, curve in ((2, p.curve), (3, p.price_curve)):
            middle = columns[start : start + size, c].mean()
            for row in range(start, start + size):
                columns[row, c] += curve * (columns[row, c] - middle) ** 2
        price, performance, price_noise, noise = np.empty(size), np.empty(size), np.empty(size), np.empty(size)
        for i in range(size):
            result = data.result[start + i]
            price[i] = result.price
            card = data.card[start + i]
            odds = 0.0 if math.isnan(result.price) else result.price
            price_noise[i] = 0.1 * math.exp(2 * p.market_noise_per_price * odds)
            noise[i] = p.result_noise * math.exp(p.result_noise_per_price * odds + p.result_noise_on_dirt * card.dirt)
            performance[i] = _performance(result, data.card[start + i], p)
        loading[:, ERROR:] = 1.0
        price_surprise = _read(mean, covariance, loading, price, price_noise, p.market_tails)
        loading[:, ERROR:] = 0.0
        surprise = _read(mean, covariance, loading, performance, noise, 1e3)

        for i in range(size):
            row, horse = start + i, runs.horse[start + i]
            if not data.result[row].has_run:
                continue
            for side, state in ((TRUTH, DAY), (MARKET, DAY_ERROR)):
                before, variance = day_prior[i, side, 0], day_prior[i, side, 1]
                moved = (mean[i, state] - before) / variance
                learnt = (variance - covariance[i, state, state]) / variance**2
                for k in range(data.unknown.shape[1]):
                    pull[data.unknown[row, k], side] += data.amount[row, k] * moved
                    information[data.unknown[row, k], side] += data.amount[row, k] ** 2 * learnt
            _remember(memory[horse], columns[row, 0], price_surprise[i], surprise[i])
            if not math.isnan(surprise[i]):
                mean[i, ERROR] += p.error_per_surprise * surprise[i]
                mean[i, ABILITY] += p.per_race_speed * data.result[row].race_speed * (covariance[i, ABILITY, ABILITY] + covariance[i, ABILITY, FORM])
                mean[i, ABILITY] += p.ability_per_surprise * surprise[i] + p.per_closing_speed * data.result[row].closing_speed
                mean[i, ERROR] += p.error_per_win * data.result[row].has_won
                mean[i, STAMINA] += p.stamina_per_ground_made * (data.result[row].turn + 0.6 * data.result[row].place_score)
                covariance[i, FORM, FORM] += max(p.volatility, -0.001) * min(surprise[i] ** 2, 9)
                if not math.isnan(price_surprise[i]):
                    mean[i, FORM] += p.form_per_price_surprise * price_surprise[i]
                    if last_row[horse] >= 0:
                        sequel[last_row[horse]] = p.per_rivals_surprise * surprise[i] + p.per_rivals_price_surprise * price_surprise[i]
                        sequel_day[last_row[horse]] = today
            last_row[horse], last_race[horse] = row, race
            if not math.isnan(surprise[i]):
                mean[i, FORM] += p.form_per_win * data.result[row].has_won
            _copy(mean[i], covariance[i], means[horse], covariances[horse])
    return columns, effects


@compiled
def _close_day(
    value: np.ndarray,
    spread: np.ndarray,
    pull: np.ndarray,
    information: np.ndarray,
    effect_of: np.ndarray,
    shared: Shared,
    days: int,
) -> None:
    """Let the shared effects learn from the day's races, then fade towards their priors until the next."""
    kept = np.exp(-days / shared.days)
    for unknown, effect in enumerate(effect_of):
        for side in (TRUTH, MARKET):
            variance = spread[unknown, side] / (1 + spread[unknown, side] * information[unknown, side])
            value[unknown, side] = kept[effect] * (value[unknown, side] + variance * pull[unknown, side])
            spread[unknown, side] = variance + (1 - kept[effect] ** 2) * (shared.variance[effect, side] - variance)
            pull[unknown, side] = information[unknown, side] = 0.0


@compiled
def _read(
    mean: np.ndarray, covariance: np.ndarray, loading: np.ndarray, reading: np.ndarray, noise: np.ndarray, tails: float
) -> np.ndarray:
    """Update a field from one reading of each runner (NaN for none), and give the surprises."""
    size = len(reading)
    link, variance, surprise = np.zeros((size, STATES)), noise.copy(), reading.copy()
    for i in range(size):
        for a in range(STATES):
            total = 0.0
            for b in range(STATES):
                total += covariance[i, a, b] * loading[i, b]
            link[i, a] = total
            variance[i] += loading[i, a] * total
            surprise[i] -= loading[i, a] * mean[i, a]
    _centre(surprise, variance)
    # As under Student's t, a freak reading is taken for a noisier one.
    for i in range(size):
        variance[i] += surprise[i] ** 2 / tails
    precision = _centre(surprise, variance)
    for i in range(size):
        if not math.isnan(surprise[i]):
            # Part of what the reading tells is spent on the race's constant.
            learnt = (1 - 1 / (variance[i] * precision)) / variance[i]
            for a in range(STATES):
                mean[i, a] += link[i, a] * surprise[i] / variance[i]
                for b in range(STATES):
                    covariance[i, a, b] -= learnt * link[i, a] * link[i, b]
    return surprise


@compiled
def _centre(values: np.ndarray, variance: np.ndarray) -> float:
    """Take off the best estimate of the race's constant, and give that estimate's precision."""
    total = precision = 0.0
    for i in range(len(values)):
        if not math.isnan(values[i]):
            total += values[i] / variance[i]
            precision += 1 / variance[i]
    for i in range(len(values)):
        values[i] -= total / precision
    return precision


@compiled
def _performance(result: Any, card: Any, p: Parameters) -> float:
    """How well a horse ran. Margins saturate, since riders ease a beaten horse and a clear winner."""
    lengths = result.lengths * math.exp(-p.distance_power * card.trip)
    return (
        p.per_length * lengths / math.sqrt(1 + (min(lengths, 0.0) / p.lengths_behind_cap) ** 2)
        + p.per_place_score * result.place_score
        + p.per_early_position * result.early
        + p.per_early_extreme * result.early**2
        + p.per_turn_position * result.turn
        + p.per_wide_and_forward * result.wide_and_forward
        + p.per_draw_bias * result.draw_bias
        + p.per_day_pace_bias * result.day_pace_bias
        + p.per_race_pace_bias * result.race_pace_bias
        + p.per_early_pace * result.early_pace
        + p.per_length_uncapped * max(lengths, -30) + p.per_pace_interact * result.early * result.place_score
    )


@compiled
def _debut(x: np.ndarray, cov: np.ndarray, card: Any, p: Parameters) -> None:
    x[:], cov[:] = 0.0, 0.0
    x[ABILITY] = (p.per_rating_point + p.debut_per_rating_point) * card.mark
    x[ABILITY] += p.debut_ability + p.debut_per_body_pound * card.body_weight
    cov[ABILITY, ABILITY], cov[FORM, FORM], cov[ERROR, ERROR] = p.debut_variance, p.form_variance, p.error_variance
    x[STAMINA] = p.debut_stamina
    cov[VALLEY, VALLEY], cov[DIRT, DIRT] = p.valley_variance, p.dirt_variance
    cov[STRAIGHT, STRAIGHT], cov[STAMINA, STAMINA] = p.straight_variance, p.stamina_variance
    cov[TRIP_COS, TRIP_COS] = cov[TRIP_SIN, TRIP_SIN] = p.trip_variance


@compiled
def _age(x: np.ndarray, cov: np.ndarray, card: Any, p: Parameters) -> None:
    """Carry a horse from the end of its last race to the start of this one."""
    youth, years = math.exp((1 - card.runs) / p.youth_runs), card.rest_days / 365
    x[ABILITY] += p.gain_per_run + youth * (p.youth_gain + p.youth_gain_per_point * card.mark + p.youth_growth * (x[ABILITY] - p.per_rating_point * card.mark)) + years * (p.gain_per_year - p.ageing_per_year * card.years)
    x[ABILITY] += p.per_point_raised * card.raised
    cov[ABILITY, ABILITY] += p.variance_per_run + youth * p.youth_variance + years * p.variance_per_year
    _fade(x, cov, FORM, math.exp(-card.rest_days / p.form_days), p.form_variance)
    x[ABILITY] += p.class_move_gain * card.class_up + p.class_drop_gain * card.class_down
    cov[FORM, FORM] += p.form_rest_variance * card.is_fresh + p.new_gear_variance * card.new_gear
    kept = math.exp(-card.rest_days / p.aptitude_days)
    for state, variance in ((VALLEY, p.valley_variance), (STAMINA, p.stamina_variance), (TRIP_COS, p.trip_variance), (TRIP_SIN, p.trip_variance)):
        _fade(x, cov, state, kept, variance)
    _fade(x, cov, ERROR, min(1.0, p.error_kept_per_run * math.exp(-p.error_per_rest * years)), p.error_variance)
    if card.is_new_stable:
        x[ABILITY] += p.new_stable_gain
        cov[ABILITY, ABILITY] += p.new_stable_variance
    if card.has_mark:
        # The handicapper's opinion is a weak reading, but the only one on the same scale in every race.
        link = cov[ABILITY].copy()
        variance = link[ABILITY] + p.handicapper_noise
        surprise = p.per_rating_point * card.mark - x[ABILITY]
        for a in range(STATES):
            x[a] += link[a] * surprise / variance
            for b in range(STATES):
                cov[a, b] -= link[a] * link[b] / variance


@compiled
def _fade(x: np.ndarray, cov: np.ndarray, state: int, kept: float, variance: float) -> None:
    x[state] *= kept
    for other in range(STATES):
        cov[state, other] *= kept
        cov[other, state] *= kept
    cov[state, state] += (1 - kept * kept) * variance


@compiled
def _reset(x: np.ndarray, cov: np.ndarray, state: int, mean: float, variance: float) -> None:
    _fade(x, cov, state, 0.0, variance)
    x[state] = mean


@compiled
def _copy(x: np.ndarray, cov: np.ndarray, to_x: np.ndarray, to_cov: np.ndarray) -> None:
    for a in range(STATES):  # several times faster than numba's slice assignment
        to_x[a] = x[a]
        for b in range(STATES):
            to_cov[a, b] = cov[a, b]


@compiled
def _load(loading: np.ndarray, card: Any) -> None:
    """How much each state counts in today's race."""
    loading[ABILITY] = loading[FORM] = loading[DAY] = 1.0
    loading[VALLEY], loading[DIRT], loading[STRAIGHT] = card.valley, card.dirt, card.straight
    loading[STAMINA], loading[TRIP_COS], loading[TRIP_SIN] = card.trip, card.trip_cos, card.trip_sin


@compiled
def _describe(
    out: np.ndarray, x: np.ndarray, cov: np.ndarray, loading: np.ndarray, memory: np.ndarray, card: Any, p: Parameters
) -> None:
    strength = variance = 0.0
    for a in range(STATES):
        strength += loading[a] * x[a]
        for b in range(STATES):
            variance += loading[a] * cov[a, b] * loading[b]
    rating = x[ABILITY] + x[FORM]
    expected, error = strength + p.upside * math.sqrt(variance), x[ERROR] + x[DAY_ERROR]
    price = expected + error + p.price_upside * math.sqrt(variance)
    expected += p.form_weight * x[FORM] + p.day_weight * x[DAY] + p.error_weight * error
    deviation = math.sqrt(cov[ABILITY, ABILITY] + 2 * cov[ABILITY, FORM] + cov[FORM, FORM])
    well_in = rating - p.per_rating_point * card.mark if card.has_mark else np.nan
    aptitude = strength - rating - x[DAY]
    now = (rating, deviation, expected, price, math.sqrt(variance), x[FORM], aptitude, error, well_in)
    for k in range(len(now)):
        out[k] = now[k]
    for k in range(REMEMBERED):
        out[len(now) + k] = memory[k]


@compiled
def _remember(memory: np.ndarray, rating: float, price_surprise: float, surprise: float) -> None:
    figure = rating + (0.0 if math.isnan(price_surprise) else price_surprise) + surprise
    memory[0], memory[2], memory[3] = figure, surprise, price_surprise
    if not math.isnan(surprise):
        is_first = math.isnan(memory[1])
        memory[1] = figure if is_first else max(figure, 0.85 * memory[1] + 0.15 * rating)
        memory[4] = 0.15 * surprise + (0.0 if is_first else 0.85 * memory[4])
