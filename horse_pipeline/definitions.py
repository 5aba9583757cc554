"""The Dagster door: every asset, job and schedule."""

import dagster as dg

from horse_pipeline import assets
from horse_pipeline.assets.jobs import JOBS, SCHEDULES
from horse_pipeline.assets.keeping import Frames
from horse_pipeline.assets.resources import Experiment, HomeResource
from horse_pipeline.assets.studies import SharedHome

home = HomeResource.configure_at_launch()

defs = dg.Definitions(
    assets=dg.load_assets_from_package_module(assets),
    jobs=JOBS,
    schedules=SCHEDULES,
    resources={
        "home": home,
        "experiment": Experiment.configure_at_launch(),
        "io_manager": Frames(home=home),
        "shared_home": SharedHome.configure_at_launch(),
    },
    executor=dg.in_process_executor,
)
