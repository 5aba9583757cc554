"""Open-Meteo's hourly weather for every meeting in the archive: a forecast first, and the reanalysis once it is out."""

from collections.abc import AsyncIterator
from datetime import date, timedelta

from horse_pipeline.errors import UserError
from scrapy_project.errors import NoInformation
from scrapy_project.fetching import ArchivingSpider
from scrapy_project.pages import Page
from scrapy_project.parsers.content import Content
from scrapy_project.plan import Record

REANALYSIS_LAG = timedelta(days=7)
FORECASTS_KEPT = timedelta(days=60)
MANY_MEETINGS = 20


class WeatherSpider(ArchivingSpider):
    name = "weather"
    patience = 2
    # Open-Meteo's robots.txt shuts indexers out of the whole host, while its terms invite programs to call the API:
    # 600 calls a minute, 5,000 an hour and 10,000 a day. One call a meeting, a second apart, is within all three.
    custom_settings = {"ROBOTSTXT_OBEY": False}  # noqa: RUF012

    async def walk(self) -> AsyncIterator[Content]:
        if not (record := Record.of(self.home)):
            raise UserError("The weather is fetched for the meetings that have been crawled. Crawl `racing` first.")
        await self.renew_doubted(is_weather=True)
        meetings = {(page.day, page.venue) for kind in ("result", "card") for page in self.archive.pages(kind)}
        if (new := len(meetings) - len(self.archive.pages("weather"))) > MANY_MEETINGS:
            self.say(f"Fetching the weather of {new:,} meetings: {self.time_for(new)}.")
        for day, venue in sorted(meetings, reverse=True):
            self.status = f"the weather of {day}"
            if weather := await self._weather(day, venue, record.today):
                yield weather

    async def _weather(self, day: date, venue: str, today: date) -> Content | None:
        reading = None
        if day + REANALYSIS_LAG <= today:
            page = Page.of_meeting("weather", day, venue)
            reading = await self.get(page, lambda held, _: held is not None, (NoInformation,))
        if reading or day + FORECASTS_KEPT < today:
            return reading
        page = Page.of_meeting("forecast", day, venue)
        return await self.get(page, lambda held, read_on: held is not None and read_on > day, (NoInformation,))
