"""The product's definitions, with the daily refresh scheduled for every minute."""

import dagster as dg

from horse_pipeline.assets.registry import definitions
from horse_pipeline.orchestration.jobs import refresh_schedule

defs = dg.Definitions(
    assets=definitions().assets,
    jobs=definitions().jobs,
    resources=definitions().resources,
    executor=definitions().executor,
    schedules=[refresh_schedule("daily_refresh", "* * * * *")],
)
