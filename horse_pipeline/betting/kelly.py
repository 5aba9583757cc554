"""Kelly stakes for tickets in any pools of one race, solved together."""

import numpy as np
from numba import njit

SWEEPS = 500
TOLERANCE_HKD = 0.01


@njit(cache=True)
def growth_optimal_stakes(wins: np.ndarray, chances: np.ndarray, terms: np.ndarray, bankroll: float) -> np.ndarray:
    """The stakes that maximise the expected logarithm of wealth, by Newton steps on one ticket at a time.

    `wins[ticket, outcome]` says what pays when, and `chances` how likely each outcome is. `terms` has six rows, with a
    value for each ticket: its price for HK$1, stake included, before our money joins the pool; the part of a losing
    stake that comes back; the size of its pool; the public's money on it; and the least and the most to stake on it.
    """
    prices, rebates, sizes, backed, least, most = terms
    stakes = np.zeros(len(prices))
    wealth = np.full(len(chances), bankroll)
    for sweep in range(SWEEPS):
        largest_step = 0.0
        for i in range(len(prices)):
            stake, crowding = stakes[i], 1 + stakes[i] / backed[i]
            if sweep:
                marginal_price = prices[i] * (1 + stake / sizes[i] * (1 + crowding)) / crowding**2
                bend = 2 * prices[i] / backed[i] / crowding**3
                slope = curvature = 0.0
                for outcome in range(len(chances)):
                    gain = ((marginal_price if wins[i, outcome] else rebates[i]) - 1) / wealth[outcome]
                    slope += chances[outcome] * gain
                    curvature += chances[outcome] * (gain**2 + (bend / wealth[outcome] if wins[i, outcome] else 0.0))
                step = min(slope / max(curvature, 1e-300), (bankroll * (1 - 1e-9) - stakes.sum()) / 2)
                new = min(max(stake + max(step, -stake / 2 - 1), least[i]), most[i])
            else:
                new = least[i]
            paid = new * (1 + new / sizes[i]) / (1 + new / backed[i]) - stake * (1 + stake / sizes[i]) / crowding
            for outcome in range(len(chances)):
                wealth[outcome] += (prices[i] * paid if wins[i, outcome] else rebates[i] * (new - stake)) - new + stake
            stakes[i] = new
            largest_step = max(largest_step, abs(new - stake))
        if sweep and largest_step < TOLERANCE_HKD:
            break
    return stakes
