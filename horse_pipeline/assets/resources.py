"""What the assets are given: the home folder, and what to train and test."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import date
from enum import Enum
from typing import Self

import dagster as dg
from pydantic import Field

from horse_pipeline.errors import UserError
from horse_pipeline.home import Home
from horse_pipeline.models.catalogue import ARCHITECTURES
from horse_pipeline.models.plan import NO_RATING, Plan
from horse_pipeline.ratings.systems import SYSTEMS

Model = Enum("Model", {name: name for name in ARCHITECTURES})  # type: ignore[misc]
RatingSystem = Enum("RatingSystem", {name: name for name in (*SYSTEMS, NO_RATING)})  # type: ignore[misc]


class HomeResource(dg.ConfigurableResource):
    """The home folder. A run holds it for its whole length, so that a second run waits for the first."""

    path: str = Field(default="", description="Empty for HORSE_PIPELINE_HOME, or else the default home.")

    def get(self) -> Home:
        return Home.at(self.path)

    @contextmanager
    def yield_for_execution(self, context: dg.InitResourceContext) -> Iterator[Self]:
        with self.get().lock("run"):
            yield self


class Experiment(dg.ConfigurableResource):
    """What to train, and where to test it. Each test season is predicted by models trained on earlier races only."""

    test_from: str = Field(default="", description="First test day, as YYYY-MM-DD. Empty for the last three seasons.")
    test_to: str = Field(default="", description="Last test day, as YYYY-MM-DD. Empty for the latest result.")
    architectures: list[Model] = Field(default=[], description="Models to train. Empty for form and blend.")
    rating_systems: list[RatingSystem] = Field(default=[], description="Ratings to read. Empty for each model's own.")
    seed: int = Field(default=0, description="The same seed gives the same models.")

    def plan(self) -> Plan:
        try:
            first, last = (date.fromisoformat(day) if day else None for day in (self.test_from, self.test_to))
        except ValueError as error:
            raise UserError(f"Give the test period's days as YYYY-MM-DD: {error}.") from error
        models, ratings = ([each.value for each in chosen] for chosen in (self.architectures, self.rating_systems))
        return Plan.of(models, ratings, first, last, self.seed)
