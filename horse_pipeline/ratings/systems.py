"""The rating systems, behind one interface.

A system is a module with three names:

- `Parameters`, a named tuple with defaults; a field written `Annotated[float, low, high]` is tuned within that range;
- `prepare(fields)`, which does the work that no parameter changes;
- `rate(prepared, parameters)`, which gives `rating`, `deviation` and any further columns, one value for each row.
"""

from dataclasses import dataclass
from importlib import import_module
from types import ModuleType
from typing import Any

import polars as pl

from horse_pipeline.errors import UserError
from horse_pipeline.warehouse.schema import RUNNER_KEY


@dataclass(frozen=True)
class System:
    title: str
    description: str
    module_name: str

    @property
    def module(self) -> ModuleType:
        """Imported on first use, so that listing the systems does not load a compiler."""
        return import_module(f"horse_pipeline.ratings.{self.module_name}")


SYSTEMS = {
    "glicko": System("Glicko", "A race counts as a game against each other runner", "glicko"),
    "trueskill": System("TrueSkill", "Gaussian skills, inferred from the finishing order", "true_skill"),
    "elo_mmr": System("Elo-MMR", "A robust average of performances inferred from the finishing order", "elo_mmr"),
    "ability": System("Ability", "A filter on margins, weights and earlier odds; rates people too", "ability.system"),
}


def system_named(name: str) -> System:
    if name not in SYSTEMS:
        raise UserError(f"There is no rating system called {name!r}. Choose from: {', '.join(SYSTEMS)}.")
    return SYSTEMS[name]


def rate(name: str, fields: pl.DataFrame, parameters: Any = None) -> pl.DataFrame:
    """Each runner's ratings before its race day, for the rows of `History.fields()` and in their order."""
    system = system_named(name).module
    columns = system.rate(system.prepare(fields), parameters or system.Parameters())
    return fields.select(RUNNER_KEY).hstack(pl.DataFrame(columns).fill_nan(None))
