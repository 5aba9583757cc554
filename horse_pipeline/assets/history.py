"""The stored tables, with the checks that stop a run on bad rows."""

from collections.abc import Iterator

import dagster as dg

from horse_pipeline.errors import UserError
from horse_pipeline.orchestration.failures import explaining_failures
from horse_pipeline.orchestration.instance import prune
from horse_pipeline.orchestration.metadata import described, shown
from horse_pipeline.orchestration.observation import RECORDS, SOURCES, version_of
from horse_pipeline.orchestration.outputs import HISTORY
from horse_pipeline.warehouse import store
from horse_pipeline.warehouse.checks import CHECKS
from horse_pipeline.warehouse.history import History
from horse_pipeline.warehouse.schema import Table
from horse_pipeline.warehouse.tables import DECLARED, TABLES


def _spec(table: Table, group: str) -> dg.AssetSpec:
    columns = [dg.TableColumn(column.name, str(column.dtype), column.meaning) for column in table.columns]
    return dg.AssetSpec(
        table.name,
        description=f"A row is {table.meaning[0].lower()}{table.meaning[1:]}.",
        deps=SOURCES[table.name],
        skippable=True,
        group_name=group,
        kinds={"duckdb"},
        metadata={"dagster/column_schema": dg.TableSchema(columns)},
    )


record_specs = [_spec(DECLARED[name], "records") for name in RECORDS]


@dg.multi_asset(
    name="stored_tables",
    specs=[
        *(_spec(table, "history") for table in TABLES.values()),
        dg.AssetSpec(
            HISTORY,
            description="The tables that models learn from.",
            deps=SOURCES[HISTORY],
            skippable=True,
            group_name="history",
        ),
    ],
    check_specs=[dg.AssetCheckSpec(c.name, asset=c.table, description=c.meaning, blocking=True) for c in CHECKS],
    can_subset=True,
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
        selected = {key.to_user_string() for key in context.selected_asset_keys}
        for name, rows in history.items():
            if name in selected:
                facts = shown(described(rows)) | {"kind": store.kind_of(run.home) or "empty"}
                stored = dg.DataVersion(version_of(run.home, name))
                yield dg.MaterializeResult(asset_key=name, metadata=facts, data_version=stored)
        complaints = []
        for check in CHECKS:
            if dg.AssetCheckKey(dg.AssetKey(check.table), check.name) in context.selected_asset_check_keys:
                complaints.append(text := check.complaint(history))
                yield dg.AssetCheckResult(
                    passed=not text, asset_key=check.table, check_name=check.name, description=text
                )
        if any(complaints):
            raise UserError("\n".join(["Import corrected rows, then run again.", *filter(None, complaints)]))
        if HISTORY in selected:
            yield dg.MaterializeResult(asset_key=HISTORY, data_version=dg.DataVersion(version))
    prune(run.home, context.instance)
