"""The table `trials`."""

from dataclasses import replace

import polars as pl

from horse_pipeline.notation import runs
from horse_pipeline.notation.text import NoRow
from horse_pipeline.warehouse import run_columns
from horse_pipeline.warehouse.schema import DATE, GOING, HORSE_ID, NEXT_DAY, SURFACE, VENUE, Column, Table
from horse_pipeline.warehouse.tables.races import DISTANCE

BATCH = ["date", "venue", "trial_no"]


def _no_positions(text: str) -> None:
    """A code such as UR stands in place of the positions of a horse that did not finish."""
    if runs.placing(text)[0] in runs.WITHDRAWN_STATUSES:
        raise NoRow("of horses withdrawn from a trial")


def _from_file(rows: pl.DataFrame) -> pl.DataFrame:
    """The Club leaves the winner's margin empty. A file that marks only the all-weather track means turf otherwise."""
    margin, surface = pl.col("lengths_behind"), pl.col("surface")
    marks_only_awt = (surface == "AWT").any() & ~(surface == "TURF").any()
    is_winner = pl.col("running_positions").str.contains(r"\b1$") & margin.is_not_null().any().over(BATCH)
    return rows.with_columns(
        margin.fill_null(pl.when(is_winner).then(0.0)), surface.fill_null(pl.when(marks_only_awt).then(pl.lit("TURF")))
    )


TRIALS = Table(
    "trials",
    "One horse in one batch of barrier trials",
    (*BATCH, "horse_id"),
    (
        replace(DATE, meaning="Day of the trial, in Hong Kong", aliases=("trial_date", "試閘日期", *DATE.aliases)),
        VENUE,
        Column(
            "trial_no",
            pl.Int32,
            "Number of the batch at its venue on that day",
            bounds=(1, 50),
            aliases=("trial_number", "trial", "batch", "batch_no", "batch_number", "group_no", "組別", "組"),
            otherwise=runs.batch_number,
        ),
        HORSE_ID,
        SURFACE,
        replace(DISTANCE, bounds=(400, 4000)),
        GOING,
        run_columns.JOCKEY,
        run_columns.TRAINER,
        run_columns.DRAW,
        run_columns.GEAR,
        replace(run_columns.LENGTHS_BEHIND, is_result=False),
        replace(
            run_columns.RUNNING_POSITIONS,
            meaning="Position at each section; the last is the finishing place",
            is_result=False,
            otherwise=_no_positions,
        ),
        replace(run_columns.FINISH_TIME, bounds=(20, 600), is_result=False),
        Column(
            "result",
            pl.String,
            "Passed, Failed, or what the horse must do before it races; often empty",
            aliases=("結果",),
            read=runs.trial_result,
        ),
        replace(run_columns.COMMENT, meaning="The Club's comment"),
        run_columns.COMMENT_ZH,
    ),
    from_file=_from_file,
    file_words=("trial", "試閘"),
    fingerprint=("horse_id", "finish_time_s"),
    known_from=NEXT_DAY,
    has_happened=pl.lit(True),
    rank=6,
)
