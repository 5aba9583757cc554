"""What barrier trials and the comments on running report. The ability filter scores their words."""

import polars as pl

from horse_pipeline.features.past import HORSE, Features, Past, named
from horse_pipeline.racing import measure_trials, with_troubles

RECENT_DAYS = 120
FRESH_DAYS = 60


def trials(past: Past) -> Features:
    """The trials since the horse's last race. Their features are empty where there is none."""
    view = past.table("trials", measure_trials)
    last_run, last_trial, starts = past.last("date"), view.last("date"), past.total(HORSE)
    days = (pl.col("date") - last_trial).dt.total_days()
    has_trial = ((last_trial >= last_run).fill_null(True) & (days < RECENT_DAYS)).fill_null(False)
    latest = {name: view.last(name) for name in ("place", "size", "margin")}
    latest |= {"days": days, "log_days": days.log(), "same_rider": view.last("jockey") == pl.col("jockey")}
    # What "no trial" means depends on how many venues the source covers, so it is set against similar runners lately.
    is_fresh = ((pl.col("date") - last_run).dt.total_days() > FRESH_DAYS).fill_null(True)
    seen = past.with_measures(past.card.select(trialled=has_trial))
    share = seen.average([starts == 0, is_fresh], ["trialled"], days=30, shrink=1)["trialled"]
    usual = view.average(HORSE, ["margin"], runs=2, days=200, shrink=0.3)
    return {
        **{name: pl.when(has_trial).then(value) for name, value in latest.items()},
        "has_trial": has_trial.cast(pl.Float32) - share,
        "usual_margin": usual["margin"],
    }


def comments(past: Past) -> Features:
    """Trouble in the last run, if its comment is out, and in recent runs."""
    view = past.table("comments", with_troubles)
    is_of_last_run = view.last("date") == past.last("date")
    return {
        **{name: pl.when(is_of_last_run).then(view.last(name)) for name in ("wide", "blocked", "vet")},
        **named("recent", view.average(HORSE, ["wide", "checked"], runs=2)),
    }
