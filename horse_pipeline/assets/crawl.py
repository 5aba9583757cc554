"""The crawl: the Club's pages and the weather go into the archive, and from there into the warehouse."""

from datetime import date
from typing import Any

import dagster as dg
from pydantic import Field

from horse_pipeline.assets.resources import HomeResource


class CrawlConfig(dg.Config):
    first: str = Field(default="", description="First race day, as YYYY-MM-DD. Empty for what is new.")
    last: str = Field(default="", description="Last race day, as YYYY-MM-DD. Empty to include upcoming cards.")
    site: str = Field(default="", description="Empty for the site that the home was crawled from, else the Club's.")
    start: bool = Field(default=False, description="Whether to begin crawling in a home that has never been crawled.")


def crawl_config(first: date | None, last: date | None, site: str | None) -> dict[str, Any]:
    config = {"first": str(first or ""), "last": str(last or ""), "site": site or "", "start": True}
    return {"ops": {"racing_pages": {"config": config}}}


@dg.asset(group_name="crawl", kinds={"scrapy"})
def racing_pages(config: CrawlConfig, home: HomeResource) -> dg.MaterializeResult:
    """The Club's calendar, results, sectionals, cards and horses, as compressed pages in the archive."""
    from horse_pipeline.crawling.crawl import fetch_racing
    from scrapy_project.plan import has_been_crawled

    # A first crawl takes hours, so "Materialize all" must not set one off.
    if config == CrawlConfig() and not has_been_crawled(home.get()):
        return dg.MaterializeResult(metadata={"pages_asked": 0, "note": "To begin, set `start`, or run `crawl`."})
    asked = fetch_racing(home.get(), config.first, config.last, config.site)
    return dg.MaterializeResult(metadata={"pages_asked": asked})


@dg.asset(group_name="crawl", kinds={"scrapy"}, deps=[racing_pages])
def weather_pages(context: dg.AssetExecutionContext, home: HomeResource) -> dg.MaterializeResult:
    """Open-Meteo's hourly weather for each crawled meeting, past or forecast, in the archive."""
    from horse_pipeline.crawling.crawl import fetch_weather

    days, trouble = fetch_weather(home.get())
    if trouble:
        context.log.warning(trouble)
    return dg.MaterializeResult(metadata={"days_asked": days, "is_complete": not trouble})


@dg.asset(group_name="crawl", deps=[racing_pages, weather_pages])
def crawled_history(home: HomeResource) -> dg.MaterializeResult:
    """The archived pages, parsed, checked and merged into the warehouse."""
    from horse_pipeline.crawling.crawl import store_archive

    summary = store_archive(home.get())
    return dg.MaterializeResult(metadata={"stored": str(summary) if summary else "This home has never been crawled."})
