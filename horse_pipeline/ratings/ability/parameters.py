"""What the filter assumes. Abilities and effects are in log-odds of winning, and variances in their square."""

from typing import Annotated, NamedTuple


class Parameters(NamedTuple):
    # The handicap
    per_pound_carried: Annotated[float, 0.01, 0.2] = 0.0266
    per_rating_point: Annotated[float, 0.002, 0.1] = 0.0124
    handicapper_noise: Annotated[float, 1, 300] = 8.3
    # A career. Youth is 1 at a horse's second start and fades over `youth_runs`.
    debut_ability: Annotated[float, -1, 3] = 1.69
    debut_variance: Annotated[float, 0.3, 10] = 1.71
    youth_runs: Annotated[float, 1, 20] = 4.69
    youth_gain: Annotated[float, -0.5, 0.8] = 0.15
    youth_variance: Annotated[float, 0.03, 3] = 0.28
    gain_per_run: Annotated[float, -0.2, 0.2] = 0.0236
    ageing_per_year: Annotated[float, -0.5, 0.5] = 0.165
    variance_per_run: Annotated[float, 0.002, 0.3] = 0.0134
    new_stable_gain: Annotated[float, -1, 1] = 0.118
    class_drop_gain: Annotated[float, -0.5, 0.5] = 0.0492
    per_point_raised: Annotated[float, -0.05, 0.05] = -0.014
    new_stable_variance: Annotated[float, 0.01, 1] = 0.18
    variance_per_year_of_rest: Annotated[float, 0.01, 1] = 0.105
    ability_per_surprise: Annotated[float, -0.2, 0.2] = -0.0588
    # Passing form
    form_variance: Annotated[float, 0.03, 3] = 0.288
    form_days: Annotated[float, 15, 400] = 81.2
    day_variance: Annotated[float, 0.003, 0.3] = 0.015
    # Aptitudes
    valley_variance: Annotated[float, 0.02, 1] = 0.195
    dirt_variance: Annotated[float, 0.05, 3] = 0.366
    stamina_variance: Annotated[float, 0.1, 20] = 1.63
    trip_variance: Annotated[float, 0.005, 0.5] = 0.0502
    aptitude_days: Annotated[float, 100, 10000] = 1170.0
    # The market's errors about a horse: one that lasts, and one of the day
    error_variance: Annotated[float, 0.01, 1] = 0.252
    error_kept_per_run: Annotated[float, 0.3, 1] = 0.654
    error_per_surprise: Annotated[float, -0.2, 0.2] = 0.114
    day_error_variance: Annotated[float, 0.05, 3] = 0.328
    green_error_variance: Annotated[float, 0.01, 3] = 0.962
    error_per_pound: Annotated[float, -0.05, 0.05] = 0.00521
    error_per_comment_words: Annotated[float, -1, 1] = 0.26
    error_per_trial_words: Annotated[float, -1, 1] = 0.138
    # Reading the odds, which tell less about an outsider
    price_noise: Annotated[float, 0.01, 1] = 0.332
    price_noise_power: Annotated[float, -1, 4] = 1.41
    # Reading the result
    result_noise: Annotated[float, 0.1, 3] = 0.513
    dirt_noise: Annotated[float, -0.1, 1] = 0.3
    per_length: Annotated[float, 0.1, 1.5] = 0.509
    lengths_behind_cap: Annotated[float, 1, 20] = 3.96
    distance_power: Annotated[float, -0.5, 1.5] = 0.527
    per_place_score: Annotated[float, -0.5, 1] = 0.187
    per_early_position: Annotated[float, -1, 1] = -0.37
    per_turn_position: Annotated[float, -1, 1] = 0.295
    per_place_from_behind: Annotated[float, -0.5, 0.5] = 0.145
    per_help_from_pace: Annotated[float, -3, 3] = -1.5
    per_win: Annotated[float, -1, 1] = 0.215
    # Reading the comment on the last run. `price` and `result` are the two scores of its words.
    per_wide: Annotated[float, -0.3, 0.3] = 0.0464
    per_no_cover: Annotated[float, -0.3, 0.3] = 0.0612
    per_blocked: Annotated[float, -0.3, 0.3] = 0.0794
    per_checked: Annotated[float, -0.3, 0.3] = 0.0341
    per_eased: Annotated[float, -0.3, 0.3] = 0.0459
    per_vet: Annotated[float, -0.3, 0.3] = -0.0236
    bad_run_forgiven: Annotated[float, -0.2, 0.2] = 0.042
    """The share of a disappointing run that is struck out if the horse was blocked or the vet found something."""
    per_comment_price: Annotated[float, -0.5, 1.5] = 0.111
    per_comment_result: Annotated[float, -0.5, 1.5] = 0.201
    excuse_lasting: Annotated[float, -0.5, 1] = 0.508
    excuse_days: Annotated[float, 30, 1000] = 236.0
    # Reading a barrier trial
    trial_noise: Annotated[float, 2, 30] = 10.7
    trial_days: Annotated[float, 40, 800] = 304.0
    earlier_trial_weight: Annotated[float, 0.2, 2] = 1.01
    trial_gain: Annotated[float, -3, 3] = 1.75
    debut_trial_gain: Annotated[float, -3, 3] = 0.0728
    per_trial_margin: Annotated[float, 0, 12] = 7.29
    per_trial_early: Annotated[float, -5, 3] = -3.09
    per_trial_rivals: Annotated[float, -1, 2] = 0.794
    per_trial_own_level: Annotated[float, -2, 1] = -1.2
    per_trial_speed: Annotated[float, -1, 1] = 0.511
    per_trial_rider: Annotated[float, -3, 3] = 0.626
    per_trial_price: Annotated[float, -1, 7] = 3.38
    per_trial_result: Annotated[float, -2, 6] = 1.59
    # Effects that runners share: how widely each varies, and over how many days it is forgotten
    jockey_variance: Annotated[float, 0.005, 1] = 0.0387
    jockey_days: Annotated[float, 300, 30000] = 4430.0
    trainer_variance: Annotated[float, 0.03, 5] = 1.02
    trainer_days: Annotated[float, 3000, 300000] = 156000.0
    streak_variance: Annotated[float, 0.001, 0.1] = 0.00274
    streak_days: Annotated[float, 10, 300] = 65.3
    stable_streak_variance: Annotated[float, 0.001, 0.1] = 0.00494
    stable_streak_days: Annotated[float, 10, 300] = 57.6
    partnership_variance: Annotated[float, 0.0005, 0.05] = 0.00241
    newcomer_variance: Annotated[float, 0.005, 0.5] = 0.0358
    sire_variance: Annotated[float, 0.001, 0.1] = 0.0151
    habit_variance: Annotated[float, 0.001, 0.1] = 0.0141
    draw_variance: Annotated[float, 0.001, 0.1] = 0.00963
    circumstance_variance: Annotated[float, 0.0005, 0.05] = 0.00346
    conditions_days: Annotated[float, 500, 50000] = 3020.0
    mispriced_people: Annotated[float, 0.03, 3] = 0.514
    """The variance of the market's error about an effect, as a share of the effect's own."""
    mispriced_streaks: Annotated[float, 0.1, 10] = 0.59
    mispriced_newcomers: Annotated[float, 0.1, 10] = 0.646
    mispriced_conditions: Annotated[float, 0.03, 3] = 1.37
    # From strength to log-odds of winning, and to the price
    upside: Annotated[float, -1, 1] = -0.017
    """An unknown quantity is likelier to win than a known one of the same expected strength."""
    error_weight: Annotated[float, -1, 1] = 0.336
    curve: Annotated[float, -0.4, 0.4] = -0.274
    win_scale: float = 1.6
    """Makes the score a log probability. The search fits its own scale, and so cannot set this."""
    price_curve: Annotated[float, -0.4, 0.4] = -0.105
