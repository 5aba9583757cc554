"""The table `observatory`. Readings are kept by station, so that the nearest wins in whatever order files come."""

import polars as pl

from horse_pipeline.warehouse.schema import Column, Table

OBSERVATORY = Table(
    "observatory",
    "One day's reading at one of the Hong Kong Observatory's stations, from which the daily `weather` is made",
    ("date", "station", "measure"),
    (
        Column("date", pl.Date, "Day of the reading"),
        Column("station", pl.String, "SHA (Sha Tin), HPV (Happy Valley), KP (King's Park) or HKO (headquarters)"),
        Column("measure", pl.String, "The column of `weather` that it fills"),
        Column("value", pl.Float64, "The reading, in that column's unit"),
    ),
    role="record",
)
