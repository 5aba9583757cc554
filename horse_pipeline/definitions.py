"""What Dagster loads: every asset, job, schedule and sensor."""

from horse_pipeline.assets.registry import definitions

defs = definitions()
