"""What the filter assumes. Abilities and effects are in log-odds of winning, and variances in their square."""

from typing import Annotated, NamedTuple


class Parameters(NamedTuple):
    # The handicap
    per_pound_carried: Annotated[float, 0.01, 0.2] = 0.0267
    per_rating_point: Annotated[float, 0.002, 0.1] = 0.0125
    handicapper_noise: Annotated[float, 1, 300] = 8.42
    # A career. Youth is 1 at a horse's second start and fades over `youth_runs`.
    debut_ability: Annotated[float, -1, 3] = 1.78
    debut_variance: Annotated[float, 0.3, 10] = 1.76
    youth_runs: Annotated[float, 1, 20] = 4.52
    youth_gain: Annotated[float, -0.5, 0.8] = 0.15
    youth_variance: Annotated[float, 0.03, 3] = 0.296
    gain_per_run: Annotated[float, -0.2, 0.2] = 0.0224
    ageing_per_year: Annotated[float, -0.5, 0.5] = 0.165
    variance_per_run: Annotated[float, 0.002, 0.3] = 0.0134
    new_stable_gain: Annotated[float, -1, 1] = 0.118
    class_drop_gain: Annotated[float, -0.5, 0.5] = 0.048
    per_point_raised: Annotated[float, -0.05, 0.05] = -0.0137
    new_stable_variance: Annotated[float, 0.01, 1] = 0.185
    variance_per_year_of_rest: Annotated[float, 0.01, 1] = 0.105
    ability_per_surprise: Annotated[float, -0.2, 0.2] = -0.0565
    # Passing form
    form_variance: Annotated[float, 0.03, 3] = 0.294
    form_days: Annotated[float, 15, 400] = 81.8
    day_variance: Annotated[float, 0.003, 0.3] = 0.015
    # Aptitudes
    valley_variance: Annotated[float, 0.02, 1] = 0.197
    dirt_variance: Annotated[float, 0.05, 3] = 0.364
    stamina_variance: Annotated[float, 0.1, 20] = 1.66
    trip_variance: Annotated[float, 0.005, 0.5] = 0.0507
    aptitude_days: Annotated[float, 100, 10000] = 1170.0
    # The market's errors about a horse: one that lasts, and one of the day
    error_variance: Annotated[float, 0.01, 1] = 0.249
    error_kept_per_run: Annotated[float, 0.3, 1] = 0.65
    error_per_surprise: Annotated[float, -0.2, 0.2] = 0.114
    day_error_variance: Annotated[float, 0.05, 3] = 0.328
    green_error_variance: Annotated[float, 0.01, 3] = 0.938
    error_per_pound: Annotated[float, -0.05, 0.05] = 0.00509
    error_per_comment_words: Annotated[float, -1, 1] = 0.264
    error_per_trial_words: Annotated[float, -1, 1] = 0.148
    # Reading the odds, which tell less about an outsider
    price_noise: Annotated[float, 0.01, 1] = 0.339
    price_noise_power: Annotated[float, -1, 4] = 1.4
    # Reading the result
    result_noise: Annotated[float, 0.1, 3] = 0.516
    dirt_noise: Annotated[float, -0.1, 1] = 0.303
    per_length: Annotated[float, 0.1, 1.5] = 0.503
    lengths_behind_cap: Annotated[float, 1, 20] = 3.98
    distance_power: Annotated[float, -0.5, 1.5] = 0.526
    per_place_score: Annotated[float, -0.5, 1] = 0.188
    per_early_position: Annotated[float, -1, 1] = -0.371
    per_turn_position: Annotated[float, -1, 1] = 0.295
    per_place_from_behind: Annotated[float, -0.5, 0.5] = 0.147
    per_help_from_pace: Annotated[float, -3, 3] = -1.49
    per_win: Annotated[float, -1, 1] = 0.22
    # Reading the comment on the last run. `price` and `result` are the two scores of its words.
    per_wide: Annotated[float, -0.3, 0.3] = 0.0468
    per_no_cover: Annotated[float, -0.3, 0.3] = 0.06
    per_blocked: Annotated[float, -0.3, 0.3] = 0.0821
    per_checked: Annotated[float, -0.3, 0.3] = 0.0349
    per_eased: Annotated[float, -0.3, 0.3] = 0.0463
    per_vet: Annotated[float, -0.3, 0.3] = -0.0238
    bad_run_forgiven: Annotated[float, -0.2, 0.2] = 0.0374
    """The share of a disappointing run that is struck out if the horse was blocked or the vet found something."""
    per_comment_price: Annotated[float, -0.5, 1.5] = 0.108
    per_comment_result: Annotated[float, -0.5, 1.5] = 0.182
    excuse_lasting: Annotated[float, -0.5, 1] = 0.52
    excuse_days: Annotated[float, 30, 1000] = 238.0
    # Reading a barrier trial
    trial_noise: Annotated[float, 2, 30] = 10.9
    trial_days: Annotated[float, 40, 800] = 304.0
    earlier_trial_weight: Annotated[float, 0.2, 2] = 1.01
    trial_gain: Annotated[float, -3, 3] = 1.86
    debut_trial_gain: Annotated[float, -3, 3] = -0.0849
    per_trial_share: Annotated[float, -0.4, 0.6] = -0.0728
    per_debut_trial_share: Annotated[float, -0.4, 0.6] = -0.362
    per_trial_margin: Annotated[float, 0, 12] = 7.2
    per_trial_early: Annotated[float, -5, 3] = -3.03
    per_trial_rivals: Annotated[float, -1, 2] = 0.689
    per_trial_own_level: Annotated[float, -2, 1] = -1.09
    per_trial_speed: Annotated[float, -1, 1] = 0.516
    per_trial_rider: Annotated[float, -3, 3] = 0.582
    per_trial_price: Annotated[float, -1, 7] = 3.5
    per_trial_result: Annotated[float, -2, 6] = 1.65
    # Effects that runners share: how widely each varies, and over how many days it is forgotten
    jockey_variance: Annotated[float, 0.005, 1] = 0.0386
    jockey_days: Annotated[float, 300, 30000] = 4410.0
    trainer_variance: Annotated[float, 0.03, 5] = 0.983
    trainer_days: Annotated[float, 3000, 300000] = 159000.0
    streak_variance: Annotated[float, 0.001, 0.1] = 0.00278
    streak_days: Annotated[float, 10, 300] = 66.3
    stable_streak_variance: Annotated[float, 0.001, 0.1] = 0.00501
    stable_streak_days: Annotated[float, 10, 300] = 56.9
    partnership_variance: Annotated[float, 0.0005, 0.05] = 0.00243
    newcomer_variance: Annotated[float, 0.005, 0.5] = 0.0325
    sire_variance: Annotated[float, 0.001, 0.1] = 0.0153
    habit_variance: Annotated[float, 0.001, 0.1] = 0.0146
    draw_variance: Annotated[float, 0.001, 0.1] = 0.00952
    circumstance_variance: Annotated[float, 0.0005, 0.05] = 0.00285
    conditions_days: Annotated[float, 500, 50000] = 3100.0
    mispriced_people: Annotated[float, 0.03, 3] = 0.493
    """The variance of the market's error about an effect, as a share of the effect's own."""
    mispriced_streaks: Annotated[float, 0.1, 10] = 0.591
    mispriced_newcomers: Annotated[float, 0.1, 10] = 0.666
    mispriced_conditions: Annotated[float, 0.03, 3] = 1.37
    # From strength to log-odds of winning, and to the price
    upside: Annotated[float, -1, 1] = -0.0669
    """An unknown quantity is likelier to win than a known one of the same expected strength."""
    error_weight: Annotated[float, -1, 1] = 0.327
    curve: Annotated[float, -0.4, 0.4] = -0.276
    win_scale: float = 1.6
    """Makes the score a log probability. The search fits its own scale, and so cannot set this."""
    price_curve: Annotated[float, -0.4, 0.4] = -0.108
