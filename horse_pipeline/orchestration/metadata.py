"""What the UI shows of an asset: counts, a preview and links."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any
from urllib.parse import quote

import dagster as dg
import polars as pl

from horse_pipeline.home import Home
from horse_pipeline.models import mlflow_store

REPORTS_PATH, MLFLOW_PATH = "/reports", "/mlflow"
"""Links are relative to the Dagster UI, whose webserver answers them, so they hold in a moved home and on any port."""
PREVIEW_ROWS, PREVIEW_COLUMNS = 10, 12


def storable(home: Home, metadata: Mapping[str, Any]) -> dict[str, Any]:
    """The metadata as JSON, with links in place of reports' paths and of MLflow's addresses."""

    def link(value: Any) -> Any:
        if isinstance(value, Path):
            is_report = value.is_relative_to(home.reports)
            return f"{REPORTS_PATH}/{quote(value.relative_to(home.reports).as_posix())}" if is_report else str(value)
        if isinstance(value, str) and not mlflow_store.server_url() and value.startswith(f"{mlflow_store.ui_url()}/"):
            return MLFLOW_PATH + value.removeprefix(mlflow_store.ui_url())
        return value

    return {name: link(value) for name, value in metadata.items()}


def shown(metadata: Mapping[str, Any]) -> dict[str, Any]:
    """`storable` metadata as Dagster's values."""

    def value_of(name: str, value: Any) -> Any:
        if name == "preview":
            return dg.MetadataValue.table([dg.TableRecord(row) for row in value])
        is_link = isinstance(value, str) and value.startswith((f"{REPORTS_PATH}/", f"{MLFLOW_PATH}/", "http"))
        return dg.MetadataValue.url(value) if is_link else value

    return {name: value_of(name, value) for name, value in metadata.items()}


def described(frame: pl.DataFrame) -> dict[str, Any]:
    """A frame's size and last rows."""
    last = frame.select(frame.columns[:PREVIEW_COLUMNS]).tail(PREVIEW_ROWS)
    preview = [{name: _cell(value) for name, value in row.items()} for row in last.to_dicts()]
    return {"dagster/row_count": frame.height, "columns": frame.width} | ({"preview": preview} if preview else {})


def _cell(value: object) -> str:
    return "" if value is None else f"{value:.4g}" if isinstance(value, float) else str(value)[:80]
