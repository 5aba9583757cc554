"""Fingerprints, by which finished work is recognised and not done again."""

import hashlib
from functools import cache
from pathlib import Path

import polars as pl

PACKAGE = Path(__file__).parent
ALL_CODE = ("**/*.py", "**/*.html", "**/*.css")


def fingerprint(*parts: object) -> str:
    """Frames count by their content, and anything else by its repr."""
    digest = hashlib.sha256()
    for part in parts:
        if isinstance(part, pl.DataFrame):
            digest.update(part.hash_rows().to_numpy().tobytes())
            digest.update(repr(part.schema).encode())
        else:
            digest.update(repr(part).encode())
    return digest.hexdigest()[:16]


@cache
def code_version(*patterns: str) -> str:
    """Changes when any file of the package that matches a pattern does."""
    paths = sorted(path for pattern in patterns for path in PACKAGE.glob(pattern))
    return fingerprint(*(path.read_bytes() for path in paths))
