"""What the assets are given: the home folder, and a way to pass frames between them."""

import pickle
from collections.abc import Iterator
from pathlib import Path
from typing import Any, Self

import dagster as dg
import polars as pl
from pydantic import Field

from horse_pipeline.files import replacing
from horse_pipeline.home import Home


class HomeResource(dg.ConfigurableResource):
    """The home folder. A run holds it for its whole length, so that a second run waits for the first."""

    path: str = Field(default="", description="Empty for HORSE_PIPELINE_HOME, or else the default home.")

    def get(self) -> Home:
        return Home.at(self.path)

    def yield_for_execution(self, context: dg.InitResourceContext) -> Iterator[Self]:
        with self.get().lock("run"):
            yield self
