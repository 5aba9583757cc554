"""What a study is made of. Listing the studies imports no torch."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import polars as pl

from horse_pipeline.home import Home
from horse_pipeline.models.architecture import Architecture
from horse_pipeline.studies.windows import Window


@dataclass(frozen=True)
class Cell:
    """One model of a study, trained once for each seed."""

    name: str
    label: str
    architecture: Architecture
    seeds: int = 3
    later_part: int | None = None
    """Tests it on a part of the seasons after the study's window: see `Window.later`."""
    embeds: tuple[str, ...] = ()
    """Features whose learnt embedding is kept with the predictions. The validation races are then kept too."""


@dataclass(frozen=True)
class Outcome:
    """What one seed of a cell leaves for the report."""

    runners: pl.DataFrame
    """One row per runner scored, with `is_test`. Empty for later seasons that the history does not have."""
    facts: dict[str, Any]
    """About the training: `curve`, `best_epoch`, `races`, `url` and `is_stated_window`."""


@dataclass(frozen=True)
class Study:
    name: str
    title: str
    window: Window
    cells: tuple[Cell, ...]
    report: str
    """Its module under `studies.reports`."""

    @property
    def identifier(self) -> str:
        return self.name.replace("-", "_")

    def report_path(self, home: Home) -> Path:
        return home.reports / f"study-{self.name}.html"

    @property
    def runs(self) -> list[tuple[Cell, int]]:
        """Every cell with each of its seeds."""
        return [(cell, seed) for cell in self.cells for seed in range(cell.seeds)]
