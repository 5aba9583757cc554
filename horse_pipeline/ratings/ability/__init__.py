"""A Kalman filter for hidden ability, which reads margins, weights and the odds of races already run."""
