"""A plan's steps, from training tensors to out-of-sample predictions. Each gives a frame."""

from collections.abc import Iterator

import polars as pl

from horse_pipeline.home import Home
from horse_pipeline.models import explanation, mlflow_store, tensor_store, tracking
from horse_pipeline.models.plan import Plan
from horse_pipeline.models.predictor import Predictor
from horse_pipeline.models.walk_forward import Period, out_of_sample
from horse_pipeline.warehouse.schema import RUNNER_KEY
from horse_pipeline.warehouse.tables.predictions import PREDICTIONS


def store_tensors(home: Home, features: pl.DataFrame, plan: Plan) -> pl.DataFrame:
    """Encode the training races of each model that has not been trained yet."""
    tensor_store.clear(home)
    rows = []
    for period, data in plan.tests(features):
        is_trained = tracking.finished_run(home, data, plan.seed) is not None
        rows.append(
            {
                "model": data.architecture.name,
                "test_from": period.first,
                "races": data.race_count,
                "validation_from": data.validation_from,
                "data_version": data.version,
                "tensor": "not needed" if is_trained else str(tensor_store.put(home, data).numbers.shape),
            }
        )
    return pl.DataFrame(rows)


def train_models(home: Home, features: pl.DataFrame, plan: Plan) -> pl.DataFrame:
    """One row for each model and test season."""
    rows = []
    for period, data in plan.tests(features):
        model = tracking.trained(home, data, plan.seed)
        rows.append(
            {
                "model": data.architecture.name,
                "test_from": period.first,
                "test_to": period.last,
                "held_out_r2": model.run.data.metrics["held_out_r2"],
                "model_uri": model.model_uri,
                "url": model.url,
            }
        )
    return pl.DataFrame(rows)


def predict_tests(home: Home, features: pl.DataFrame, models: pl.DataFrame) -> pl.DataFrame:
    """The `predictions` table. Each model's test figures are added to its MLflow run."""
    parts = []
    for predictor, runners in _tests(home, features, models):
        parts.append(out_of_sample(predictor, runners))
        results = runners.select(*RUNNER_KEY, "horse_no", "place", "win_odds")
        tracking.log_test_metrics(home, predictor, parts[-1].join(results, on=RUNNER_KEY))
    return PREDICTIONS.conform(pl.concat(parts))


def weigh_groups(home: Home, features: pl.DataFrame, models: pl.DataFrame) -> pl.DataFrame:
    """What each feature group is worth to the first model, on its test races."""
    return explanation.importance(list(_tests(home, features, models.filter(pl.col("model") == pl.first("model")))))


def _tests(home: Home, features: pl.DataFrame, models: pl.DataFrame) -> Iterator[tuple[Predictor, pl.DataFrame]]:
    mlflow_store.connect(home)
    for uri, first, last in models.select("model_uri", "test_from", "test_to").iter_rows():
        yield tracking.load_model(uri), Period(first, last).rows(features)
