"""The feature table: one row per runner, with a column `group.name` for each thing known before its race.

Columns with no group are keys and labels, and no model reads them as input. Text columns are categories.
"""

from collections.abc import Iterable, Mapping

import polars as pl

from horse_pipeline.features.groups import GROUPS
from horse_pipeline.features.imputation import CATEGORIES, impute
from horse_pipeline.features.past import Past
from horse_pipeline.features.runs import measure_runs
from horse_pipeline.features.weather import race_weather
from horse_pipeline.ratings.systems import rate
from horse_pipeline.warehouse.history import History
from horse_pipeline.warehouse.schema import HAS_RUN, RACE_KEY, RUNNER_KEY
from horse_pipeline.warehouse.tables.races import RACES
from horse_pipeline.warehouse.tables.runners import RUNNERS

LABELS = ["has_run", "place", "finish_time_s", "margin", "win_odds"]


def features_of(history: History, rating_names: Iterable[str]) -> pl.DataFrame:
    """`build_features`, with the named rating systems run first."""
    fields = history.fields()
    return build_features(history, {name: rate(name, fields) for name in rating_names})


def build_features(
    history: History, ratings: Mapping[str, pl.DataFrame], imputed: pl.DataFrame | None = None
) -> pl.DataFrame:
    """The features of every row of `history.fields()`. Each rating table becomes a group under its own name."""
    fields = history.fields()
    imputed = impute(history) if imputed is None else imputed
    known = (
        fields.drop("is_night", "claim_lb", *RUNNERS.results, *RACES.results)
        .join(race_weather(history), on=RACE_KEY, how="left", maintain_order="left")
        .join(history.horses.select("horse_id", "sire", "dam", "dam_sire"), "horse_id", "left", maintain_order="left")
        .join(imputed.select(*RUNNER_KEY, *CATEGORIES, "estimated_age"), RUNNER_KEY, "left", maintain_order="left")
    )
    runs = measure_runs(fields).with_columns(has_run=HAS_RUN)
    past = Past(known, runs)
    parts = [_as_group(name, known.select(**group.build(past))) for name, group in GROUPS.items()]
    for name, table in ratings.items():
        aligned = known.select(RUNNER_KEY).join(table, on=RUNNER_KEY, how="left", maintain_order="left")
        parts.append(_as_group(name, aligned.drop(RUNNER_KEY)))
    return pl.concat([runs.select(*RUNNER_KEY, "horse_no", "race_class", *LABELS), *parts], how="horizontal")


def _as_group(name: str, columns: pl.DataFrame) -> pl.DataFrame:
    numbers = pl.exclude(pl.String).cast(pl.Float32)
    return columns.with_columns(pl.when(numbers.is_finite()).then(numbers)).select(pl.all().name.prefix(f"{name}."))
