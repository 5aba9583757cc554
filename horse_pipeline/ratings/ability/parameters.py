"""What the filter assumes. Abilities and effects are in log-odds of winning, and variances in their square."""

from typing import Annotated, NamedTuple


class Parameters(NamedTuple):
    # The handicap
    per_pound_carried: Annotated[float, 0.01, 0.2] = 0.0341
    per_rating_point: Annotated[float, 0.02, 0.3] = 0.021
    handicapper_noise: Annotated[float, 1, 300] = 12.2
    per_point_raised: Annotated[float, -0.1, 0.1] = -0.0113
    per_point_dropped: Annotated[float, -0.1, 0.1] = 0.00354
    # A first-time starter
    debut_ability: Annotated[float, -2, 2] = 0.679
    debut_per_rating_point: Annotated[float, -0.1, 0.1] = 0.00871
    debut_per_body_pound: Annotated[float, -0.005, 0.005] = 0.00224
    debut_variance: Annotated[float, 0.1, 5] = 3.59
    # A career
    youth_runs: Annotated[float, 1, 20] = 4.52
    youth_gain: Annotated[float, -0.5, 0.5] = 0.238
    youth_variance: Annotated[float, 0.005, 1] = 0.445
    gain_per_run: Annotated[float, -0.2, 0.2] = 0.0106
    gain_per_year: Annotated[float, -1, 1] = -0.0553
    ageing_per_year: Annotated[float, -0.5, 0.5] = 0.153
    variance_per_run: Annotated[float, 0.002, 0.3] = 0.00302
    variance_per_year: Annotated[float, 0.01, 3] = 0.116
    new_stable_gain: Annotated[float, -1, 1] = 0.234
    new_stable_variance: Annotated[float, 0.01, 2] = 0.237
    new_stable_carry: Annotated[float, -1, 1] = 0.0616
    # Passing form, and the market's lasting error about a horse
    form_variance: Annotated[float, 0.03, 3] = 0.464
    form_days: Annotated[float, 15, 400] = 93.1
    form_kept_per_run: Annotated[float, 0.3, 1] = 0.961
    error_variance: Annotated[float, 0.005, 1] = 0.138
    error_kept_per_run: Annotated[float, 0.3, 1] = 0.67
    error_per_surprise: Annotated[float, -0.2, 0.2] = 0.0714
    form_per_win: Annotated[float, -0.5, 0.5] = 0.0474
    # Aptitudes
    valley_variance: Annotated[float, 0.005, 1] = 0.204
    dirt_variance: Annotated[float, 0.02, 3] = 0.738
    straight_variance: Annotated[float, 0.01, 2] = 0.0751
    stamina_variance: Annotated[float, 0.05, 20] = 2.16
    trip_variance: Annotated[float, 0.002, 0.5] = 0.0528
    # One day
    day_variance: Annotated[float, 0.01, 1] = 0.0451
    fresh_variance: Annotated[float, 0.01, 1] = 0.0397
    upside: Annotated[float, -1, 1] = 0.239
    # Reading the odds
    market_noise: Annotated[float, 0.005, 1] = 0.683
    market_curve: Annotated[float, -0.2, 0.2] = 0.000409
    market_tails: Annotated[float, 2, 100] = 21.1
    # Reading the result
    result_noise: Annotated[float, 0.5, 12] = 0.76
    result_tails: Annotated[float, 2, 100] = 99.4
    per_length: Annotated[float, 0.05, 1.5] = 0.493
    lengths_ahead_cap: Annotated[float, 1, 50] = 21.5
    lengths_behind_cap: Annotated[float, 1, 30] = 3.79
    distance_power: Annotated[float, -0.5, 1.5] = 0.495
    per_place_score: Annotated[float, -0.5, 1.5] = 0.254
    per_early_position: Annotated[float, -1, 1] = -0.352
    per_early_extreme: Annotated[float, -1, 1] = 0.0699
    per_turn_position: Annotated[float, -1, 1] = 0.245
    per_closing_second: Annotated[float, -1, 1] = -0.00646
    # Effects that runners share: how widely each varies, and over how many days it is forgotten
    jockey_variance: Annotated[float, 0.005, 1] = 0.1
    jockey_days: Annotated[float, 200, 30000] = 4510.0
    new_jockey: Annotated[float, -1, 1] = 8.2e-11
    trainer_variance: Annotated[float, 0.002, 0.5] = 0.164
    trainer_days: Annotated[float, 50, 10000] = 5350.0
    streak_variance: Annotated[float, 0.0005, 0.1] = 0.00421
    streak_days: Annotated[float, 7, 300] = 60.0
    habit_variance: Annotated[float, 0.001, 0.2] = 0.0149
    habit_days: Annotated[float, 200, 20000] = 2560.0
    pair_variance: Annotated[float, 0.0005, 0.1] = 0.0145
    draw_variance: Annotated[float, 0.001, 0.3] = 0.0106
    draw_days: Annotated[float, 300, 100000] = 4260.0
    circumstance_variance: Annotated[float, 0.0005, 0.2] = 0.00703
    circumstance_days: Annotated[float, 1000, 300000] = 4730.0
    mispriced_people: Annotated[float, 0.01, 3] = 0.017
    mispriced_conditions: Annotated[float, 0.01, 3] = 0.208
