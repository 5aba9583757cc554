"""What the filter assumes. Abilities and effects are in log-odds of winning, and variances in their square."""

from typing import Annotated, NamedTuple


class Parameters(NamedTuple):
    # The handicap
    per_pound_carried: Annotated[float, 0.01, 0.2] = 0.0322
    per_rating_point: Annotated[float, 0.002, 0.1] = 0.0192
    handicapper_noise: Annotated[float, 1, 300] = 9.93
    # A career. Youth is 1 at a horse's second start and fades over `youth_runs`.
    debut_ability: Annotated[float, -1, 3] = 2.01
    debut_variance: Annotated[float, 0.3, 10] = 1.52
    youth_runs: Annotated[float, 1, 20] = 5.08
    youth_gain: Annotated[float, -0.5, 0.8] = 0.162
    youth_variance: Annotated[float, 0.03, 3] = 0.266
    gain_per_run: Annotated[float, -0.2, 0.2] = 0.0274
    ageing_per_year: Annotated[float, -0.5, 0.5] = 0.148
    variance_per_run: Annotated[float, 0.002, 0.3] = 0.0251
    new_stable_gain: Annotated[float, -1, 1] = 0.16
    class_drop_gain: Annotated[float, -0.5, 0.5] = 0.0611
    ability_per_surprise: Annotated[float, -0.2, 0.2] = -0.0977
    # Passing form
    form_variance: Annotated[float, 0.03, 3] = 0.289
    form_days: Annotated[float, 15, 400] = 104.0
    day_variance: Annotated[float, 0.003, 0.3] = 0.0161
    # Aptitudes
    valley_variance: Annotated[float, 0.02, 1] = 0.167
    dirt_variance: Annotated[float, 0.05, 3] = 0.376
    stamina_variance: Annotated[float, 0.1, 20] = 1.59
    trip_variance: Annotated[float, 0.005, 0.5] = 0.0433
    aptitude_days: Annotated[float, 100, 10000] = 1010.0
    # The market's errors about a horse: one that lasts, and one of the day
    error_variance: Annotated[float, 0.01, 1] = 0.216
    error_kept_per_run: Annotated[float, 0.3, 1] = 0.714
    error_per_surprise: Annotated[float, -0.2, 0.2] = 0.124
    day_error_variance: Annotated[float, 0.05, 3] = 0.434
    # Reading the odds, which tell less about an outsider
    price_noise: Annotated[float, 0.01, 1] = 0.286
    price_noise_power: Annotated[float, -1, 4] = 1.5
    # Reading the result
    result_noise: Annotated[float, 0.1, 3] = 0.435
    dirt_noise: Annotated[float, -0.1, 1] = 0.236
    per_length: Annotated[float, 0.1, 1.5] = 0.542
    lengths_behind_cap: Annotated[float, 1, 20] = 3.14
    distance_power: Annotated[float, -0.5, 1.5] = 0.526
    per_place_score: Annotated[float, -0.5, 1] = 0.175
    per_early_position: Annotated[float, -1, 1] = -0.413
    per_turn_position: Annotated[float, -1, 1] = 0.246
    per_place_from_behind: Annotated[float, -0.5, 0.5] = 0.17
    per_help_from_pace: Annotated[float, -3, 3] = -1.54
    # Effects that runners share: how widely each varies, and over how many days it is forgotten
    jockey_variance: Annotated[float, 0.005, 1] = 0.0678
    jockey_days: Annotated[float, 300, 30000] = 3040.0
    trainer_variance: Annotated[float, 0.03, 5] = 1.71
    trainer_days: Annotated[float, 1000, 100000] = 80400.0
    habit_variance: Annotated[float, 0.001, 0.1] = 0.0166
    draw_variance: Annotated[float, 0.001, 0.1] = 0.00575
    circumstance_variance: Annotated[float, 0.0005, 0.05] = 0.00323
    conditions_days: Annotated[float, 500, 50000] = 2440.0
    mispriced_people: Annotated[float, 0.03, 3] = 0.335
    """The variance of the market's error about an effect, as a share of the effect's own."""
    mispriced_conditions: Annotated[float, 0.03, 3] = 1.1
    # From strength to log-odds of winning, and to the price
    upside: Annotated[float, -1, 1] = 0.218
    """An unknown quantity is likelier to win than a known one of the same expected strength."""
    error_weight: Annotated[float, -1, 1] = 0.284
    curve: Annotated[float, -0.4, 0.4] = -0.268
    price_curve: Annotated[float, -0.4, 0.4] = -0.111
