"""What the filter assumes. Abilities and effects are in log-odds of winning, and variances in their square."""

from typing import Annotated, NamedTuple


class Parameters(NamedTuple):
    # The handicap
    per_pound_carried: Annotated[float, 0.01, 0.2] = 0.0283
    per_rating_point: Annotated[float, 0.002, 0.1] = 0.0142
    handicapper_noise: Annotated[float, 1, 300] = 7.65
    # A career. Youth is 1 at a horse's second start and fades over `youth_runs`.
    debut_ability: Annotated[float, -1, 3] = 0.263
    debut_variance: Annotated[float, 0.3, 10] = 1.34
    youth_runs: Annotated[float, 1, 20] = 3.73
    youth_gain: Annotated[float, -0.5, 0.8] = 0.113
    youth_variance: Annotated[float, 0.03, 3] = 0.225
    gain_per_run: Annotated[float, -0.2, 0.2] = -0.0103
    ageing_per_year: Annotated[float, -0.5, 0.5] = 0.109
    variance_per_run: Annotated[float, 0.002, 0.3] = 0.00829
    new_stable_gain: Annotated[float, -1, 1] = 0.0963
    class_drop_gain: Annotated[float, -0.5, 0.5] = 0.0478
    per_point_raised: Annotated[float, -0.05, 0.05] = -0.00803
    new_stable_variance: Annotated[float, 0.01, 1] = 0.184
    variance_per_year_of_rest: Annotated[float, 0.01, 1] = 0.137
    ability_per_surprise: Annotated[float, -0.2, 0.2] = -0.0531
    # Passing form
    form_variance: Annotated[float, 0.03, 3] = 0.306
    form_days: Annotated[float, 15, 400] = 77.1
    day_variance: Annotated[float, 0.003, 0.3] = 0.012
    # Aptitudes
    valley_variance: Annotated[float, 0.02, 1] = 0.213
    dirt_variance: Annotated[float, 0.05, 3] = 0.442
    stamina_variance: Annotated[float, 0.1, 20] = 1.46
    trip_variance: Annotated[float, 0.005, 0.5] = 0.0564
    aptitude_days: Annotated[float, 100, 10000] = 1370.0
    # The market's errors about a horse: one that lasts, and one of the day
    error_variance: Annotated[float, 0.01, 1] = 0.345
    error_kept_per_run: Annotated[float, 0.3, 1] = 0.717
    error_per_surprise: Annotated[float, -0.2, 0.2] = 0.14
    day_error_variance: Annotated[float, 0.05, 3] = 0.368
    green_error_variance: Annotated[float, 0.01, 3] = 1.31
    error_per_pound: Annotated[float, -0.05, 0.05] = 0.00929
    error_per_comment_words: Annotated[float, -1, 1] = 0.299
    error_per_trial_words: Annotated[float, -1, 1] = 0.131
    # Reading the odds, which tell less about an outsider
    price_noise: Annotated[float, 0.01, 1] = 0.233
    price_noise_power: Annotated[float, -1, 4] = 1.62
    # Reading the result
    result_noise: Annotated[float, 0.1, 3] = 0.57
    dirt_noise: Annotated[float, -0.1, 1] = 0.286
    per_length: Annotated[float, 0.1, 1.5] = 0.431
    lengths_behind_cap: Annotated[float, 1, 20] = 3.88
    distance_power: Annotated[float, -0.5, 1.5] = 0.59
    per_place_score: Annotated[float, -0.5, 1] = 0.327
    per_early_position: Annotated[float, -1, 1] = -0.278
    per_turn_position: Annotated[float, -1, 1] = 0.19
    per_place_from_behind: Annotated[float, -0.5, 0.5] = 0.112
    per_help_from_pace: Annotated[float, -3, 3] = -1.4
    per_win: Annotated[float, -1, 1] = 0.121
    # Reading the comment on the last run. `price` and `result` are the two scores of its words.
    per_wide: Annotated[float, -0.3, 0.3] = 0.047
    per_no_cover: Annotated[float, -0.3, 0.3] = 0.0552
    per_blocked: Annotated[float, -0.3, 0.3] = 0.0995
    per_checked: Annotated[float, -0.3, 0.3] = 0.0536
    per_eased: Annotated[float, -0.3, 0.3] = 0.0199
    per_vet: Annotated[float, -0.3, 0.3] = -0.0404
    bad_run_forgiven: Annotated[float, -0.2, 0.2] = 0.0362
    """The share of a disappointing run that is struck out if the horse was blocked or the vet found something."""
    per_comment_price: Annotated[float, -0.5, 1.5] = 0.0789
    per_comment_result: Annotated[float, -0.5, 1.5] = 0.2
    excuse_lasting: Annotated[float, -0.5, 1] = 0.49
    excuse_days: Annotated[float, 30, 1000] = 188.0
    # Reading a barrier trial
    trial_noise: Annotated[float, 2, 30] = 11.7
    trial_days: Annotated[float, 40, 800] = 262.0
    earlier_trial_weight: Annotated[float, 0.2, 2] = 1.06
    trial_gain: Annotated[float, -3, 3] = 1.41
    debut_trial_gain: Annotated[float, -3, 3] = 0.851
    per_trial_margin: Annotated[float, 0, 12] = 8.48
    per_trial_early: Annotated[float, -5, 3] = -3.59
    per_trial_rivals: Annotated[float, -1, 2] = 0.71
    per_trial_own_level: Annotated[float, -2, 1] = -0.807
    per_trial_speed: Annotated[float, -1, 1] = 0.512
    per_trial_rider: Annotated[float, -3, 3] = 0.567
    per_trial_price: Annotated[float, -1, 7] = 3.73
    per_trial_result: Annotated[float, -2, 6] = 2.23
    # Effects that runners share: how widely each varies, and over how many days it is forgotten
    jockey_variance: Annotated[float, 0.005, 1] = 0.0347
    jockey_days: Annotated[float, 300, 30000] = 3400.0
    trainer_variance: Annotated[float, 0.03, 5] = 0.697
    trainer_days: Annotated[float, 3000, 300000] = 243000.0
    streak_variance: Annotated[float, 0.001, 0.1] = 0.00303
    streak_days: Annotated[float, 10, 300] = 105.0
    stable_streak_variance: Annotated[float, 0.001, 0.1] = 0.00529
    stable_streak_days: Annotated[float, 10, 300] = 75.9
    partnership_variance: Annotated[float, 0.0005, 0.05] = 0.00299
    newcomer_variance: Annotated[float, 0.005, 0.5] = 0.0374
    sire_variance: Annotated[float, 0.001, 0.1] = 0.0146
    habit_variance: Annotated[float, 0.001, 0.1] = 0.0133
    draw_variance: Annotated[float, 0.001, 0.1] = 0.0093
    circumstance_variance: Annotated[float, 0.0005, 0.05] = 0.00324
    conditions_days: Annotated[float, 500, 50000] = 3140.0
    mispriced_people: Annotated[float, 0.03, 3] = 0.518
    """The variance of the market's error about an effect, as a share of the effect's own."""
    mispriced_streaks: Annotated[float, 0.1, 10] = 0.485
    mispriced_newcomers: Annotated[float, 0.1, 10] = 2.8
    mispriced_conditions: Annotated[float, 0.03, 3] = 1.67
    # From strength to log-odds of winning, and to the price
    upside: Annotated[float, -1, 1] = -0.0213
    """An unknown quantity is likelier to win than a known one of the same expected strength."""
    error_weight: Annotated[float, -1, 1] = 0.352
    curve: Annotated[float, -0.4, 0.4] = -0.262
    win_scale: float = 1.6
    """Makes the score a log probability. The search fits its own scale, and so cannot set this."""
    price_curve: Annotated[float, -0.4, 0.4] = -0.0995
