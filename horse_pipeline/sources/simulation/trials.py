"""Barrier trials: practice races that newcomers and rested horses run before they race."""

import numpy as np
import polars as pl

from horse_pipeline.sources.simulation.finish import HUNDREDTHS_A_LENGTH, LENGTHS_A_POINT
from horse_pipeline.sources.simulation.population import JOCKEYS

NOISE = 7.0
"""How far a trial is from the horse's ability, in rating points."""
LONG_REST_DAYS, OTHERS_SHARE = 60, 0.12
BATCH_SIZE, MOST_BATCHES = 8, 50
TRACKS = pl.DataFrame(
    [("ST", "AWT", 1200), ("ST", "AWT", 1050), ("ST", "TURF", 1000), ("HV", "TURF", 1200), ("CH", "TURF", 1000)],
    schema=["venue", "surface", "distance_m"],
    orient="row",
)
COMMENTS = (
    "Ridden along early; dropped away in the Straight.",
    "Under pressure turning for home; one paced.",
    "Settled midfield; ran on evenly when persuaded late.",
    "Travelled well; kept on nicely under a hold.",
    "Always on the bridle; stretched out impressively.",
)
"""From a horse that is far behind its rating to one that is far ahead of it."""
BATCH = ("date", "venue", "trial_no")


def trials(rng: np.random.Generator, runs: pl.DataFrame) -> pl.DataFrame:
    """The trials before `runs`, which are runners with their hidden `ability`. Time and comment both reflect it."""
    entries = _batches(rng, _entries(rng, runs))
    count = entries.height
    form = entries["ability"].to_numpy() + rng.normal(0, NOISE, count)
    impression = (entries["ability"] - entries["official_rating"]).to_numpy() + rng.normal(0, NOISE, count)
    lengths = ((pl.col("form").max() - pl.col("form")) * LENGTHS_A_POINT * 4).ceil() / 4
    par = 5750 * (pl.col("distance_m") / 1000) ** 1.11 + pl.col("pace").first()
    winner = (par - (pl.col("form").max() - 80) * LENGTHS_A_POINT * HUNDREDTHS_A_LENGTH).round()
    early, final = (-pl.col("form") + pl.col("start")).rank("ordinal"), (-pl.col("form")).rank("ordinal")
    return entries.with_columns(
        form=form,
        pace=rng.normal(0, 30, count),
        start=rng.normal(0, 25, count),
        jockey=pl.Series(JOCKEYS).gather(rng.integers(len(JOCKEYS), size=count)),
        comment=pl.Series(COMMENTS).gather(np.digitize(impression, (-14, -5, 5, 14))),
        verdict=np.where(impression < -18, "Failed", "Passed"),
    ).with_columns(
        going=pl.lit("GOOD"),
        draw=pl.int_range(1, pl.len() + 1).over(BATCH),
        lengths_behind=lengths.over(BATCH),
        finish_time_s=((winner + lengths * HUNDREDTHS_A_LENGTH) / 100).over(BATCH).round(2),
        running_positions=pl.concat_str(early, (early + final) // 2, final, separator=" ").over(BATCH),
        result=pl.when("must_pass").then("verdict"),
        gear=pl.col("gear").str.replace_all(r"\w+-/?|\d|-", "").replace("", None),
    )


def _entries(rng: np.random.Generator, runs: pl.DataFrame) -> pl.DataFrame:
    """Each trial is on a Tuesday or a Friday, 8 to 19 days before the race and after the horse's last one."""
    monday = (pl.col("date") - pl.duration(days=10)).dt.truncate("1w")
    rest = pl.col("date") - pl.col("last_run")
    return (
        runs.sort("date", "horse_id")
        .with_columns(
            last_run=pl.col("date").shift().over("horse_id"),
            weekday=rng.choice((1, 4), runs.height),
            is_chosen=rng.random(runs.height) < OTHERS_SHARE,
        )
        .with_columns(
            must_pass=(rest.dt.total_days() > LONG_REST_DAYS).fill_null(True),
            date=monday + pl.duration(days="weekday"),
        )
        .filter(pl.col("must_pass") | pl.col("is_chosen"), (pl.col("date") > pl.col("last_run")).fill_null(True))
        .select("date", "horse_id", "trainer", "gear", "ability", "official_rating", "must_pass")
        .unique(["date", "horse_id"], keep="first", maintain_order=True)
    )


def _batches(rng: np.random.Generator, entries: pl.DataFrame) -> pl.DataFrame:
    """Each day's horses in batches of about equal size, numbered from 1 at each venue."""
    batches_a_day = (pl.len() / BATCH_SIZE).ceil().cast(pl.Int64).clip(upper_bound=MOST_BATCHES)
    entries = entries[rng.permutation(entries.height)]
    entries = entries.with_columns(batch=(pl.int_range(pl.len()) % batches_a_day).over("date"))
    batches = entries.group_by("date", "batch").len().filter(pl.col("len") > 2).sort("date", "batch")
    batches = batches.hstack(TRACKS[rng.integers(TRACKS.height, size=batches.height)])
    batches = batches.with_columns(trial_no=pl.int_range(1, pl.len() + 1).over("date", "venue"))
    return entries.join(batches, on=["date", "batch"], maintain_order="left")
