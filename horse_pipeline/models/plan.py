"""What a run trains and tests."""

import filecmp
import re
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from datetime import date
from pathlib import Path
from typing import Any, Self

from horse_pipeline.errors import UserError
from horse_pipeline.home import Home
from horse_pipeline.models.architecture import Architecture
from horse_pipeline.models.catalogue import LIVE, architecture_named
from horse_pipeline.models.settings import configured
from horse_pipeline.ratings.systems import system_named
from horse_pipeline.versions import fingerprint

NO_RATING = "none"
DEFAULT = "default"
LARGEST_SEED = 10**9
LONGEST_NAME = 80


@dataclass(frozen=True)
class Experiment:
    """The options of `run`, as they were given."""

    models: tuple[str, ...] = ()
    """Empty for `form` and `blend`."""
    ratings: tuple[str, ...] = ()
    """Empty for each model's own."""
    test_from: date | None = None
    test_to: date | None = None
    seed: int = 0
    settings: tuple[str, ...] = ()
    tuned: tuple[str, ...] = ()

    @classmethod
    def of(
        cls,
        models: Sequence[str] = (),
        ratings: Sequence[str] = (),
        test_from: date | None = None,
        test_to: date | None = None,
        seed: int = 0,
        settings: Sequence[str] = (),
        tuned: Sequence[str] = (),
    ) -> Self:
        """Refuses a name that it does not know."""
        if not 0 <= seed <= LARGEST_SEED:
            raise UserError(f"Give --seed a number from 0 to {LARGEST_SEED:,}.")
        models, ratings, settings, tuned = (tuple(dict.fromkeys(each)) for each in (models, ratings, settings, tuned))
        experiment = cls(models, ratings, test_from, test_to, seed, settings, tuned)
        experiment._named_architectures()
        return experiment

    def to_json(self) -> dict[str, Any]:
        return {name: str(value) if isinstance(value, date) else value for name, value in asdict(self).items()}

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> Self:
        days: dict[str, Any] = {
            name: stored[name] and date.fromisoformat(stored[name]) for name in ("test_from", "test_to")
        }
        return cls.of(**stored | days)

    def architectures(self, home: Home) -> tuple[Architecture, ...]:
        return configured(home, self._named_architectures(), self.settings, self.tuned)

    @property
    def is_default(self) -> bool:
        """Whether it tests race day's own models up to the latest result. No other run is evidence for race day."""
        chosen = self._named_architectures()
        is_live = len(chosen) == len(LIVE) and all(each in LIVE for each in chosen)
        return is_live and not (self.seed or self.test_to or self.settings or self.tuned)

    @property
    def variant(self) -> str:
        """Its choices other than the models, in words."""
        choices = [
            *self.ratings,
            *self.settings,
            *(f"tuned {name}" for name in self.tuned),
            *([f"seed {self.seed}"] if self.seed else []),
            *([f"from {self.test_from}"] if self.test_from else []),
            *([f"to {self.test_to}"] if self.test_to else []),
        ]
        return ", ".join(choices) or DEFAULT

    @property
    def name(self) -> str:
        """Such as `form-glicko-seed-1`."""
        if self.is_default:
            return DEFAULT
        words = " ".join([*(each.name for each in self._named_architectures()), self.variant.removesuffix(DEFAULT)])
        name = re.sub(r"[^a-z0-9_.]+", "-", words.lower()).strip("-.")
        return (
            name
            if len(name) <= LONGEST_NAME and not self.settings
            else f"{name[:LONGEST_NAME]}-{fingerprint(self)[:6]}"
        )

    def folder(self, home: Home) -> Path:
        """Where its reports and predictions are kept."""
        return home.reports / "experiments" / self.name

    def has_main_page(self, home: Home, page: str) -> bool:
        """Whether its page is also the one in the reports' folder itself, which race day links to.

        That is the default experiment's, in a home where there has been one.
        """
        main = home.reports / page
        if self.is_default or not main.exists():
            return True
        copies = (path for path in self.folder(home).parent.glob(f"*/{page}") if path.parent.name != DEFAULT)
        is_an_experiments = any(filecmp.cmp(main, path, shallow=False) for path in copies)
        return is_an_experiments and not (Experiment().folder(home) / page).exists()

    def _named_architectures(self) -> tuple[Architecture, ...]:
        architectures = tuple(map(architecture_named, self.models)) or LIVE
        if not self.ratings:
            return architectures
        systems = tuple(name for name in self.ratings if name != NO_RATING and system_named(name))
        return tuple(replace(architecture, ratings=systems) for architecture in architectures)
