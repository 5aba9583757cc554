"""A trained model, whole: encoder, ensemble and calibration. It is stored as JSON and plain arrays, with no pickle."""

import json
from dataclasses import asdict, dataclass, field, replace
from datetime import date
from pathlib import Path
from typing import Any, Self
from zipfile import BadZipFile

import numpy as np
import polars as pl

from horse_pipeline.betting.ordering import quadratic, terms_column, with_positions
from horse_pipeline.errors import UserError
from horse_pipeline.features.encoding import Encoder, group_of
from horse_pipeline.features.odds import CHANCE, ODDS
from horse_pipeline.features.tensors import RaceArrays
from horse_pipeline.models import odds_forecast
from horse_pipeline.models.architecture import Architecture, Scorer
from horse_pipeline.models.odds_forecast import OddsForecast
from horse_pipeline.models.order import OrderModel, market_of
from horse_pipeline.models.staleness import feature_version
from horse_pipeline.warehouse.schema import RUNNER_KEY

FORMAT_VERSION = 2
RACES_AT_ONCE = 256
EMPTY_SLOT = -1e4


class ModelUnavailable(UserError):
    """A stored model is missing, damaged or stale, and has to be trained again."""


def log_softmax(scores: np.ndarray, mask: np.ndarray) -> np.ndarray:
    """(R, N) log probabilities within each race."""
    scores = np.where(mask, scores, -np.inf)
    scores = scores - scores.max(1, keepdims=True)
    return np.where(mask, scores - np.log(np.exp(scores).sum(1, keepdims=True)), EMPTY_SLOT)


@dataclass
class Predictor:
    architecture: Architecture
    encoder: Encoder
    scorer: Scorer
    trained_through: date
    sharpness: float = 1.0
    """Multiplies the first head to give log probabilities."""
    exponents: tuple[float, ...] = (1.0,)
    odds_forecast: OddsForecast | None = None
    held_out: dict[str, float] = field(default_factory=dict)
    """How it did on its latest races, before it learnt from them: see `metrics.measure_with_references`."""
    version: str = ""
    """The MLflow run that made it."""
    order: OrderModel | None = None
    """Without one, the minor places follow `exponents`."""

    @property
    def name(self) -> str:
        return self.architecture.name

    @property
    def ratings(self) -> tuple[str, ...]:
        return self.architecture.ratings

    @property
    def networks(self) -> list[Any]:
        """The torch modules of a model whose network is a `Network`."""
        return self.scorer.members  # type: ignore[attr-defined]

    def outputs(self, races: RaceArrays) -> np.ndarray:
        """(members, R, N, H)"""
        chunks = (races[start : start + RACES_AT_ONCE] for start in range(0, len(races), RACES_AT_ONCE))
        widened = (replace(chunk, numbers=chunk.numbers.astype(np.float32, copy=False)) for chunk in chunks)
        return np.concatenate([self.scorer.outputs(chunk) for chunk in widened], axis=1)

    def heads(self, races: RaceArrays) -> np.ndarray:
        """(R, N, H) the ensemble's mean, with the first head as a log win probability up to a constant."""
        heads = self.outputs(races).mean(0, np.float64)
        heads[..., 0] *= self.sharpness
        return heads

    def log_chances(self, outputs: np.ndarray, races: RaceArrays) -> np.ndarray:
        """(R, N) log win probabilities, from `outputs`."""
        return log_softmax(outputs[..., 0].mean(0, np.float64) * self.sharpness, races.mask)

    def usable(self, features: pl.DataFrame) -> pl.DataFrame:
        """The races that this model can price, in key order. One that reads odds needs every runner's."""
        built = set(features.columns)
        if missing := [name for name in self.encoder.columns if name not in built and group_of(name) != ODDS]:
            raise UserError(f"The model {self.name} reads {missing[0]}, which is not built. Retrain it with `run`.")
        features = features.sort(RUNNER_KEY)
        return features.filter(CHANCE.is_not_null()) if self.architecture.sees_odds else features

    def score(self, features: pl.DataFrame) -> pl.DataFrame:
        """The usable rows with `win_probability`, `votes` and each `head_i`."""
        features = self.usable(features)
        return self.with_scores(features, RaceArrays.of(features, self.encoder))

    def with_scores(self, runners: pl.DataFrame, races: RaceArrays) -> pl.DataFrame:
        """`score`, for rows that are already encoded as `races`."""
        outputs = self.outputs(races)
        scores = np.where(races.mask, outputs[..., 0], -np.inf)
        votes = (scores.argmax(2)[..., None] == np.arange(scores.shape[2])).mean(0)
        heads = outputs.mean(0)[races.mask]
        return runners.hstack(
            [
                *(pl.Series(f"head_{i}", head) for i, head in enumerate(heads.T)),
                pl.Series("win_probability", np.exp(self.log_chances(outputs, races))[races.mask]),
                pl.Series("votes", votes[races.mask]),
            ]
        )

    def with_order(self, runners: pl.DataFrame, races: RaceArrays) -> pl.DataFrame:
        """The rows of `with_scores`, with `order_terms` and the chance of each place."""
        if self.order is None:
            return with_positions(runners, self.exponents).with_columns(order_terms=pl.lit(None, pl.List(pl.Float32)))
        terms = self.order.terms(self.heads, races, self.encoder, self.exponents)[races.mask]
        order = quadratic(terms, market_of(races)[races.mask, None])
        return with_positions(runners, self.exponents, order).with_columns(terms_column(terms))

    def predict(self, features: pl.DataFrame) -> pl.DataFrame:
        """One row per runner of each usable race. `features` must hold whole fields."""
        features = self.usable(features)
        races = RaceArrays.of(features, self.encoder)
        runners = self.with_order(self.with_scores(features, races), races)
        odds = self.odds_forecast.predict(runners) if self.odds_forecast else None
        return runners.select(
            *RUNNER_KEY,
            pl.lit(self.name).alias("model"),
            "win_probability",
            "place_probability",
            "position_probabilities",
            pl.lit(list(self.exponents), pl.List(pl.Float64)).alias("order_exponents"),
            "order_terms",
            *(pl.lit(None, pl.Float64).alias(name) if odds is None else odds[name] for name in odds_forecast.COLUMNS),
            "votes",
            trained_through=pl.lit(self.trained_through),
            model_version=pl.lit(self.version),
        )

    def save(self, folder: Path) -> None:
        description = {
            "format_version": FORMAT_VERSION,
            "feature_version": feature_version(self.architecture),
            "architecture": asdict(self.architecture),
            "encoder": asdict(self.encoder),
            "trained_through": self.trained_through.isoformat(),
            "sharpness": self.sharpness,
            "exponents": self.exponents,
            "odds_forecast": self.odds_forecast and asdict(self.odds_forecast),
            "held_out": self.held_out,
            "version": self.version,
            "order": self.order and asdict(self.order),
        }
        (folder / "model.json").write_text(json.dumps(description), encoding="utf-8")
        np.savez(folder / "weights.npz", allow_pickle=False, **self.scorer.weights)

    @classmethod
    def load(cls, folder: Path) -> Self:
        """Raises `ModelUnavailable`, and never gives a model whose features have changed since it was trained."""
        try:
            return cls._read(folder)
        except (OSError, EOFError, BadZipFile, ValueError, LookupError, TypeError) as error:
            raise ModelUnavailable("The model's files are missing or damaged. `run` trains it again.") from error

    @classmethod
    def _read(cls, folder: Path) -> Self:
        saved = json.loads((folder / "model.json").read_text(encoding="utf-8"))
        if saved["format_version"] > FORMAT_VERSION:
            raise UserError(f"The model in {folder} was made by a newer horse-pipeline. Upgrade to use it.")
        architecture, encoder = Architecture.from_json(saved["architecture"]), Encoder(**saved["encoder"])
        if saved["format_version"] < FORMAT_VERSION or saved["feature_version"] != feature_version(architecture):
            raise ModelUnavailable("The model was trained on features that have since changed. `run` trains it again.")
        with (folder / "weights.npz").open("rb") as file:
            weights = dict(np.load(file))
        return cls(
            architecture,
            encoder,
            architecture.network_class().restore(architecture, encoder, weights),
            date.fromisoformat(saved["trained_through"]),
            saved["sharpness"],
            tuple(saved["exponents"]),
            saved["odds_forecast"] and OddsForecast(**saved["odds_forecast"]),
            saved["held_out"],
            saved["version"],
            saved["order"] and OrderModel(**saved["order"]),
        )


def _load_pyfunc(path: str) -> None:
    """Models of format 1 name this function as their MLflow loader. Loading one says that it must be retrained."""
    Predictor.load(Path(path))
