"""Joins new rows to the stored ones, each table by its own merge rule."""

from functools import cache

import polars as pl

from horse_pipeline.warehouse.history import History
from horse_pipeline.warehouse.rows import overlay
from horse_pipeline.warehouse.schema import Merging
from horse_pipeline.warehouse.tables import TABLES


def merge(old: History, new: History) -> History:
    """`old` with the rows of `new`, which may be partial: a key and any other columns."""
    given = completed(new).tables

    @cache
    def merged(name: str) -> pl.DataFrame:
        table = TABLES[name]
        if all(given[source].is_empty() for source in (name, *table.follows)):
            return old.tables[name]
        if table.merge:
            return table.conform(table.merge(Merging(old.tables, given, merged)))
        return table.conform(overlay(table, old.tables[name], given[name]))

    return History({name: merged(name) for name in TABLES})


def completed(history: History) -> History:
    """The history with the values that its rows imply."""
    return history.replace(**{name: fill(rows) for name, rows in history.items() if (fill := TABLES[name].complete)})
