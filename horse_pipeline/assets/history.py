"""The stored tables, with the checks that stop a run on bad rows."""

from collections.abc import Iterator

import dagster as dg

from horse_pipeline.errors import UserError
from horse_pipeline.orchestration.failures import explaining_failures
from horse_pipeline.orchestration.instance import prune
from horse_pipeline.orchestration.metadata import described, shown
from horse_pipeline.orchestration.observation import RECORDS, record_changes, version_of
from horse_pipeline.orchestration.outputs import HISTORY, HISTORY_TABLES
from horse_pipeline.warehouse import store
from horse_pipeline.warehouse.checks import CHECKS
from horse_pipeline.warehouse.history import History
from horse_pipeline.warehouse.schema import Table
from horse_pipeline.warehouse.tables import DECLARED, TABLES


def _spec(table: Table, group: str, deps: list[str]) -> dg.AssetSpec:
    columns = [dg.TableColumn(column.name, str(column.dtype), column.meaning) for column in table.columns]
    return dg.AssetSpec(
        table.name,
        description=f"A row is {table.meaning[0].lower()}{table.meaning[1:]}.",
        deps=deps,
        group_name=group,
        kinds={"duckdb"},
        metadata={"dagster/column_schema": dg.TableSchema(columns)},
    )


record_specs = [_spec(DECLARED[name], "records", []) for name in RECORDS]


@dg.multi_asset(
    name="stored_tables",
    specs=[
        *(_spec(table, "history", ["crawled_history"]) for table in TABLES.values()),
        dg.AssetSpec(
            HISTORY, description="The tables that models learn from.", deps=HISTORY_TABLES, group_name="history"
        ),
    ],
    check_specs=[dg.AssetCheckSpec(c.name, asset=c.table, description=c.meaning, blocking=True) for c in CHECKS],
    required_resource_keys={"home"},
)
def stored_tables(context: dg.AssetExecutionContext) -> Iterator[dg.MaterializeResult | dg.AssetCheckResult]:
    """Checks the history, and tells Dagster its version. Every job starts here, so it also prunes old runs."""
    run = context.resources.home
    with explaining_failures():
        run.hold()
        if context.job_name == "crawl" and not store.has_history(run.home):
            version, history = version_of(run.home, HISTORY), History.of()
        else:
            version, history = run.snapshot[0], run.history_with(TABLES)
        for name, rows in history.items():
            facts = shown(described(rows)) | {"kind": store.kind_of(run.home)}
            stored = dg.DataVersion(version_of(run.home, name))
            yield dg.MaterializeResult(asset_key=name, metadata=facts, data_version=stored)
        complaints = [check.complaint(history) for check in CHECKS]
        for check, text in zip(CHECKS, complaints, strict=True):
            yield dg.AssetCheckResult(passed=not text, asset_key=check.table, check_name=check.name, description=text)
        if any(complaints):
            raise UserError("\n".join(["Import corrected rows, then run again.", *filter(None, complaints)]))
        yield dg.MaterializeResult(asset_key=HISTORY, data_version=dg.DataVersion(version))
    record_changes(run.home, context.instance, RECORDS)
    prune(run.home, context.instance)
