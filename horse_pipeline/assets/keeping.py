"""Keeps each asset's frame as Parquet with a fingerprint of what it was made from, so that none is made twice."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import dagster as dg
import polars as pl

from horse_pipeline.assets.resources import HomeResource
from horse_pipeline.errors import UserError
from horse_pipeline.files import replacing, write_text
from horse_pipeline.home import Home
from horse_pipeline.progress import progress
from horse_pipeline.versions import ALL_CODE, code_version, fingerprint
from horse_pipeline.warehouse.store import write_tables

PUBLISHED = {"is_in_warehouse": True}
"""An asset's metadata, to have its frame in warehouse.duckdb under its name."""
PREVIEW_ROWS, PREVIEW_COLUMNS = 10, 12


class Frames(dg.ConfigurableIOManager):
    """Passes frames between assets."""

    home: HomeResource

    def handle_output(self, context: dg.OutputContext, obj: pl.DataFrame) -> None:
        home, name = self.home.get(), context.asset_key.to_user_string()
        version = context.output_metadata["version"].value if "version" in context.output_metadata else ""
        if not version or version != _kept_version(home, name):
            with replacing(_path(home, name)) as draft, draft.open("wb") as file:
                obj.write_parquet(file, compression="lz4", metadata={"version": version})
        if PUBLISHED.items() <= context.definition_metadata.items():
            write_tables(home, **{name: obj})

    def load_input(self, context: dg.InputContext) -> pl.DataFrame:
        return read_kept(self.home.get(), context.asset_key.to_user_string())


def read_kept(home: Home, name: str) -> pl.DataFrame:
    """An asset's frame, as it was last materialised."""
    if not _path(home, name).exists():
        raise UserError(f"The asset `{name}` has not been built in {home.root}. Materialise it first.")
    return pl.read_parquet(_path(home, name), glob=False, hive_partitioning=False)


def kept(
    home: Home,
    name: str,
    build: Callable[[], pl.DataFrame],
    *sources: object,
    code: Sequence[str] = ALL_CODE,
    is_spoilt: bool = False,
) -> dg.Output[pl.DataFrame]:
    """The output of the asset `name`. `build` is called only if `sources` (frames, config) or `code` have changed."""
    version = fingerprint(code_version(*code), *sources)
    is_reused = not is_spoilt and version == _kept_version(home, name)
    if is_reused:
        frame = read_kept(home, name)
    else:
        with progress(name.replace("_", " ").capitalize()):
            frame = build()
    metadata = described(frame) | {"version": version, "was_up_to_date": is_reused}
    return dg.Output(frame, metadata=metadata)


def kept_report(
    home: Home, name: str, page: Path, build: Callable[[], tuple[str, pl.DataFrame]], *sources: object
) -> dg.Output[pl.DataFrame]:
    """The same for a report. `build` gives the page's HTML and a frame of its main figures."""

    def write() -> pl.DataFrame:
        html, figures = build()
        write_text(page, html)
        return figures

    output = kept(home, name, write, *sources, is_spoilt=not page.exists())
    return with_metadata(output, report=dg.MetadataValue.path(page))


def with_metadata(output: dg.Output[pl.DataFrame], **more: Any) -> dg.Output[pl.DataFrame]:
    return output.with_metadata({**output.metadata, **more})


def described(frame: pl.DataFrame) -> dict[str, Any]:
    """Counts and the last rows, for the Dagster UI."""
    shown = frame.select(frame.columns[:PREVIEW_COLUMNS]).tail(PREVIEW_ROWS)
    records = [dg.TableRecord({name: _cell(value) for name, value in row.items()}) for row in shown.to_dicts()]
    preview = {"preview": dg.MetadataValue.table(records)} if records else {}
    return {"dagster/row_count": frame.height, "columns": frame.width, **preview}


def _cell(value: object) -> str:
    return "" if value is None else f"{value:.4g}" if isinstance(value, float) else str(value)


def _path(home: Home, name: str) -> Path:
    return home.work / f"{name}.parquet"


def _kept_version(home: Home, name: str) -> str | None:
    if not _path(home, name).exists():
        return None
    with _path(home, name).open("rb") as file:
        return pl.read_parquet_metadata(file).get("version")
