"""A trained model, whole: encoder, networks and calibration. It is stored as JSON and plain weights, with no pickle."""

import json
from dataclasses import asdict, dataclass
from datetime import date
from pathlib import Path
from typing import Self

import numpy as np
import polars as pl
import torch

from horse_pipeline.betting.ordering import with_positions
from horse_pipeline.errors import UserError
from horse_pipeline.features.encoding import Encoder
from horse_pipeline.features.odds import CHANCE
from horse_pipeline.features.tensors import RaceArrays
from horse_pipeline.models import odds_forecast
from horse_pipeline.models.architecture import Architecture
from horse_pipeline.models.batch import Inputs, inputs_of
from horse_pipeline.models.losses import log_chances
from horse_pipeline.models.networks.base import Network, build_network
from horse_pipeline.models.odds_forecast import OddsForecast
from horse_pipeline.warehouse.schema import RUNNER_KEY

FORMAT_VERSION = 1
RACES_AT_ONCE = 256


@dataclass
class Predictor:
    architecture: Architecture
    encoder: Encoder
    networks: list[Network]
    trained_through: date
    sharpness: float = 1.0
    """Multiplies the first head to give log probabilities."""
    exponents: tuple[float, ...] = (1.0,)
    odds_forecast: OddsForecast | None = None
    version: str = ""
    """The MLflow run that made it."""

    @property
    def name(self) -> str:
        return self.architecture.name

    @property
    def ratings(self) -> tuple[str, ...]:
        return self.architecture.ratings

    def outputs(self, races: RaceArrays) -> torch.Tensor:
        """(members, R, N, H)"""
        chunks = [Inputs(*chunk) for chunk in zip(*(t.split(RACES_AT_ONCE) for t in inputs_of(races)), strict=True)]
        with torch.no_grad():
            return torch.stack([torch.cat([network(chunk) for chunk in chunks]) for network in self.networks])

    def log_chances(self, outputs: torch.Tensor, races: RaceArrays) -> np.ndarray:
        """(R, N) log win probabilities, from `outputs`."""
        scores = outputs[..., 0].mean(0).double() * self.sharpness
        return log_chances(scores, torch.from_numpy(races.mask)).numpy()

    def usable(self, features: pl.DataFrame) -> pl.DataFrame:
        """The races that this model can price, in key order. One that reads odds needs every runner's."""
        if missing := [name for name in self.encoder.columns if name not in features and not name.startswith("odds.")]:
            raise UserError(f"The model {self.name} reads {missing[0]}, which is not built. Retrain it with `run`.")
        features = features.sort(RUNNER_KEY)
        return features.filter(CHANCE.is_not_null()) if self.architecture.sees_odds else features

    def score(self, features: pl.DataFrame) -> pl.DataFrame:
        """The usable rows with `win_probability`, `votes` and each `head_i`."""
        features = self.usable(features)
        races = RaceArrays.of(features, self.encoder)
        outputs = self.outputs(races)
        scores = np.where(races.mask, outputs[..., 0].numpy(), -np.inf)
        votes = (scores.argmax(2)[..., None] == np.arange(scores.shape[2])).mean(0)
        heads = outputs.mean(0).numpy()[races.mask]
        return features.with_columns(
            *(pl.Series(f"head_{i}", head) for i, head in enumerate(heads.T)),
            win_probability=np.exp(self.log_chances(outputs, races))[races.mask],
            votes=votes[races.mask],
        )

    def predict(self, features: pl.DataFrame) -> pl.DataFrame:
        """One row per runner of each usable race. `features` must hold whole fields."""
        runners = with_positions(self.score(features), list(self.exponents))
        odds = self.odds_forecast.predict(runners) if self.odds_forecast else None
        return runners.select(
            *RUNNER_KEY,
            pl.lit(self.name).alias("model"),
            "win_probability",
            "place_probability",
            "position_probabilities",
            pl.lit(list(self.exponents), pl.List(pl.Float64)).alias("order_exponents"),
            *(pl.lit(None, pl.Float64).alias(name) if odds is None else odds[name] for name in odds_forecast.COLUMNS),
            "votes",
            trained_through=pl.lit(self.trained_through),
            model_version=pl.lit(self.version),
        )

    def save(self, folder: Path) -> None:
        description = {
            "format_version": FORMAT_VERSION,
            "architecture": asdict(self.architecture),
            "encoder": asdict(self.encoder),
            "trained_through": self.trained_through.isoformat(),
            "sharpness": self.sharpness,
            "exponents": self.exponents,
            "odds_forecast": self.odds_forecast and asdict(self.odds_forecast),
            "version": self.version,
        }
        (folder / "model.json").write_text(json.dumps(description), encoding="utf-8")
        torch.save([network.state_dict() for network in self.networks], folder / "weights.pt")

    @classmethod
    def load(cls, folder: Path) -> Self:
        saved = json.loads((folder / "model.json").read_text(encoding="utf-8"))
        if saved["format_version"] > FORMAT_VERSION:
            raise UserError(f"The model in {folder} was made by a newer horse-pipeline. Upgrade to use it.")
        settings = saved["architecture"]
        architecture = Architecture(**settings | {k: tuple(v) for k, v in settings.items() if isinstance(v, list)})
        encoder = Encoder(**saved["encoder"])
        networks = []
        for weights in torch.load(folder / "weights.pt", weights_only=True):
            networks.append(build_network(architecture, encoder).eval())
            networks[-1].load_state_dict(weights)
        return cls(
            architecture,
            encoder,
            networks,
            date.fromisoformat(saved["trained_through"]),
            saved["sharpness"],
            tuple(saved["exponents"]),
            saved["odds_forecast"] and OddsForecast(**saved["odds_forecast"]),
            saved["version"],
        )


def _load_pyfunc(path: str) -> "_PandasPredictor":
    """MLflow's entry point, behind `mlflow.pyfunc.load_model`."""
    return _PandasPredictor(Predictor.load(Path(path)))


@dataclass
class _PandasPredictor:
    predictor: Predictor

    def predict(self, model_input: object) -> object:
        features = pl.DataFrame(model_input).with_columns(pl.col("date").cast(pl.Date))  # type: ignore[arg-type]
        return self.predictor.predict(features).to_pandas()

    def get_raw_model(self) -> Predictor:
        return self.predictor
