"""One table of ratings for each system."""

import dagster as dg
import polars as pl

from horse_pipeline.assets.history import HISTORY
from horse_pipeline.assets.keeping import PUBLISHED, kept
from horse_pipeline.assets.resources import HomeResource
from horse_pipeline.ratings.systems import SYSTEMS, rate
from horse_pipeline.warehouse.store import read_history

RATING_TABLES = {system: f"{system}_ratings" for system in SYSTEMS}
RATING_CODE = ("ratings/**/*.py", "racing.py", "seasons.py", "warehouse/schema.py")


def _ratings(system: str, table: str) -> dg.AssetsDefinition:
    description = f"Each runner's {SYSTEMS[system].title} rating before its race day. {SYSTEMS[system].description}."

    @dg.asset(name=table, description=description, deps=HISTORY, group_name="ratings", metadata=PUBLISHED)
    def ratings(home: HomeResource) -> dg.Output[pl.DataFrame]:
        fields = read_history(home.get()).fields()
        return kept(home.get(), table, lambda: rate(system, fields), fields, code=RATING_CODE)

    return ratings


rating_assets = [_ratings(system, table) for system, table in RATING_TABLES.items()]
