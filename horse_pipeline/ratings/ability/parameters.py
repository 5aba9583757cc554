"""What the filter assumes. Abilities and effects are in log-odds of winning, and variances in their square."""

from typing import Annotated, NamedTuple


class Parameters(NamedTuple):
    # The handicap
    per_pound_carried: Annotated[float, 0.01, 0.2] = 0.0289
    per_rating_point: Annotated[float, 0.002, 0.1] = 0.0159
    handicapper_noise: Annotated[float, 1, 300] = 8.24
    # A career. Youth is 1 at a horse's second start and fades over `youth_runs`.
    debut_ability: Annotated[float, -1, 3] = 1.77
    debut_variance: Annotated[float, 0.3, 10] = 1.68
    youth_runs: Annotated[float, 1, 20] = 4.75
    youth_gain: Annotated[float, -0.5, 0.8] = 0.176
    youth_variance: Annotated[float, 0.03, 3] = 0.286
    gain_per_run: Annotated[float, -0.2, 0.2] = 0.0258
    ageing_per_year: Annotated[float, -0.5, 0.5] = 0.156
    variance_per_run: Annotated[float, 0.002, 0.3] = 0.008
    new_stable_gain: Annotated[float, -1, 1] = 0.114
    class_drop_gain: Annotated[float, -0.5, 0.5] = 0.04
    per_point_raised: Annotated[float, -0.05, 0.05] = -0.0129
    new_stable_variance: Annotated[float, 0.01, 1] = 0.164
    variance_per_year_of_rest: Annotated[float, 0.01, 1] = 0.145
    ability_per_surprise: Annotated[float, -0.2, 0.2] = -0.0438
    # Passing form
    form_variance: Annotated[float, 0.03, 3] = 0.259
    form_days: Annotated[float, 15, 400] = 74.3
    day_variance: Annotated[float, 0.003, 0.3] = 0.0125
    # Aptitudes
    valley_variance: Annotated[float, 0.02, 1] = 0.195
    dirt_variance: Annotated[float, 0.05, 3] = 0.339
    stamina_variance: Annotated[float, 0.1, 20] = 1.54
    trip_variance: Annotated[float, 0.005, 0.5] = 0.0517
    aptitude_days: Annotated[float, 100, 10000] = 1020.0
    # The market's errors about a horse: one that lasts, and one of the day
    error_variance: Annotated[float, 0.01, 1] = 0.277
    error_kept_per_run: Annotated[float, 0.3, 1] = 0.643
    error_per_surprise: Annotated[float, -0.2, 0.2] = 0.121
    day_error_variance: Annotated[float, 0.05, 3] = 0.339
    green_error_variance: Annotated[float, 0.01, 3] = 0.523
    error_per_pound: Annotated[float, -0.05, 0.05] = 0.00551
    error_per_comment_words: Annotated[float, -1, 1] = 0.276
    error_per_trial_words: Annotated[float, -1, 1] = 0.142
    # Reading the odds, which tell less about an outsider
    price_noise: Annotated[float, 0.01, 1] = 0.389
    price_noise_power: Annotated[float, -1, 4] = 1.28
    # Reading the result
    result_noise: Annotated[float, 0.1, 3] = 0.55
    dirt_noise: Annotated[float, -0.1, 1] = 0.325
    per_length: Annotated[float, 0.1, 1.5] = 0.511
    lengths_behind_cap: Annotated[float, 1, 20] = 3.96
    distance_power: Annotated[float, -0.5, 1.5] = 0.491
    per_place_score: Annotated[float, -0.5, 1] = 0.19
    per_early_position: Annotated[float, -1, 1] = -0.388
    per_turn_position: Annotated[float, -1, 1] = 0.321
    per_place_from_behind: Annotated[float, -0.5, 0.5] = 0.137
    per_help_from_pace: Annotated[float, -3, 3] = -1.59
    per_win: Annotated[float, -1, 1] = 0.281
    # Reading the comment on the last run. `price` and `result` are the two scores of its words.
    per_wide: Annotated[float, -0.3, 0.3] = 0.0339
    per_no_cover: Annotated[float, -0.3, 0.3] = 0.0566
    per_blocked: Annotated[float, -0.3, 0.3] = 0.0718
    per_checked: Annotated[float, -0.3, 0.3] = 0.0292
    per_eased: Annotated[float, -0.3, 0.3] = 0.0651
    per_vet: Annotated[float, -0.3, 0.3] = -0.0211
    bad_run_forgiven: Annotated[float, -0.2, 0.2] = 0.0394
    """The share of a disappointing run that is struck out if the horse was blocked or the vet found something."""
    per_comment_price: Annotated[float, -0.5, 1.5] = 0.114
    per_comment_result: Annotated[float, -0.5, 1.5] = 0.201
    excuse_lasting: Annotated[float, -0.5, 1] = 0.522
    excuse_days: Annotated[float, 30, 1000] = 220.0
    # Reading a barrier trial
    trial_noise: Annotated[float, 2, 30] = 8.68
    trial_days: Annotated[float, 40, 800] = 236.0
    earlier_trial_weight: Annotated[float, 0.2, 2] = 0.97
    trial_gain: Annotated[float, -3, 3] = 1.81
    debut_trial_gain: Annotated[float, -3, 3] = 0.161
    per_trial_margin: Annotated[float, 0, 12] = 6.34
    per_trial_early: Annotated[float, -5, 3] = -2.56
    per_trial_rivals: Annotated[float, -1, 2] = 0.745
    per_trial_own_level: Annotated[float, -2, 1] = -1.11
    per_trial_speed: Annotated[float, -1, 1] = 0.504
    per_trial_rider: Annotated[float, -3, 3] = 0.599
    per_trial_price: Annotated[float, -1, 7] = 3.63
    per_trial_result: Annotated[float, -2, 6] = 1.51
    # Effects that runners share: how widely each varies, and over how many days it is forgotten
    jockey_variance: Annotated[float, 0.005, 1] = 0.0391
    jockey_days: Annotated[float, 300, 30000] = 4770.0
    trainer_variance: Annotated[float, 0.03, 5] = 0.417
    trainer_days: Annotated[float, 3000, 300000] = 88000.0
    streak_variance: Annotated[float, 0.001, 0.1] = 0.00277
    streak_days: Annotated[float, 10, 300] = 53.7
    stable_streak_variance: Annotated[float, 0.001, 0.1] = 0.00539
    stable_streak_days: Annotated[float, 10, 300] = 60.3
    partnership_variance: Annotated[float, 0.0005, 0.05] = 0.00209
    newcomer_variance: Annotated[float, 0.005, 0.5] = 0.0324
    sire_variance: Annotated[float, 0.001, 0.1] = 0.0143
    habit_variance: Annotated[float, 0.001, 0.1] = 0.0136
    draw_variance: Annotated[float, 0.001, 0.1] = 0.00759
    circumstance_variance: Annotated[float, 0.0005, 0.05] = 0.00333
    conditions_days: Annotated[float, 500, 50000] = 3160.0
    mispriced_people: Annotated[float, 0.03, 3] = 0.514
    """The variance of the market's error about an effect, as a share of the effect's own."""
    mispriced_streaks: Annotated[float, 0.1, 10] = 0.522
    mispriced_newcomers: Annotated[float, 0.1, 10] = 0.972
    mispriced_conditions: Annotated[float, 0.03, 3] = 1.52
    # From strength to log-odds of winning, and to the price
    upside: Annotated[float, -1, 1] = -0.0136
    """An unknown quantity is likelier to win than a known one of the same expected strength."""
    error_weight: Annotated[float, -1, 1] = 0.291
    curve: Annotated[float, -0.4, 0.4] = -0.272
    win_scale: float = 1.6
    """Makes the score a log probability. The search fits its own scale, and so cannot set this."""
    price_curve: Annotated[float, -0.4, 0.4] = -0.104
