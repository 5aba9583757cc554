"""The jobs that the command line and the schedules run."""

import dagster as dg

from horse_pipeline.home import Home
from horse_pipeline.seasons import HONG_KONG

CRAWL = dg.AssetSelection.groups("crawl")
HISTORY = dg.AssetSelection.groups("history")
RACE_DAY = dg.AssetSelection.groups("race_day")
PIPELINE = HISTORY | dg.AssetSelection.groups("ratings", "features", "models", "backtest", "analysis")

JOBS = [
    dg.define_asset_job("crawl", CRAWL, description="Fetch what is new, or the given days, into the warehouse."),
    dg.define_asset_job("run", PIPELINE, description="Ratings, features, training, predictions and reports."),
    dg.define_asset_job(
        "build_features", HISTORY | dg.AssetSelection.groups("ratings", "features"), description="What a study needs."
    ),
    dg.define_asset_job("race_day", RACE_DAY, description="Price the next card, and renew the track record."),
    dg.define_asset_job(
        "weekly_refresh", CRAWL | PIPELINE | RACE_DAY, description="Crawl what is new, retrain and renew the reports."
    ),
    dg.define_asset_job(
        "daily_refresh", CRAWL | HISTORY | RACE_DAY, description="Crawl new cards and results, and price the cards."
    ),
]


def _schedule(job: str, cron: str) -> dg.ScheduleDefinition:
    @dg.schedule(
        name=f"{job}_schedule",
        job_name=job,
        cron_schedule=cron,
        execution_timezone=HONG_KONG.key,
        default_status=dg.DefaultScheduleStatus.RUNNING,
    )
    def tick() -> dg.RunRequest | dg.SkipReason:
        from scrapy_project.plan import has_been_crawled

        home = Home.at()
        if has_been_crawled(home):
            return dg.RunRequest()
        return dg.SkipReason(
            f"{home.root} has never been crawled. Run `horse-pipeline crawl` once to start refreshing."
        )

    return tick


# Monday morning follows the weekend's meeting. The daily run comes after the cards, which appear at about noon.
SCHEDULES = [_schedule("weekly_refresh", "0 6 * * 1"), _schedule("daily_refresh", "0 15 * * *")]
