"""What was known of each runner before its race."""

from collections import Counter

import dagster as dg
import polars as pl

from horse_pipeline.assets.history import HISTORY
from horse_pipeline.assets.keeping import PUBLISHED, kept, with_metadata
from horse_pipeline.assets.ratings import RATING_TABLES
from horse_pipeline.assets.resources import HomeResource
from horse_pipeline.features.encoding import group_of
from horse_pipeline.warehouse.store import data_version, read_history

FEATURE_CODE = ("features/**/*.py", "racing.py", "seasons.py", "warehouse/schema.py", "betting/scores.py")


@dg.asset(deps=HISTORY, group_name="features", metadata=PUBLISHED)
def imputed_runners(home: HomeResource) -> dg.Output[pl.DataFrame]:
    """Each runner's horse record, with its age on race day, and with gaps filled from similar earlier horses."""
    from horse_pipeline.features.imputation import impute

    at = home.get()
    return kept(at, "imputed_runners", lambda: impute(read_history(at)), data_version(at), code=FEATURE_CODE)


@dg.asset(
    deps=HISTORY,
    ins={system: dg.AssetIn(table) for system, table in RATING_TABLES.items()},
    group_name="features",
    kinds={"polars"},
)
def features(home: HomeResource, imputed_runners: pl.DataFrame, **ratings: pl.DataFrame) -> dg.Output[pl.DataFrame]:
    """One row per runner: everything known before its race day, as `group.name` columns, beside its result."""
    from horse_pipeline.features.table import build_features

    at, ordered = home.get(), {system: ratings[system] for system in RATING_TABLES}
    sources = (data_version(at), imputed_runners, *ordered.values())
    output = kept(
        at, "features", lambda: build_features(read_history(at), ordered, imputed_runners), *sources, code=FEATURE_CODE
    )
    return with_metadata(output, features_by_group=dict(Counter(filter(None, map(group_of, output.value.columns)))))
