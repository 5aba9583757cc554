"""What has been learnt about the tote: how odds move until the close, and what the pools pay."""

import json
from dataclasses import asdict, dataclass
from functools import cache
from pathlib import Path
from typing import Any, Self

import polars as pl

from horse_pipeline.betting.close import CloseModel

DEFAULTS = Path(__file__).with_name("tote.json")
"""Written by `python -m horse_pipeline_tests.benchmarks.tote`."""


@dataclass(frozen=True)
class Tote:
    close: CloseModel
    dividends: dict[str, list[float]]
    """For each pool but WIN, the weights of `dividend_terms`."""
    boards: int = 0
    """How many of the user's own win boards the model of the close has learnt from."""

    @classmethod
    def of(cls, parts: dict[str, Any]) -> Self:
        return cls(CloseModel(**parts["close"]), parts["dividends"], parts["boards"])

    @classmethod
    def from_table(cls, table: pl.DataFrame | None) -> "Tote":
        """From the table `tote_model`, or the defaults if there is none."""
        if table is None or table.is_empty():
            return default_tote()
        return cls.of({part: json.loads(value) for part, value in table["part", "value"].rows()})

    def table(self) -> pl.DataFrame:
        rows = [(part, json.dumps(value)) for part, value in asdict(self).items()]
        return pl.DataFrame(rows, ["part", "value"], orient="row")


@cache
def default_tote() -> Tote:
    return Tote.of(json.loads(DEFAULTS.read_text(encoding="utf-8")))
