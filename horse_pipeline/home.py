"""The one folder that holds everything the product stores."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from filelock import FileLock, Timeout

HOME_VARIABLE = "HORSE_PIPELINE_HOME"
DEFAULT_HOME = "~/.horse-pipeline"


@dataclass(frozen=True)
class Home:
    root: Path

    @classmethod
    def at(cls, folder: Path | str | None = None) -> Self:
        """The given folder, else the one in the environment, else the default."""
        return cls(Path(folder or os.environ.get(HOME_VARIABLE) or DEFAULT_HOME).expanduser().resolve())

    @property
    def warehouse(self) -> Path:
        return self.root / "warehouse.duckdb"

    @property
    def tables(self) -> Path:
        """The stored tables, from which the warehouse is published."""
        return self.root / "tables"

    @property
    def pages(self) -> Path:
        """The crawler's page archive."""
        return self.root / "pages"

    @property
    def work(self) -> Path:
        """What passes between assets. All of it can be rebuilt."""
        return self.root / "work"

    @property
    def reports(self) -> Path:
        return self.root / "reports"

    @property
    def mlflow(self) -> Path:
        return self.root / "mlflow"

    @property
    def dagster(self) -> Path:
        return self.root / "dagster"

    @contextmanager
    def lock(self, name: str, wait: bool = True) -> Iterator[None]:
        """Sole use of `name`. The operating system frees it when its holder dies, and a holder may nest it.

        Without `wait`, a lock that is in use raises `filelock.Timeout`.
        """
        path = self.root / "locks" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        lock = FileLock(path, is_singleton=True)
        try:
            lock.acquire(timeout=2 if wait else 0)
        except Timeout:
            if not wait:
                raise
            print(f"Waiting for another command that is using {self.root} ({name})...", file=sys.stderr)
            lock.acquire()
        try:
            yield
        finally:
            lock.release()
