"""What must hold of the derived assets. Each check returns its complaint, or None."""

import polars as pl

from horse_pipeline.warehouse.history import History
from horse_pipeline.warehouse.schema import HAS_RUN, RACE_KEY, RUNNER_KEY

SUM_TOLERANCE = 1e-4
RECENT_DAYS = 3
USUAL_FILL, LOST_FILL = 0.9, 0.5


def covers_every_runner(rows: pl.DataFrame, history: History) -> str | None:
    """It has exactly one row for each starter and each declared runner."""
    runners = history.fields().select(RUNNER_KEY)
    if (missing := runners.join(rows, on=RUNNER_KEY, how="anti")).height:
        return f"Runners with no row: {missing.height:,}, such as {_example(missing)}."
    if rows.height != runners.height:
        return f"It has {rows.height:,} rows for {runners.height:,} runners."
    return None


def rates_every_runner(rows: pl.DataFrame) -> str | None:
    """Every rating is a finite number."""
    unrated = rows.filter(~pl.col("rating").is_finite().fill_null(False))
    return f"Runners with no rating: {unrated.height:,}, such as {_example(unrated)}." if unrated.height else None


def recent_races_are_filled(features: pl.DataFrame) -> str | None:
    """A feature that was filled for 90% of the past year's runners is filled for half of those of each of the last
    three race days. If not, a source has stopped giving it, and models read its average in its place."""
    days = features["date"].unique().sort().tail(RECENT_DAYS)
    year = features.filter(pl.col("date").is_between(pl.lit(days[0]).dt.offset_by("-1y"), days[0], closed="left"))
    filled = pl.col(r"^.+\..+$").is_not_null().mean()
    if year.is_empty():
        return None
    usual = year.select(filled).row(0, named=True)
    recent = features.filter(pl.col("date") >= days[0], "has_run").group_by("date").agg(filled).min()
    lost = [
        f"{name} ({recent[name].item():.0%}, usually {share:.0%})"
        for name, share in usual.items()
        if share >= USUAL_FILL and (recent[name].fill_null(1) < LOST_FILL).any()
    ]
    return f"Seldom filled on a race day since {days[0]}: {', '.join(lost[:8])}; {len(lost)} in all." if lost else None


def probabilities_sum_to_one(predictions: pl.DataFrame) -> str | None:
    """Each win probability lies from 0 to 1, and those of a race sum to 1."""
    chance = pl.col("win_probability")
    is_right = chance.is_between(0, 1) & ((chance.sum().over("model", *RACE_KEY) - 1).abs() < SUM_TOLERANCE)
    wrong = predictions.filter(~is_right.fill_null(False))
    return f"Wrong win probabilities from `{wrong['model'][0]}`, as for {_example(wrong)}." if wrong.height else None


def covers_whole_fields(predictions: pl.DataFrame, history: History) -> str | None:
    """A model that predicts a race predicts each of its starters."""
    races = predictions.select("model", *RACE_KEY).unique()
    starters = history.runners.filter(HAS_RUN).select(RUNNER_KEY).join(races, on=RACE_KEY)
    missing = starters.join(predictions, on=["model", *RUNNER_KEY], how="anti")
    return f"Starters with no prediction: {missing.height:,}, such as {_example(missing)}." if missing.height else None


def is_out_of_sample(predictions: pl.DataFrame) -> str | None:
    """Each race is later than every race that its model learnt from."""
    seen = predictions.filter(pl.col("date") <= pl.col("trained_through"))
    return (
        f"`{seen['model'][0]}` was trained on races that it predicts, as for {_example(seen)}." if seen.height else None
    )


def _example(rows: pl.DataFrame) -> str:
    return "{horse_id} in race {race_no} of {date}".format(**rows.row(0, named=True))
