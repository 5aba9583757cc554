"""The models that race day uses: each name's `champion` in the MLflow registry, and how one earns that alias."""

from dataclasses import dataclass
from datetime import date

import polars as pl
from mlflow.exceptions import MlflowException

from horse_pipeline.errors import UserError
from horse_pipeline.home import Home
from horse_pipeline.models import mlflow_store
from horse_pipeline.models.architecture import Architecture
from horse_pipeline.models.metrics import measure
from horse_pipeline.models.predictor import Predictor
from horse_pipeline.models.tracking import TrainedModel, load_model, trained
from horse_pipeline.models.training_set import TrainingSet

CHAMPION = "champion"
LEAST_R2 = 0.02
MOST_R2_BELOW_MARKET = 0.003
MOST_R2_LOST = 0.02
"""How far a challenger may fall below the champion, both measured against the market on their held-out races."""


@dataclass(frozen=True)
class Challenge:
    model: TrainedModel
    objection: str | None
    """Why it must not replace the champion."""


def has_champion(home: Home, name: str) -> bool:
    return _champion_run(home, name) is not None


def live_model(home: Home, name: str) -> Predictor:
    if not has_champion(home, name):
        raise UserError(f"There is no trained `{name}` model in {home.root} yet. Run `horse-pipeline run` first.")
    return load_model(f"models:/{name}@{CHAMPION}")


def renew(home: Home, features: pl.DataFrame, architecture: Architecture) -> Challenge:
    """Retrain on every race that has a result, and promote the model unless there is an objection."""
    outcome = challenge(home, features, architecture)
    if outcome.objection is None:
        promote(home, outcome.model)
    return outcome


def challenge(home: Home, features: pl.DataFrame, architecture: Architecture, seed: int = 0) -> Challenge:
    """Train on every race that has a result, and check the outcome on the most recent ones."""
    data = TrainingSet.before(features, date.max, architecture)
    model = trained(home, data, seed)
    champion = _champion_run(home, architecture.name)
    metrics = None if champion is None else mlflow_store.connect(home).get_run(champion).data.metrics
    recent = measure(model.predictor.score(data.validation_rows))
    return Challenge(model, objection(model.run.data.metrics, recent, metrics, architecture.sees_odds))


def objection(
    own: dict[str, float], recent: dict[str, float], champion: dict[str, float] | None, sees_odds: bool
) -> str | None:
    """`own` and `champion` are runs' metrics; `recent` measures the finished challenger on the latest races."""
    if champion is None:
        return None
    if not (own["held_out_r2"] > LEAST_R2 and recent["r2"] > LEAST_R2):
        return "it does hardly better than a uniform guess on recent races"
    # Some months are easier than others, so each is measured against the market on its own races where it can be.
    has_markets = "held_out_market_r2" in own and "held_out_market_r2" in champion
    new, old = (run["held_out_r2"] - (run["held_out_market_r2"] if has_markets else 0) for run in (own, champion))
    # Few races give a noisy figure, and would turn a sound model away.
    noise = max(1, (800 / min(own["held_out_races"], champion["held_out_races"])) ** 0.5)
    if sees_odds and new < -MOST_R2_BELOW_MARKET * noise:
        return f"its R² on recent held-out races is {-new:.3f} below that of the odds that it reads"
    if new < old - MOST_R2_LOST * noise:
        return f"its R² on recent held-out races is {old - new:.3f} below the champion's"
    return None


def promote(home: Home, model: TrainedModel) -> None:
    """Register the model, and make it the champion of its name."""
    client, name, run_id = mlflow_store.connect(home), model.predictor.name, model.run.info.run_id
    if _champion_run(home, name) == run_id:
        return
    if not client.search_registered_models(f"name = '{name}'"):
        client.create_registered_model(name)
    version = client.create_model_version(name, model.model_uri, run_id, model_id=model.model_uri.split("/")[-1])
    client.set_registered_model_alias(name, CHAMPION, version.version)


def _champion_run(home: Home, name: str) -> str | None:
    try:
        return mlflow_store.connect(home).get_model_version_by_alias(name, CHAMPION).run_id
    except MlflowException as error:
        if error.error_code in ("RESOURCE_DOES_NOT_EXIST", "INVALID_PARAMETER_VALUE"):
            return None
        raise
