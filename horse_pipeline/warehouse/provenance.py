"""Tells a page's values from an import's, so that a page read again never undoes a correction.

The store remembers what the pages last said. A stored value that differs from that came from an import, and it stands
until the page itself changes.
"""

import polars as pl

from horse_pipeline.warehouse.history import History
from horse_pipeline.warehouse.rows import among, except_, overlay, races_with
from horse_pipeline.warehouse.schema import IS_DECIDED, RACE_KEY, Table
from horse_pipeline.warehouse.tables import TABLES


def with_corrections(pages: History, remembered: History, stored: History) -> History:
    """`pages`, with the stored value wherever they only repeat what they said before."""
    # A result is another page than its card, so it repeats nothing, even where the two agree.
    on_pages, in_store = (races_with(history.runners, IS_DECIDED) for history in (pages, stored))
    of_other_page = pl.concat([except_(on_pages, in_store), except_(in_store, on_pages)])
    corrected = {}
    for name, rows in pages.items():
        table, before = TABLES[name], remembered.tables[name]
        if _is_by_race(table):
            before = except_(before, of_other_page)
        corrected[name] = _corrected(table, rows, before, stored.tables[name])
    return History.of(**corrected)


def remembering(pages: History, remembered: History) -> History:
    """What the pages say now, and what was said of the races and rows that they do not cover."""
    tables = {}
    for name, rows in pages.items():
        table, before = TABLES[name], remembered.tables[name]
        uncovered = except_(before, rows, RACE_KEY if _is_by_race(table) else table.key)
        # A horse's page that is out of reach for a day must not make its values new when it is back.
        earlier = table.conform(among(before, rows, table.key).drop(table.results))
        tables[name] = pl.concat([uncovered, overlay(table, earlier, rows)])
    return History.of(**tables)


def as_stored(pages: History, stored: History) -> History:
    """The part of an archive that an earlier crawl has stored."""
    tables = {}
    for name, rows in pages.items():
        table, kept = TABLES[name], stored.tables[name]
        both = among(rows, kept, RACE_KEY if _is_by_race(table) else table.key).join(
            kept, on=table.key, how="left", suffix="_stored"
        )
        details = (column for column in _values(table) if column not in table.results)
        tables[name] = both.with_columns(pl.when(pl.col(f"{c}_stored").is_not_null()).then(c) for c in details)
    return History.of(**tables)


def newly_said(table: Table, now: pl.DataFrame, before: pl.DataFrame) -> pl.DataFrame:
    """The rows of `now` that are new or changed, with only the cells that are."""
    both = now.join(before.with_columns(was_there=True), on=table.key, how="left", suffix="_before")
    is_changed = {name: pl.col(name).ne_missing(pl.col(f"{name}_before")) for name in _values(table)}
    return both.filter(pl.any_horizontal(pl.col("was_there").is_null(), *is_changed.values())).select(
        *table.key, *(pl.when(condition).then(name).alias(name) for name, condition in is_changed.items())
    )


def _corrected(table: Table, pages: pl.DataFrame, before: pl.DataFrame, stored: pl.DataFrame) -> pl.DataFrame:
    if before.is_empty() or pages.is_empty():
        return pages
    rows = pages.join(before.with_columns(was_said=True), on=table.key, how="left", suffix="_before").join(
        stored.with_columns(is_stored=True), on=table.key, how="left", suffix="_stored"
    )
    rows = table.conform(
        rows.with_columns(
            pl.when("was_said", "is_stored", pl.col(name).eq_missing(pl.col(f"{name}_before")))
            .then(f"{name}_stored")
            .otherwise(name)
            .alias(name)
            for name in _values(table)
        )
    )
    if not _is_by_race(table):
        return rows
    # Where a page lists the same rows as before, those that an import has added or removed stay so.
    relisted = pl.concat([except_(pages, before, table.key), except_(before, pages, table.key)])
    removed = except_(except_(rows, stored, table.key), relisted)
    added = except_(among(except_(stored, rows, table.key), rows), relisted)
    return pl.concat([except_(rows, among(removed, stored), table.key), added])


def _is_by_race(table: Table) -> bool:
    return set(RACE_KEY) <= set(table.key)


def _values(table: Table) -> list[str]:
    return [name for name in table.schema if name not in table.key]
