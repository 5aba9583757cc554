"""Kelly stakes for several tickets in one pool, solved together."""

import numpy as np
from numba import njit

SWEEPS = 500
TOLERANCE_HKD = 1e-4


def exclusive_outcomes(probabilities: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """`wins` and `chances` for tickets of which at most one can win."""
    count = len(probabilities)
    return np.eye(count, count + 1, dtype=bool), np.append(probabilities, max(1 - probabilities.sum(), 0))


@njit(cache=True)
def growth_optimal_stakes(
    wins: np.ndarray,
    chances: np.ndarray,
    prices: np.ndarray,
    rebates: np.ndarray,
    bankroll: float,
    pool_size: float,
    winner_share: float,
) -> np.ndarray:
    """The stakes that maximise the expected logarithm of wealth, by Newton steps on one ticket at a time.

    `wins[ticket, outcome]` says what pays when, and `chances` how likely each outcome is. A ticket's price is for HK$1,
    stake included, before our money joins a pool of `pool_size` (which may be infinite), of which each winning ticket
    shares `winner_share`. Its rebate is the part of a losing stake that comes back.
    """
    stakes = np.zeros(len(prices))
    backed = pool_size * winner_share / prices  # what the public has on each ticket
    won = np.zeros(len(chances))  # by outcome, before our own money swells the pool
    given_back = np.zeros(len(chances))
    for _ in range(SWEEPS):
        largest_step = 0.0
        for i in range(len(prices)):
            total = stakes.sum()
            swell, crowding = 1 + total / pool_size, 1 + stakes[i] / backed[i]
            marginal_price = swell * prices[i] / crowding**2
            slope = curvature = 0.0
            for outcome in range(len(chances)):
                wealth = bankroll - total + swell * won[outcome] + given_back[outcome]
                gain = (won[outcome] / pool_size - 1 + (marginal_price if wins[i, outcome] else rebates[i])) / wealth
                bend = 2 * marginal_price / (backed[i] + stakes[i]) / wealth if wins[i, outcome] else 0.0
                slope += chances[outcome] * gain
                curvature += chances[outcome] * (gain**2 + bend)
            step = min(max(slope / max(curvature, 1e-300), -stakes[i]), (bankroll * (1 - 1e-9) - total) / 2)
            stake = stakes[i] + step
            extra = prices[i] * (stake / (1 + stake / backed[i]) - stakes[i] / crowding)
            for outcome in range(len(chances)):
                if wins[i, outcome]:
                    won[outcome] += extra
                else:
                    given_back[outcome] += rebates[i] * step
            stakes[i] = stake
            largest_step = max(largest_step, abs(step))
        if largest_step < TOLERANCE_HKD:
            break
    return stakes
