"""Tells Dagster of changes to the stored tables that no run made: an import, an undo, a result entered in the app."""

from collections.abc import Collection
from contextlib import suppress

import dagster as dg
from filelock import Timeout

from horse_pipeline.errors import UserError
from horse_pipeline.home import Home
from horse_pipeline.orchestration.outputs import HISTORY, history_version
from horse_pipeline.orchestration.resources import RUN_LOCK
from horse_pipeline.warehouse import store
from horse_pipeline.warehouse.tables import DECLARED, TABLES

RECORDS = tuple(name for name in ("forecasts", "bets") if name in DECLARED)
"""The users' own tables that an asset reads."""
OBSERVED = (*TABLES, HISTORY, *RECORDS)
DATA_VERSION_TAG = "dagster/data_version"


def version_of(home: Home, name: str) -> str:
    return history_version(home) if name == HISTORY else store.data_version(home, name)


def record_changes(home: Home, instance: dg.DagsterInstance, names: Collection[str] = OBSERVED) -> None:
    """Report a materialisation of each table whose version is not the one that Dagster knows."""
    latest = instance.get_latest_materialization_events([dg.AssetKey(name) for name in names])
    for name in names:
        event, version = latest.get(dg.AssetKey(name)), version_of(home, name)
        if not event or (event.asset_materialization.tags or {}).get(DATA_VERSION_TAG) != version:
            how = "Changed outside Dagster, by an import or on race day." if event else "Found in the home."
            instance.report_runless_asset_event(dg.AssetMaterialization(name, how, tags={DATA_VERSION_TAG: version}))


def observe(home: Home, instance: dg.DagsterInstance) -> bool:
    """`record_changes`, unless a run is under way: its steps would be credited with a history that they never read.

    Returns whether it could look.
    """
    with suppress(Timeout, UserError), home.lock(RUN_LOCK, wait=False):
        if store.has_history(home):
            record_changes(home, instance)
        return True
    return False


@dg.sensor(minimum_interval_seconds=60, default_status=dg.DefaultSensorStatus.RUNNING)
def stored_tables_sensor(context: dg.SensorEvaluationContext) -> dg.SkipReason:
    """Marks assets as unsynced after an import. `horse-pipeline ui` does so at once, and `dagster dev` through this."""
    has_looked = observe(Home.at(), context.instance)
    return dg.SkipReason("The stored tables' versions are recorded." if has_looked else "A run is under way.")
