"""The aliases in MLflow's model registry, which say what race day serves."""

from datetime import date
from typing import TYPE_CHECKING

from horse_pipeline.home import Home
from horse_pipeline.models import mlflow_store
from horse_pipeline.models.model_store import load_location, load_model, model_id, unavailable_if_missing
from horse_pipeline.models.predictor import ModelUnavailable, Predictor
from horse_pipeline.models.staleness import feature_version
from horse_pipeline.versions import fingerprint

if TYPE_CHECKING:
    from horse_pipeline.models.tracking import TrainedModel

CHAMPION = "champion"
PROVISIONAL = "provisional"
"""The latest model of a name that has no champion, since none has been sound."""
_ALIASED = """
    select alias.name, alias.alias, model.artifact_location
    from registered_model_aliases alias
    join model_versions version on (version.name, version.version) = (alias.name, alias.version)
    join runs run on run.run_uuid = version.run_id and run.lifecycle_stage = 'active'
    join logged_models model on model.source_run_id = run.run_uuid and model.lifecycle_stage = 'active'
"""


def aliased(home: Home, name: str, alias: str) -> Predictor | None:
    """None if the alias is not set, or its model is deleted, damaged or stale."""
    try:
        if mlflow_store.server_url():
            with unavailable_if_missing():
                return load_model(home, mlflow_store.connect(home).get_model_version_by_alias(name, alias).source)
        location = _local_aliases(home).get((name, alias))
        return load_location(location) if location else None
    except ModelUnavailable:
        return None


def aliases(home: Home) -> tuple[object, ...]:
    """Every alias with what it points to, to be compared with a later call's."""
    if not mlflow_store.server_url():
        return tuple(sorted(_local_aliases(home).items()))
    models = mlflow_store.connect(home).search_registered_models()
    return tuple(
        sorted((model.name, model.creation_timestamp, *each) for model in models for each in model.aliases.items())
    )


def _local_aliases(home: Home) -> dict[tuple[str, str], str]:
    """Read straight from MLflow's tables, so that pricing a card need not import MLflow."""
    if not mlflow_store.database_path(home).exists():
        return {}
    with mlflow_store.opened(home) as database:
        return {(name, alias): location for name, alias, location in database.execute(_ALIASED)}


def set_alias(home: Home, model: "TrainedModel", alias: str) -> None:
    """Register the model under its name, as the only one with either alias."""
    client, name, predictor = mlflow_store.connect(home), model.predictor.name, model.predictor
    if not client.search_registered_models(f"name = '{name}'"):
        client.create_registered_model(name)
    versions = list(client.search_model_versions(f"name = '{name}' and run_id = '{predictor.version}'"))
    tags = {"trained_through": str(predictor.trained_through), "features": _features(predictor)}
    tags |= {f"held_out_{figure}": f"{value:.4g}" for figure, value in predictor.held_out.items()}
    version = next(iter(versions), None) or client.create_model_version(
        name, model.model_uri, predictor.version, tags, model_id=model_id(model.model_uri)
    )
    client.set_model_version_tag(name, version.version, "served_as", alias)
    client.set_registered_model_alias(name, alias, version.version)
    for other in {CHAMPION, PROVISIONAL} & client.get_registered_model(name).aliases.keys() - {alias}:
        client.delete_registered_model_alias(name, other)


def champions_like(home: Home, champion: Predictor, since: date) -> list[dict[str, float]]:
    """The held-out figures of each champion so far that had this one's features and was trained since a day."""
    query = f"name = '{champion.name}' and tags.served_as = '{CHAMPION}' and tags.features = '{_features(champion)}'"
    return [
        {tag.removeprefix("held_out_"): float(value) for tag, value in each.tags.items() if tag.startswith("held_out_")}
        for each in mlflow_store.connect(home).search_model_versions(query)
        if str(since) <= each.tags["trained_through"] <= str(champion.trained_through)
    ]


def _features(predictor: Predictor) -> str:
    return fingerprint(feature_version(predictor.architecture), predictor.encoder.columns)
