"""Finds one page that a source has stored under several dates.

Asked for a day that it does not have, the Club's site answers with another day's page, and scrapers store that.
"""

import polars as pl

from horse_pipeline.warehouse.rows import among, except_
from horse_pipeline.warehouse.schema import Table

SMALLEST_FIELD = 4
"""Fewer rows than this can be the same on two days by chance."""


def field_key(table: Table) -> list[str]:
    """The columns that name one race or one batch of trials."""
    return [name for name in table.key if name not in table.fingerprint]


def repeated(table: Table, rows: pl.DataFrame, stored: pl.DataFrame) -> pl.DataFrame:
    """The `field_key` of each field of `rows` that also stands under another date, there or in `stored`.

    A field that is already stored under its date is believed.
    """
    key = field_key(table)
    if not table.fingerprint or rows.is_empty():
        return rows.select(key).clear()
    given = _fingerprints(table, rows)
    known = _fingerprints(table, among(stored, rows, table.fingerprint[:1]))
    doubted = pl.concat([given, known]).filter(pl.col("date").n_unique().over("fingerprint") > 1)
    return except_(among(given, doubted, ["fingerprint"]), known, [*key, "fingerprint"]).select(key).sort(key)


def _fingerprints(table: Table, rows: pl.DataFrame) -> pl.DataFrame:
    values = [name for name in table.fingerprint if name not in table.key]
    fields = (
        rows.filter(pl.any_horizontal(pl.col(values).is_not_null()))
        .with_columns(fingerprint=pl.struct(table.fingerprint).hash() // 2**16)
        .group_by(field_key(table))
        .agg(pl.len(), pl.col("fingerprint").sum())
    )
    return fields.filter(pl.col("len") >= SMALLEST_FIELD).drop("len")
