"""What the filter assumes. Abilities and effects are in log-odds of winning, and variances in their square."""

from typing import Annotated, NamedTuple


class Parameters(NamedTuple):
    # The handicap
    per_pound_carried: Annotated[float, 0.01, 0.2] = 0.0355
    per_rating_point: Annotated[float, 0.002, 0.1] = 0.0217
    handicapper_noise: Annotated[float, 1, 300] = 8.41
    # A career. Youth is 1 at a horse's second start and fades over `youth_runs`.
    debut_ability: Annotated[float, -1, 3] = 1.61
    debut_variance: Annotated[float, 0.3, 10] = 2.15
    youth_runs: Annotated[float, 1, 20] = 4.53
    youth_gain: Annotated[float, -0.5, 0.8] = 0.155
    youth_variance: Annotated[float, 0.03, 3] = 0.341
    gain_per_run: Annotated[float, -0.2, 0.2] = 0.0203
    ageing_per_year: Annotated[float, -0.5, 0.5] = 0.154
    variance_per_run: Annotated[float, 0.002, 0.3] = 0.0179
    new_stable_gain: Annotated[float, -1, 1] = 0.136
    class_drop_gain: Annotated[float, -0.5, 0.5] = 0.0442
    per_point_raised: Annotated[float, -0.05, 0.05] = -0.00621
    new_stable_variance: Annotated[float, 0.01, 1] = 0.181
    ability_per_surprise: Annotated[float, -0.2, 0.2] = -0.0417
    # Passing form
    form_variance: Annotated[float, 0.03, 3] = 0.291
    form_days: Annotated[float, 15, 400] = 72.6
    day_variance: Annotated[float, 0.003, 0.3] = 0.017
    # Aptitudes
    valley_variance: Annotated[float, 0.02, 1] = 0.186
    dirt_variance: Annotated[float, 0.05, 3] = 0.38
    stamina_variance: Annotated[float, 0.1, 20] = 1.57
    trip_variance: Annotated[float, 0.005, 0.5] = 0.0519
    aptitude_days: Annotated[float, 100, 10000] = 1380.0
    # The market's errors about a horse: one that lasts, and one of the day
    error_variance: Annotated[float, 0.01, 1] = 0.278
    error_kept_per_run: Annotated[float, 0.3, 1] = 0.631
    error_per_surprise: Annotated[float, -0.2, 0.2] = 0.132
    day_error_variance: Annotated[float, 0.05, 3] = 0.455
    error_per_pound: Annotated[float, -0.05, 0.05] = 0.00538
    error_per_comment_words: Annotated[float, -1, 1] = 0.183
    error_per_trial_words: Annotated[float, -1, 1] = 0.0949
    # Reading the odds, which tell less about an outsider
    price_noise: Annotated[float, 0.01, 1] = 0.376
    price_noise_power: Annotated[float, -1, 4] = 1.37
    # Reading the result
    result_noise: Annotated[float, 0.1, 3] = 0.544
    dirt_noise: Annotated[float, -0.1, 1] = 0.382
    per_length: Annotated[float, 0.1, 1.5] = 0.511
    lengths_behind_cap: Annotated[float, 1, 20] = 3.52
    distance_power: Annotated[float, -0.5, 1.5] = 0.479
    per_place_score: Annotated[float, -0.5, 1] = 0.169
    per_early_position: Annotated[float, -1, 1] = -0.444
    per_turn_position: Annotated[float, -1, 1] = 0.311
    per_place_from_behind: Annotated[float, -0.5, 0.5] = 0.136
    per_help_from_pace: Annotated[float, -3, 3] = -1.64
    per_last_section: Annotated[float, -1, 1] = -0.0276
    per_first_section: Annotated[float, -1, 1] = -0.0383
    per_win: Annotated[float, -1, 1] = 0.294
    # Reading the comment on the last run. `price` and `result` are the two scores of its words.
    per_wide: Annotated[float, -0.3, 0.3] = 0.0317
    per_no_cover: Annotated[float, -0.3, 0.3] = 0.0676
    per_blocked: Annotated[float, -0.3, 0.3] = 0.0678
    per_checked: Annotated[float, -0.3, 0.3] = 0.0116
    per_slow_start: Annotated[float, -0.3, 0.3] = 0.0244
    per_eased: Annotated[float, -0.3, 0.3] = 0.0307
    per_vet: Annotated[float, -0.3, 0.3] = 0.0135
    per_comment_price: Annotated[float, -0.5, 1.5] = 0.152
    per_comment_result: Annotated[float, -0.5, 1.5] = 0.2
    excuse_lasting: Annotated[float, -0.5, 1] = 0.58
    excuse_days: Annotated[float, 30, 1000] = 260.0
    # Reading a barrier trial
    trial_noise: Annotated[float, 0.5, 20] = 6.43
    trial_days: Annotated[float, 20, 500] = 186.0
    earlier_trial_weight: Annotated[float, 0.2, 2] = 0.939
    trial_gain: Annotated[float, -2, 2] = 1.36
    debut_trial_gain: Annotated[float, -2, 2] = 0.286
    per_trial_margin: Annotated[float, -1, 5] = 3.99
    per_trial_early: Annotated[float, -2, 2] = -1.47
    per_trial_rivals: Annotated[float, -1, 2] = 0.636
    per_trial_own_level: Annotated[float, -2, 1] = -0.761
    per_trial_speed: Annotated[float, -1, 1] = 0.371
    per_trial_rider: Annotated[float, -3, 3] = 0.337
    per_trial_price: Annotated[float, -1, 7] = 3.04
    per_trial_result: Annotated[float, -2, 6] = 0.929
    per_trial_failure: Annotated[float, -2, 2] = 0.525
    # Effects that runners share: how widely each varies, and over how many days it is forgotten
    jockey_variance: Annotated[float, 0.005, 1] = 0.0673
    jockey_days: Annotated[float, 300, 30000] = 7430.0
    trainer_variance: Annotated[float, 0.03, 5] = 0.265
    trainer_days: Annotated[float, 1000, 100000] = 40300.0
    streak_variance: Annotated[float, 0.001, 0.1] = 0.00273
    streak_days: Annotated[float, 10, 300] = 56.3
    stable_streak_variance: Annotated[float, 0.001, 0.1] = 0.00491
    stable_streak_days: Annotated[float, 10, 300] = 51.2
    partnership_variance: Annotated[float, 0.0005, 0.05] = 0.00208
    newcomer_variance: Annotated[float, 0.005, 0.5] = 0.0416
    sire_variance: Annotated[float, 0.001, 0.1] = 0.0163
    habit_variance: Annotated[float, 0.001, 0.1] = 0.0118
    draw_variance: Annotated[float, 0.001, 0.1] = 0.00586
    circumstance_variance: Annotated[float, 0.0005, 0.05] = 0.00454
    conditions_days: Annotated[float, 500, 50000] = 2680.0
    mispriced_people: Annotated[float, 0.03, 3] = 0.461
    """The variance of the market's error about an effect, as a share of the effect's own."""
    mispriced_streaks: Annotated[float, 0.1, 10] = 0.763
    mispriced_newcomers: Annotated[float, 0.1, 10] = 0.694
    mispriced_conditions: Annotated[float, 0.03, 3] = 0.883
    # From strength to log-odds of winning, and to the price
    upside: Annotated[float, -1, 1] = 0.0941
    """An unknown quantity is likelier to win than a known one of the same expected strength."""
    error_weight: Annotated[float, -1, 1] = 0.11
    curve: Annotated[float, -0.4, 0.4] = -0.326
    price_curve: Annotated[float, -0.4, 0.4] = -0.12
