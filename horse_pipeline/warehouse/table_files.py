"""A table's Parquet file. It is named by a hash of its content, so that any damage shows when it is read."""

import hashlib
import io
import re
from pathlib import Path

import polars as pl

from horse_pipeline.files import replacing

_NAME = re.compile(r"(\w+)-[0-9a-f]{16}\.parquet")
EMPTY = "_empty"
"""Ends the name of a file that holds only the columns of a table with no rows yet."""


def digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:16]


def table_of(file: str) -> str:
    return file.rpartition("-")[0]


def files_in(folder: Path) -> list[Path]:
    """The files of stored rows."""
    found = (path for path in folder.glob("*.parquet") if _NAME.fullmatch(path.name))
    return [path for path in found if not table_of(path.name).endswith(EMPTY)]


def encode(table: str, rows: pl.DataFrame) -> tuple[str, bytes]:
    """The file's name and content. Equal rows give equal bytes, however they were put together."""
    buffer = io.BytesIO()
    rows.rechunk().write_parquet(buffer, row_group_size=122_880, compression_level=1)
    return f"{table}-{digest(buffer.getvalue())}.parquet", buffer.getvalue()


def write(folder: Path, table: str, rows: pl.DataFrame) -> str:
    name, content = encode(table, rows)
    if sound_content(folder / name) is None:
        with replacing(folder / name) as draft:
            draft.write_bytes(content)
    return name


def sound_content(path: Path) -> bytes | None:
    """None if the file is absent or damaged."""
    try:
        content = path.read_bytes()
    except FileNotFoundError:
        return None
    return content if path.name.endswith(f"-{digest(content)}.parquet") else None


def read(path: Path) -> pl.DataFrame | None:
    content = sound_content(path)
    return None if content is None else pl.read_parquet(content)
