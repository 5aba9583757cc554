"""The stored tables: Parquet files named by their content, and one manifest that says which are current.

Replacing the manifest is the commit. Whatever a killed command leaves before that is never read, and is swept away
by the next one, which also publishes warehouse.duckdb again if it lags behind.
"""

import hashlib
import io
import json
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Literal

import polars as pl

from horse_pipeline.errors import UserError
from horse_pipeline.files import replacing, write_text
from horse_pipeline.home import Home
from horse_pipeline.warehouse.checks import KEY_CHECKS, require_valid
from horse_pipeline.warehouse.history import History
from horse_pipeline.warehouse.merge import merge
from horse_pipeline.warehouse.publishing import INFO_TABLE, has_been_published, is_published, publishing
from horse_pipeline.warehouse.schema import FORMAT_VERSION
from horse_pipeline.warehouse.summary import Summary
from horse_pipeline.warehouse.tables import TABLES
from horse_pipeline.warehouse.tables.predictions import PREDICTIONS

Kind = Literal["real", "simulated", "anonymous"]

LOCK = "warehouse"
STORED_FILE = re.compile(r"\w+-[0-9a-f]{16}\.parquet")


@dataclass(frozen=True)
class Manifest:
    format_version: int = FORMAT_VERSION
    kind: Kind | None = None
    files: dict[str, str] = field(default_factory=dict)


def has_history(home: Home) -> bool:
    """Whether the home holds any race."""
    races = read_table(home, "races")
    return races is not None and not races.is_empty()


def kind_of(home: Home) -> Kind | None:
    return _manifest(home).kind


def data_version(home: Home) -> str:
    """A hash of the five tables' content."""
    files = _manifest(home).files
    return _digest(" ".join(files.get(name, "") for name in TABLES).encode())


def read_history(home: Home) -> History:
    if not has_history(home):
        raise UserError(
            f"There are no races in {home.root}. Add some with `horse-pipeline import PATH` or `horse-pipeline crawl`, "
            "or try `horse-pipeline demo`."
        )
    with opened(home) as manifest:
        return _history(home, manifest)


def read_table(home: Home, name: str) -> pl.DataFrame | None:
    """A stored table, or None if it has never been written."""
    if not _manifest(home).files:
        return None
    with opened(home) as manifest:
        return _read(home, manifest, name)


def add_history(
    home: Home,
    new: History,
    kind: Kind = "real",
    only_fills: bool = False,
    beside: Mapping[str, pl.DataFrame] | None = None,
) -> Summary:
    """Merge `new` into the stored history: all of it, or nothing if the outcome breaks a rule.

    With `only_fills`, stored values win over those of `new`. Tables `beside` are stored in the same commit.
    """
    require_valid(new, KEY_CHECKS)
    with opened(home) as manifest:
        if manifest.kind not in (None, kind):
            raise UserError(
                f"{home.root} holds {manifest.kind} data, and this data is {kind}: the two never mix. "
                "Give it a home of its own with `--home DIR`."
            )
        old = _history(home, manifest)
        merged = merge(merge(History.of(), new), old) if only_fills else merge(old, new)
        require_valid(merged)
        summary = Summary.between(old, merged)
        changed = {name: rows for name, rows in merged.items() if summary.tables[name]}
        if changed or beside:
            _commit(home, replace(manifest, kind=kind), {**changed, **(beside or {})})
        return summary


def write_tables(home: Home, **frames: pl.DataFrame) -> None:
    """Store and publish derived tables, in one commit."""
    for name in frames:
        if name in (*TABLES, INFO_TABLE) or not re.fullmatch(r"[a-z][a-z0-9_]*", name):
            raise ValueError(f"{name!r} cannot name a derived table")
    with opened(home) as manifest:
        _commit(home, manifest, frames)


def append_rows(home: Home, name: str, frame: pl.DataFrame) -> None:
    """Add rows to a table whose old rows are never rewritten."""
    with home.lock(LOCK):
        old = read_table(home, name)
        write_tables(home, **{name: frame if old is None else pl.concat([old, frame], how="diagonal_relaxed")})


@contextmanager
def opened(home: Home) -> Iterator[Manifest]:
    """The current manifest, with sole use of the store and with the traces of any killed command mended."""
    with writing(home, LOCK):
        manifest = _manifest(home)
        _sweep(home)
        if manifest.files and not is_published(home, files := _published_files(home, manifest)):
            with publishing(home, files, manifest.kind):
                pass
        try:
            yield manifest
        finally:
            _sweep(home)


@contextmanager
def writing(home: Home, lock: str) -> Iterator[None]:
    """Hold one of the home's locks, and explain any failure to write."""
    try:
        with home.lock(lock):
            yield
    except OSError as error:
        raise UserError(
            f"Cannot write to {home.root}: {error.strerror or error}. Nothing stored was lost. "
            "Check that it is a folder you may write to, on a disk with free space, and try again."
        ) from error


def _manifest_path(home: Home) -> Path:
    return home.tables / "manifest.json"


def _manifest(home: Home) -> Manifest:
    path = _manifest_path(home)
    if not has_been_published(home) and not path.exists():
        return Manifest()
    try:
        stored = json.loads(path.read_text(encoding="utf-8"))
        if stored["format_version"] > FORMAT_VERSION:
            raise UserError(
                f"{home.root} is in format {stored['format_version']}, and this version of horse-pipeline reads only "
                f"up to format {FORMAT_VERSION}. Upgrade horse-pipeline, or use another home with `--home DIR`."
            )
        return Manifest(**stored)
    except (ValueError, KeyError, TypeError, OSError) as error:
        raise _damaged(path, error) from error


def _damaged(path: Path, error: BaseException) -> UserError:
    return UserError(f"{path} cannot be read ({error}). Restore it from a backup, or import again into a new home.")


def _read(home: Home, manifest: Manifest, name: str) -> pl.DataFrame | None:
    if name not in manifest.files:
        return None
    path = home.tables / manifest.files[name]
    try:
        content = path.read_bytes()
        if _file_name(name, content) != path.name:
            raise OSError("its content has changed")
        return pl.read_parquet(content)
    except OSError as error:
        raise _damaged(path, error) from error


def _history(home: Home, manifest: Manifest) -> History:
    return History.of(**{name: rows for name in TABLES if (rows := _read(home, manifest, name)) is not None})


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:16]


def _file_name(table: str, content: bytes) -> str:
    return f"{table}-{_digest(content)}.parquet"


def _write(home: Home, name: str, rows: pl.DataFrame) -> str:
    buffer = io.BytesIO()
    # Equal rows must give equal bytes, however they were put together.
    rows.rechunk().write_parquet(buffer, row_group_size=122_880, compression_level=1)
    path = home.tables / _file_name(name, buffer.getvalue())
    if not path.exists():
        with replacing(path) as draft:
            draft.write_bytes(buffer.getvalue())
    return path.name


def _published_files(home: Home, manifest: Manifest) -> dict[str, str]:
    """The stored files, and an empty one for each table that users can count on finding."""
    absent = (table for table in (*TABLES.values(), PREDICTIONS) if table.name not in manifest.files)
    return {table.name: _write(home, f"{table.name}_empty", table.conform()) for table in absent} | manifest.files


def _commit(home: Home, manifest: Manifest, frames: Mapping[str, pl.DataFrame]) -> None:
    files = manifest.files | {name: _write(home, name, rows) for name, rows in frames.items()}
    if files != manifest.files:
        manifest = replace(manifest, files=files)
        with publishing(home, _published_files(home, manifest), manifest.kind):
            write_text(_manifest_path(home), json.dumps(asdict(manifest), indent=1))


def _sweep(home: Home) -> None:
    """Remove drafts, and the stored files that the manifest no longer names."""
    current = _manifest(home).files.values()
    unused = (
        path
        for path in home.tables.glob("*.parquet")
        if STORED_FILE.fullmatch(path.name) and path.name not in current and "_empty-" not in path.name
    )
    for path in (*unused, *home.tables.glob(".*.draft"), *home.root.glob(f".{home.warehouse.name}.*.draft*")):
        with suppress(OSError):
            path.unlink()
