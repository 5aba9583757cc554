"""The table `own_columns`: what users know that the Club does not publish, such as their own speed figures."""

import polars as pl

from horse_pipeline.warehouse.schema import HORSE_ID, NEXT_DAY, SAME_DAY, Column, Table

OWN_COLUMNS = Table(
    "own_columns",
    "One value of one of the user's own columns, for a runner or for a horse on some day",
    ("date", "horse_id", "column_name"),
    (
        Column("date", pl.Date, "Race day of the runner, or day on which the value was noted"),
        HORSE_ID,
        Column("column_name", pl.String, "The column's header, in lower case"),
        Column(
            "kind", pl.String, "Which of the last three columns holds its values", values=("number", "category", "text")
        ),
        Column("is_for_run", pl.Boolean, "Whether it is for that day's run alone; if not, it counts from the next day"),
        Column("number", pl.Float64, "The value, in a column of numbers"),
        Column("category", pl.String, "The value, in a column of a few labels"),
        Column("text", pl.String, "The value, in a column of free text"),
    ),
    known_from=pl.when("is_for_run").then(SAME_DAY).otherwise(NEXT_DAY),
)
