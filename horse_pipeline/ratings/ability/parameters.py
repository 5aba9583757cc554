"""What the filter assumes. Abilities and effects are in log-odds of winning, and variances in their square."""

from typing import Annotated, NamedTuple


class Parameters(NamedTuple):
    # The handicap
    per_pound_carried: Annotated[float, 0.01, 0.2] = 0.042
    per_rating_point: Annotated[float, 0.005, 0.1] = 0.011
    handicapper_noise: Annotated[float, 1, 300] = 12.0
    per_point_raised: Annotated[float, -0.1, 0.1] = -0.00825
    # A first-time starter
    debut_ability: Annotated[float, -1, 3] = 1.91
    debut_per_rating_point: Annotated[float, -0.1, 0.1] = 0.00787
    debut_per_body_pound: Annotated[float, -0.005, 0.005] = 0.00229
    debut_variance: Annotated[float, 0.5, 12] = 1.76
    debut_stamina: Annotated[float, -3, 3] = 0.61
    # A career
    youth_growth: Annotated[float, -0.3, 0.3] = -0.0498
    youth_gain_per_point: Annotated[float, -0.02, 0.02] = 0.00101
    youth_runs: Annotated[float, 1, 20] = 5.48
    youth_gain: Annotated[float, -0.5, 0.5] = 0.268
    youth_variance: Annotated[float, 0.03, 3] = 0.238
    gain_per_run: Annotated[float, -0.2, 0.2] = 0.0337
    gain_per_year: Annotated[float, -1, 1] = -0.127
    ageing_per_year: Annotated[float, -0.5, 0.5] = 0.122
    variance_per_run: Annotated[float, 0.002, 0.3] = 0.012
    variance_per_year: Annotated[float, 0.01, 3] = 0.0978
    new_stable_gain: Annotated[float, -1, 1] = 0.173
    new_stable_variance: Annotated[float, 0.01, 2] = 0.157
    # Passing form, and the market's lasting error about a horse
    form_variance: Annotated[float, 0.03, 3] = 0.321
    form_days: Annotated[float, 15, 400] = 89.0
    error_variance: Annotated[float, 0.005, 1] = 0.155
    error_kept_per_run: Annotated[float, 0.3, 1] = 0.685
    error_per_surprise: Annotated[float, -0.2, 0.2] = 0.0735
    form_per_win: Annotated[float, -0.5, 0.5] = -0.0058
    per_rivals_surprise: Annotated[float, -1, 1] = 0.0567
    per_rivals_price_surprise: Annotated[float, -1, 1] = 0.0812
    volatility: Annotated[float, -0.05, 0.2] = 0.0113
    form_per_price_surprise: Annotated[float, -0.5, 0.5] = 0.0681
    ability_per_surprise: Annotated[float, -0.1, 0.1] = -0.0707
    error_per_win: Annotated[float, -0.5, 0.5] = 0.153
    error_per_rest: Annotated[float, -2, 2] = -1.19
    form_rest_variance: Annotated[float, -0.2, 1] = -0.0172
    new_gear_variance: Annotated[float, -0.1, 1] = 0.16
    stamina_per_ground_made: Annotated[float, -1, 1] = 0.0595
    class_move_gain: Annotated[float, -0.5, 0.5] = -0.0964
    class_drop_gain: Annotated[float, -0.5, 0.5] = 0.133
    # Aptitudes
    valley_variance: Annotated[float, 0.005, 1] = 0.209
    dirt_variance: Annotated[float, 0.02, 3] = 0.434
    straight_variance: Annotated[float, 0.01, 2] = 0.0437
    stamina_variance: Annotated[float, 0.05, 20] = 1.5
    trip_variance: Annotated[float, 0.002, 0.5] = 0.0535
    aptitude_days: Annotated[float, 100, 10000] = 850.0
    # One day
    day_variance: Annotated[float, 0.01, 1] = 0.0614
    fresh_variance: Annotated[float, 0.01, 1] = 0.0807
    upside: Annotated[float, -1, 1] = 0.266
    price_per_pound: Annotated[float, -0.05, 0.05] = 0.0137
    price_upside: Annotated[float, -1, 1] = -0.0212
    form_weight: Annotated[float, -1, 1] = -0.127
    day_weight: Annotated[float, -1, 1] = -0.0766
    error_weight: Annotated[float, -1, 1] = 0.213
    curve: Annotated[float, -0.2, 0.2] = -0.117
    price_curve: Annotated[float, -0.2, 0.2] = -0.0561
    # Reading the odds
    market_noise: Annotated[float, 0.05, 3] = 0.541
    market_tails: Annotated[float, 2, 100] = 24.1
    market_noise_per_price: Annotated[float, -1, 1] = -0.979
    market_noise_if_fresh: Annotated[float, -2, 2] = 0.28
    market_noise_if_young: Annotated[float, -2, 2] = 0.46
    # Reading the result
    result_noise_per_price: Annotated[float, -1, 1] = 0.0347
    result_noise_on_dirt: Annotated[float, -2, 2] = 0.408
    result_noise: Annotated[float, 0.2, 6] = 0.49
    per_length: Annotated[float, 0.05, 1.5] = 0.594
    lengths_behind_cap: Annotated[float, 1, 30] = 3.58
    distance_power: Annotated[float, -0.5, 1.5] = 0.484
    per_place_score: Annotated[float, -0.5, 1.5] = 0.195
    per_early_position: Annotated[float, -1, 1] = -0.425
    per_early_extreme: Annotated[float, -1, 1] = 0.256
    per_turn_position: Annotated[float, -1, 1] = 0.245
    per_wide_and_forward: Annotated[float, -0.5, 0.5] = -0.0819
    per_draw_bias: Annotated[float, -2, 2] = -0.564
    per_day_pace_bias: Annotated[float, -2, 2] = -0.234
    per_race_pace_bias: Annotated[float, -2, 2] = -1.49
    per_race_speed: Annotated[float, -0.5, 0.5] = 0.201
    per_early_pace: Annotated[float, -1, 1] = -0.238
    per_length_uncapped: Annotated[float, -0.1, 0.1] = -0.0202
    per_closing_speed: Annotated[float, -0.3, 0.3] = 0.026
    per_pace_interact: Annotated[float, -0.5, 0.5] = 0.207
    # Effects that runners share: how widely each varies, and over how many days it is forgotten
    jockey_variance: Annotated[float, 0.005, 1] = 0.0596
    jockey_days: Annotated[float, 200, 30000] = 4980.0
    trainer_variance: Annotated[float, 0.002, 0.5] = 0.5
    trainer_days: Annotated[float, 500, 50000] = 39400.0
    streak_variance: Annotated[float, 0.0005, 0.1] = 0.00288
    streak_days: Annotated[float, 7, 300] = 49.7
    habit_variance: Annotated[float, 0.001, 0.2] = 0.00965
    habit_days: Annotated[float, 200, 20000] = 4600.0
    pair_variance: Annotated[float, 0.0005, 0.1] = 0.00758
    draw_variance: Annotated[float, 0.001, 0.3] = 0.00908
    draw_days: Annotated[float, 300, 100000] = 4250.0
    circumstance_variance: Annotated[float, 0.0005, 0.2] = 0.00301
    circumstance_days: Annotated[float, 1000, 300000] = 3140.0
    mispriced_people: Annotated[float, 0.01, 3] = 0.325
    mispriced_conditions: Annotated[float, 0.01, 3] = 1.03
