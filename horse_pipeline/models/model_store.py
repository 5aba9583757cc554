"""Models as MLflow stores them: logged with a signature, and loaded only if they are whole and not stale."""

import tempfile
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING

from horse_pipeline.features.encoding import group_of
from horse_pipeline.features.odds import ODDS
from horse_pipeline.home import Home
from horse_pipeline.models import mlflow_store
from horse_pipeline.models.predictor import ModelUnavailable, Predictor

if TYPE_CHECKING:
    from mlflow.models import ModelSignature

MISSING = ("RESOURCE_DOES_NOT_EXIST", "INVALID_PARAMETER_VALUE")
"""MLflow's error codes for something that is not there. It gives the second for an unknown alias."""


def log_model(predictor: Predictor) -> str:
    """Store the model with MLflow's active run, and return its URI."""
    import mlflow

    with tempfile.TemporaryDirectory() as scratch, warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".*An input example was not provided")
        folder = Path(scratch) / "model"
        folder.mkdir()
        predictor.save(folder)
        return mlflow.pyfunc.log_model(
            name=predictor.name,
            loader_module="horse_pipeline.models.pyfunc",
            data_path=str(folder),
            signature=_signature(predictor),
            pip_requirements=[f"horse-pipeline=={version('horse-pipeline')}"],
        ).model_uri


def load_model(home: Home, uri: str) -> Predictor:
    """Raises `ModelUnavailable` if the model or its run was deleted, or it is damaged or stale."""
    client = mlflow_store.connect(home)
    with unavailable_if_missing():
        logged = client.get_logged_model(model_id(uri))
        if client.get_run(logged.source_run_id).info.lifecycle_stage != "active":
            raise ModelUnavailable("The model's run was deleted in MLflow. `run` trains it again.")
        return load_location(logged.artifact_location)


def load_location(artifact_uri: str) -> Predictor:
    with mlflow_store.artifacts_at(artifact_uri) as folder:
        return Predictor.load(folder / "data" / "model")


def model_id(uri: str) -> str:
    """`m-123` for `models:/m-123`."""
    return uri.rpartition("/")[2]


@contextmanager
def unavailable_if_missing() -> Iterator[None]:
    from mlflow.exceptions import MlflowException

    try:
        yield
    except MlflowException as error:
        if error.error_code not in MISSING:
            raise
        raise ModelUnavailable("The model is no longer in MLflow. `run` trains it again.") from error


def _signature(predictor: Predictor) -> "ModelSignature":
    from mlflow.models import ModelSignature
    from mlflow.types.schema import AnyType, ColSpec, Schema

    keys = [ColSpec("datetime", "date"), ColSpec("long", "race_no"), ColSpec("string", "horse_id")]
    numbers = dict.fromkeys([*(name for name in predictor.encoder.scales if group_of(name) != ODDS), "career.starts"])
    inputs = [
        *keys,
        ColSpec(AnyType(), "horse_no"),  # pandas makes it a float where one is missing, and MLflow would refuse that
        ColSpec("double", "win_odds", required=predictor.architecture.sees_odds),
        *(ColSpec("double", name) for name in numbers),
        *(ColSpec("string", name) for name in predictor.encoder.vocabularies),
    ]
    outputs = [*keys, *(ColSpec("double", name) for name in ("win_probability", "place_probability"))]
    return ModelSignature(Schema(inputs), Schema(outputs))
