"""What a run trains and tests."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import date
from typing import Self

import polars as pl

from horse_pipeline.models.architecture import Architecture
from horse_pipeline.models.catalogue import LIVE, architecture_named
from horse_pipeline.models.training_set import LEAST_RACES, TrainingSet, races_to_learn_from
from horse_pipeline.models.walk_forward import Period, periods_to_test
from horse_pipeline.ratings.systems import system_named
from horse_pipeline.warehouse.schema import RACE_KEY

NO_RATING = "none"


@dataclass(frozen=True)
class Plan:
    architectures: tuple[Architecture, ...] = LIVE
    test_from: date | None = None
    test_to: date | None = None
    seed: int = 0

    @classmethod
    def of(
        cls,
        models: Sequence[str] = (),
        ratings: Sequence[str] = (),
        test_from: date | None = None,
        test_to: date | None = None,
        seed: int = 0,
    ) -> Self:
        """With no `models`, `form` and `blend`. With no `ratings`, each model reads its own."""
        architectures = [architecture_named(name) for name in dict.fromkeys(models)] or list(LIVE)
        if ratings:
            systems = tuple(name for name in dict.fromkeys(ratings) if name != NO_RATING and system_named(name))
            architectures = [replace(architecture, ratings=systems) for architecture in architectures]
        return cls(tuple(architectures), test_from, test_to, seed)

    def tests(self, features: pl.DataFrame) -> Iterator[tuple[Period, TrainingSet]]:
        """Each test season for each model, with the races before it."""
        for period in periods_to_test(features, self.test_from, self.test_to):
            for architecture in self._trainable(features, period.first):
                yield period, TrainingSet.before(features, period.first, architecture)

    def live(self, features: pl.DataFrame) -> list[Architecture]:
        """Those of its models that race day uses."""
        return [each for each in self._trainable(features, date.max) if each in LIVE]

    def _trainable(self, features: pl.DataFrame, day: date) -> list[Architecture]:
        """A history without odds leaves out the models that read them, unless no other was asked for."""
        blind = [each for each in self.architectures if not each.sees_odds]
        priced = races_to_learn_from(features.select(*RACE_KEY, "has_run", "place", "win_odds"), day, needs_odds=True)
        return blind if blind and priced.n_unique(RACE_KEY) < LEAST_RACES else list(self.architectures)
