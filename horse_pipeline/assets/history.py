"""The five tables of racing history, with the checks that stop a run on bad rows."""

from collections.abc import Iterator

import dagster as dg

from horse_pipeline.assets.keeping import described
from horse_pipeline.assets.resources import HomeResource
from horse_pipeline.errors import UserError
from horse_pipeline.warehouse.checks import CHECKS
from horse_pipeline.warehouse.schema import Table
from horse_pipeline.warehouse.store import kind_of, read_history
from horse_pipeline.warehouse.tables import TABLES

HISTORY = [dg.AssetKey(name) for name in TABLES]
"""The `deps` of an asset that calls `read_history`."""


def _spec(table: Table) -> dg.AssetSpec:
    columns = [dg.TableColumn(column.name, str(column.dtype), column.meaning) for column in table.columns]
    return dg.AssetSpec(
        table.name,
        description=f"A row is {table.meaning[0].lower()}{table.meaning[1:]}. Imported, crawled or simulated.",
        deps=["crawled_history"],
        group_name="history",
        kinds={"duckdb"},
        metadata={"dagster/column_schema": dg.TableSchema(columns)},
    )


@dg.multi_asset(
    specs=[_spec(table) for table in TABLES.values()],
    check_specs=[dg.AssetCheckSpec(r.name, asset=r.table, description=r.meaning, blocking=True) for r in CHECKS],
)
def history(home: HomeResource) -> Iterator[dg.MaterializeResult | dg.AssetCheckResult]:
    stored = read_history(home.get())
    for name, rows in stored.items():
        yield dg.MaterializeResult(asset_key=name, metadata=described(rows) | {"kind": kind_of(home.get())})
    complaints = [rule.complaint(stored) for rule in CHECKS]
    for rule, text in zip(CHECKS, complaints, strict=True):
        yield dg.AssetCheckResult(passed=not text, asset_key=rule.table, check_name=rule.name, description=text)
    if any(complaints):
        raise UserError("\n".join(["Import corrected rows, then run again.", *filter(None, complaints)]))
