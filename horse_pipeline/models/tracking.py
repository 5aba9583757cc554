"""Every training is an MLflow run. One that has finished before, on the same data and code, is loaded instead."""

import tempfile
import time
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from importlib.metadata import version
from pathlib import Path

import mlflow
import polars as pl
from mlflow.entities import Metric, Run

from horse_pipeline.home import Home
from horse_pipeline.models import mlflow_store, tensor_store
from horse_pipeline.models.metrics import measure
from horse_pipeline.models.predictor import Predictor
from horse_pipeline.models.training_set import TrainingSet
from horse_pipeline.versions import code_version, fingerprint

EXPERIMENT = "horse-pipeline"
TRAINING_CODE = (
    *(f"models/{name}.py" for name in ("batch", "fitting", "lightning", "losses", "metrics", "odds_forecast")),
    *("models/predictor.py", "models/networks/*.py", "betting/ordering.py", *tensor_store.ENCODING_CODE),
)


@dataclass(frozen=True)
class TrainedModel:
    predictor: Predictor
    run: Run

    @property
    def model_uri(self) -> str:
        return self.run.data.tags["model_uri"]

    @property
    def url(self) -> str:
        return f"{mlflow_store.ui_url()}/#/experiments/{self.run.info.experiment_id}/runs/{self.run.info.run_id}"


def trained(
    home: Home,
    data: TrainingSet,
    seed: int = 0,
    experiment: str = EXPERIMENT,
    params: Mapping[str, object] | None = None,
) -> TrainedModel:
    """The model that `data` and `seed` give. `params` are logged with a new run, beside the usual ones."""
    client = mlflow_store.connect(home)
    experiment_id = _experiment_id(home, experiment)
    if run := finished_run(home, data, seed, experiment):
        return TrainedModel(load_model(run.data.tags["model_uri"]), run)

    from horse_pipeline.models.fitting import fit  # Lightning is slow to import, and loading a model needs none of it

    for killed in _runs(home, data, seed, experiment, "RUNNING"):
        client.set_terminated(killed.info.run_id, "KILLED")
    name = f"{data.architecture.name} to {data.last_day}"
    with mlflow.start_run(experiment_id=experiment_id, run_name=name, tags={"fingerprint": _key(data, seed)}) as run:
        mlflow.log_params(_params(data, seed) | dict(params or {}))
        result = fit(data, seed, tensor_store.take(home, data))
        result.predictor.version = run.info.run_id
        now = int(time.time() * 1000)
        curves = [
            Metric(metric + (f"_member_{member}" if member else ""), value, now, epoch)
            for member, curve in enumerate(result.curves)
            for epoch, metrics in enumerate(curve, 1)
            for metric, value in metrics.items()
        ]
        client.log_batch(run.info.run_id, curves)
        mlflow.log_metrics(result.metrics)
        mlflow.log_dict({"features": result.predictor.encoder.columns}, "features.json")
        mlflow.set_tag("model_uri", _log_model(result.predictor))
    return TrainedModel(result.predictor, client.get_run(run.info.run_id))


def finished_run(home: Home, data: TrainingSet, seed: int, experiment: str = EXPERIMENT) -> Run | None:
    return next(iter(_runs(home, data, seed, experiment, "FINISHED")), None)


def log_test_metrics(home: Home, predictor: Predictor, runners: pl.DataFrame) -> None:
    """Add to the model's run how it did on `runners`: see `measure`."""
    now = int(time.time() * 1000)
    metrics = [Metric(f"test_{name}", value, now, 0) for name, value in measure(runners).items()]
    mlflow_store.connect(home).log_batch(predictor.version, metrics)


def load_model(uri: str) -> Predictor:
    """Load from the store that was last connected to."""
    with tempfile.TemporaryDirectory() as folder:
        return Predictor.load(Path(mlflow.artifacts.download_artifacts(uri, dst_path=folder)) / "data/model")


def _runs(home: Home, data: TrainingSet, seed: int, experiment: str, status: str) -> list[Run]:
    query = f"tags.fingerprint = '{_key(data, seed)}' and status = '{status}'"
    return mlflow_store.connect(home).search_runs([_experiment_id(home, experiment)], query)


def _key(data: TrainingSet, seed: int) -> str:
    return fingerprint(data.architecture, data.version, seed, code_version(*TRAINING_CODE))


def _experiment_id(home: Home, name: str) -> str:
    with home.lock("mlflow"):
        if found := mlflow.get_experiment_by_name(name):
            if found.lifecycle_stage != "active":
                mlflow.MlflowClient().restore_experiment(found.experiment_id)
            return found.experiment_id
        location = None if mlflow_store.server_url() else f"{mlflow_store.artifact_root(home)}/{name}"
        return mlflow.create_experiment(name, location, {"mlflow.experimentKind": "custom_model_development"})


def _params(data: TrainingSet, seed: int) -> dict[str, object]:
    settings = asdict(data.architecture)
    return {
        "architecture": settings.pop("name"),
        "rating_system": "+".join(settings.pop("ratings")) or "none",
        "features": " ".join(settings.pop("inputs")),
        "data_version": data.version,
        "seed": seed,
        "trained_through": data.last_day,
        "validation_from": data.validation_from,
        "races": data.race_count,
        **settings,
    }


def _log_model(predictor: Predictor) -> str:
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch) / "model"
        folder.mkdir()
        predictor.save(folder)
        return mlflow.pyfunc.log_model(
            name="model",
            loader_module=Predictor.__module__,
            data_path=str(folder),
            pip_requirements=[f"horse-pipeline=={version('horse-pipeline')}"],
        ).model_uri
