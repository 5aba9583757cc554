"""Fingerprints, by which finished work is recognised and not done again."""

import hashlib
from functools import cache
from pathlib import Path

PACKAGE = Path(__file__).parent


def fingerprint(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:16]


@cache
def code_version(*patterns: str) -> str:
    """Changes when any file of the package that matches a pattern does."""
    paths = sorted(path for pattern in patterns for path in PACKAGE.glob(pattern))
    return fingerprint(*(path.read_bytes() for path in paths))
