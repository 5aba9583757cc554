"""The usual kinds of rule, for the tables to declare."""

from collections.abc import Sequence

import polars as pl

from horse_pipeline.warehouse.schema import Rule, Table, Tables


def broken_where(name: str, meaning: str, is_wrong: pl.Expr, *shown: str) -> Rule:
    """A rule on a table's own rows. Its complaint gives each row's key and the `shown` columns."""
    return Rule(name, meaning, lambda table, tables: tables[table.name].filter(is_wrong).select(*table.key, *shown))


def reference(name: str, meaning: str, parent: str, on: Sequence[str]) -> Rule:
    """Each row has a row in the table `parent`."""

    def offenders(table: Table, tables: Tables) -> pl.DataFrame:
        return tables[table.name].select(table.key).join(tables[parent], on=on, how="anti", maintain_order="left")

    return Rule(name, meaning, offenders, parent)
