"""Open-Meteo's hourly weather for every meeting in the archive."""

from collections.abc import AsyncIterator
from datetime import date
from typing import Any

from scrapy_project.kinds import Scope, Span
from scrapy_project.spiders.base import PageSpider
from scrapy_project.state import CrawlState


class WeatherSpider(PageSpider):
    name = "weather"
    most_outages = 2
    # Open-Meteo's robots.txt shuts indexers out of the whole host, while its terms invite programs to call the API:
    # 600 calls a minute, 5,000 an hour and 10,000 a day. One call a meeting, a second apart, is within all three.
    custom_settings = {"ROBOTSTXT_OBEY": False}  # noqa: RUF012

    async def start(self) -> AsyncIterator[Any]:
        if not (state := CrawlState.of(self.home)):
            self.stop("The weather is fetched for the meetings that have been crawled. Crawl `racing` first.")
        scope = Scope(state.today, [Span(date(1, 1, 2), date.max)], frozenset(self.archive.pages()))
        for request in self.begin(state, scope):
            yield request
