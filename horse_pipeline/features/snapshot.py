"""The state of every rating and feature before one race day, from which its card is priced without the history."""

import io
import zipfile
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import date
from functools import partial
from pathlib import Path
from typing import Self

import polars as pl

from horse_pipeline.cache import cached_file
from horse_pipeline.features.groups import feature_tables
from horse_pipeline.features.imputation import first_runs, impute
from horse_pipeline.features.table import build_features
from horse_pipeline.home import Home
from horse_pipeline.ratings.systems import SYSTEMS, as_table, prepare, rate, system_named
from horse_pipeline.versions import code_version, fingerprint
from horse_pipeline.warehouse.history import History
from horse_pipeline.warehouse.past import Tape
from horse_pipeline.warehouse.schema import HAS_RUN

CARD_TABLES = ("races", "runners", "weather")
"""The tables whose rows of the day make up a card."""


@dataclass(frozen=True)
class Snapshot:
    day: date
    rating_names: tuple[str, ...]
    figures: pl.DataFrame
    """Every earlier run: the horse's rating before and after it, and the figure that it ran to, in rating points."""
    first_runs: pl.DataFrame
    fields: pl.DataFrame
    """The earlier runners, if a rating system has to replay them."""
    tape: list[pl.DataFrame]

    @classmethod
    def of(cls, history: History, day: date, rating_names: Iterable[str]) -> Self:
        names, past, tape = tuple(sorted({"ability", *rating_names})), _before(history, day), Tape()
        fields, ability = past.fields(), SYSTEMS["ability"].module
        before, after = ability.rate_with_figures(prepare("ability", past, tape), ability.Parameters())
        figures = as_table(fields, {"rating_points": before["rating_points"], **after})
        build_features(past, {}, tape=tape)
        replayed = fields if len(names) > 1 else fields.clear()
        return cls(
            day, names, figures.filter(fields.select(HAS_RUN).to_series()), first_runs(past), replayed, tape.frames
        )

    @property
    def horses(self) -> pl.DataFrame:
        """Each horse's rating after its last run."""
        last = self.figures.unique("horse_id", keep="last", maintain_order=True)
        return last.select("horse_id", last_run="date", rating_points="rating_points_after")

    def features(self, card: History) -> pl.DataFrame:
        """What `features_of` gives for the day's races in `card`, which may be one race or a whole history.

        The ability filter goes on from its stored beliefs. Any other rating system replays the earlier races.
        """
        card = card.replace(**{name: card.tables[name].filter(date=self.day) for name in CARD_TABLES})
        card = card.replace(horses=card.horses.filter(pl.col("horse_id").is_in(card.runners["horse_id"].implode())))
        fields, tape, ability = card.fields(), Tape(self.tape), SYSTEMS["ability"].module
        ratings = {
            name: as_table(fields, ability.rate(prepare(name, card, tape), ability.Parameters()))
            if name == "ability"
            else rate(name, pl.concat([self.fields, fields])).filter(date=self.day)
            for name in self.rating_names
        }
        return build_features(card, ratings, impute(card, self.first_runs), tape)

    def save(self, path: Path) -> None:
        about = pl.DataFrame({"day": self.day, "rating_name": self.rating_names})
        with zipfile.ZipFile(path, "w") as archive:
            for number, frame in enumerate([about, self.figures, self.first_runs, self.fields, *self.tape]):
                archive.writestr(f"{number}.arrow", frame.write_ipc(None).getvalue())

    @classmethod
    def load(cls, path: Path) -> Self:
        with zipfile.ZipFile(path) as archive:
            about, figures, firsts, fields, *tape = (
                pl.read_ipc(io.BytesIO(archive.read(name))) for name in archive.namelist()
            )
        return cls(about["day"][0], tuple(about["rating_name"]), figures, firsts, fields, tape)


def cached_snapshot(
    home: Home, history: History, day: date, rating_names: Iterable[str], name: str = "snapshot"
) -> Snapshot:
    """The snapshot, from the home's cache unless the past or the code has changed. A change of the card is neither."""
    names, past = sorted({"ability", *rating_names}), _before(history, day)
    code = code_version(Snapshot, *(f"horse_pipeline.ratings.{system_named(each).module_name}" for each in names))
    tables = (past.tables[table] for table in feature_tables() if table != "weather")
    # The tape's keys are Polars' hashes, which may differ between its versions.
    version = fingerprint(code, pl.__version__, str(day), names, *tables)
    return Snapshot.load(cached_file(home, f"{name}.zip", version, partial(_write, history, day, names)))


def _write(history: History, day: date, rating_names: list[str], path: Path) -> None:
    Snapshot.of(history, day, rating_names).save(path)


def _before(history: History, day: date) -> History:
    """What was known before the day, without its card."""
    known = history.as_of(day)
    earlier = {name: known.tables[name].filter(pl.col("date") < day) for name in CARD_TABLES}
    has_run = pl.col("horse_id").is_in(earlier["runners"]["horse_id"].implode())
    return known.replace(**earlier, horses=history.horses.filter(has_run))
