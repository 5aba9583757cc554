"""From probabilities to pools, stakes and settled bets."""
