"""Tensors, the models trained on them, and their predictions."""

import dagster as dg
import polars as pl

from horse_pipeline.assets.keeping import PUBLISHED, described, kept
from horse_pipeline.assets.resources import Experiment, HomeResource
from horse_pipeline.progress import say


@dg.asset(group_name="models", kinds={"numpy"})
def training_tensors(home: HomeResource, experiment: Experiment, features: pl.DataFrame) -> dg.Output[pl.DataFrame]:
    """For each model and test season, the earlier races as (races, runners, features) z-scores and category codes."""
    from horse_pipeline.models.steps import store_tensors

    sets = store_tensors(home.get(), features, experiment.plan())
    return dg.Output(sets, metadata=described(sets))


@dg.asset(deps=[training_tensors], group_name="models", kinds={"pytorch", "mlflow"})
def trained_models(home: HomeResource, experiment: Experiment, features: pl.DataFrame) -> dg.Output[pl.DataFrame]:
    """One MLflow run for each model and test season. A model that is already there is not trained again."""
    from horse_pipeline.models.steps import train_models

    models = train_models(home.get(), features, experiment.plan())
    links = {f"{row['model']} for {row['test_from']}": dg.MetadataValue.url(row["url"]) for row in models.to_dicts()}
    return dg.Output(models, metadata=described(models.drop("url")) | links)


@dg.asset(group_name="models", kinds={"duckdb"}, metadata=PUBLISHED)
def predictions(home: HomeResource, features: pl.DataFrame, trained_models: pl.DataFrame) -> dg.Output[pl.DataFrame]:
    """Each model's out-of-sample forecast for each starter of the test period."""
    from horse_pipeline.models.steps import predict_tests

    at = home.get()
    return kept(at, "predictions", lambda: predict_tests(at, features, trained_models), features, trained_models)


@dg.asset(group_name="models")
def feature_importance(
    home: HomeResource, features: pl.DataFrame, trained_models: pl.DataFrame
) -> dg.Output[pl.DataFrame]:
    """The R² that the first model loses when a feature group, or a pair of them, is made level across each field."""
    from horse_pipeline.models.steps import weigh_groups

    at = home.get()
    return kept(at, "feature_importance", lambda: weigh_groups(at, features, trained_models), features, trained_models)


@dg.asset(deps=[trained_models], group_name="models", kinds={"pytorch", "mlflow"})
def live_models(home: HomeResource, experiment: Experiment, features: pl.DataFrame) -> dg.MaterializeResult:
    """`form` and `blend` trained on every result. Each becomes MLflow's `champion` if it passes on recent races."""
    from horse_pipeline.models.live import renew

    metadata: dict[str, object] = {}
    for architecture in experiment.plan().live(features):
        name, outcome = architecture.name, renew(home.get(), features, architecture)
        verdict = f"Not promoted, because {outcome.objection}." if outcome.objection else "It is the champion."
        if outcome.objection:
            say(f"The retrained `{name}`: {verdict} Race day keeps the earlier model.")
        metadata |= {name: verdict, f"{name} run": dg.MetadataValue.url(outcome.model.url)}
    return dg.MaterializeResult(metadata=metadata)
