"""The Club's pages: the calendar, then each meeting's results and sectionals or its card, and its horses."""

from collections.abc import AsyncIterator
from dataclasses import replace
from datetime import date, timedelta
from typing import Any

from horse_pipeline.errors import UserError
from horse_pipeline.seasons import FIRST_MONTH
from scrapy_project.errors import AnotherPage, Garbled, NoInformation
from scrapy_project.fetching import ArchivingSpider, Excuses, sent_at
from scrapy_project.pages import COURSES, INFORMATION, Page
from scrapy_project.parsers.content import Content
from scrapy_project.plan import (
    CARDS_AHEAD,
    SETTLING,
    Record,
    Span,
    asked_day,
    owed_after,
    owed_before,
    plan,
    require_kind,
)

SIMULATED_HEADER = "X-Simulated"
MOST_RACES = 14
IN_TRAINING, RUNNERS_A_MEETING = 1200, 100
"""Horses, roughly, for the estimate of a crawl's length."""
ANY_EXCUSE = (NoInformation, AnotherPage)

Meeting = tuple[date, str]


class RacingSpider(ArchivingSpider):
    """Takes the dates `first` and `last`. With neither, it fetches what is new."""

    name = "racing"

    def __init__(self, first: str = "", last: str = "", **arguments: Any) -> None:
        super().__init__(**arguments)
        self.first, self.last = asked_day(first), asked_day(last)
        self.horses_read_on: dict[str, date] = {}

    async def walk(self) -> AsyncIterator[Content]:
        record = await self._greet()
        self.today = record.today
        spans = plan(self.home, self.first, self.last, self.today)
        replace(record, owed=owed_before(record.owed, spans)).save(self.home)
        await self.renew_doubted(is_weather=False)

        meetings = await self._meetings(spans)
        count = f"{len(meetings):,} meeting{'' if len(meetings) == 1 else 's'}"
        requests = self._requests_for(meetings)
        outlook = f"Crawling {count} from {self.site}: {self.time_for(sum(requests))}."
        self.say(outlook if meetings else "The calendar has no meeting to crawl in those days.")
        for done, (day, venue) in enumerate(meetings):
            left = self.time_for(sum(requests[done:]))
            self.status = f"{day} {venue}, meeting {done + 1:,} of {len(meetings):,}; {left} to go"
            for race in await (self._results if day < self.today else self._card)(day, venue):
                yield race
                for page in await self._linked_from(race):
                    yield page
        if not self.problems:
            replace(record, owed=owed_after(record.owed, spans, self.today)).save(self.home)

    async def _greet(self) -> Record:
        """The first request tells the date, and whether the site's races are real."""
        try:
            response = await self.download(f"{self.site}{INFORMATION}/fixture")
        except Garbled as error:
            raise UserError(f"{self.site} cannot be crawled: {error}.") from error
        before = Record.of(self.home)
        record = Record(
            site=self.site,
            kind="simulated" if SIMULATED_HEADER in response.headers else "real",
            today=sent_at(response).date(),
            owed=before.owed if before else [],
        )
        require_kind(self.home, self.site, record.kind)
        return record

    async def _meetings(self, spans: list[Span]) -> list[Meeting]:
        horizon = self.today + CARDS_AHEAD
        days = {first + timedelta(n) for first, last in spans for n in range((min(last, horizon) - first).days + 1)}
        months = sorted({day.replace(day=1) for day in days})
        if len(months) > 3:
            self.say(f"Reading the calendar from {min(days)} to {max(days)}: {self.time_for(len(months))}.")
        meetings = []
        for month in months:
            for meeting in await self._calendar(month):
                if meeting[0] in days and meeting[1] in COURSES:
                    meetings.append(meeting)
                elif meeting[0] in days:
                    self.say(f"Leaving out {meeting[0]}: its venue, {meeting[1]}, is not one of the Club's.")
        return meetings

    async def _calendar(self, month: date) -> list[Meeting]:
        # Asked for a month with no racing, the site shows another one.
        may_be_empty = month.month == FIRST_MONTH or month > self.today
        final_on = month + timedelta(days=31) + SETTLING
        calendar = await self.get(
            Page.of_month(month), lambda _, on: on >= final_on, ANY_EXCUSE if may_be_empty else ()
        )
        return [(row["date"], row["venue"]) for row in calendar.races] if calendar else []

    async def _results(self, day: date, venue: str) -> list[Content]:
        """Every race up to the first that is missing, since the race strip has been known to omit the last."""
        found: list[Content] = []
        for race_no in range(1, MOST_RACES + 1):
            listed = max((race.last_race for race in found), default=1)
            excuses: Excuses = ANY_EXCUSE if race_no > listed else ()
            if race_no == 1:
                # Until results are out, the site may show the meeting before.
                excuses = ANY_EXCUSE if self.today < day + SETTLING else (NoInformation,)
            page = Page.of_race("result", day, venue, race_no)
            if race := await self._result(page, excuses):
                found.append(race)
            elif race_no > listed and not self.archive.skips(page):
                break
        opener = Page.of_race("result", day, venue, 1)
        if found and found[0].page != opener and (race := await self._result(opener, ())):
            found.insert(0, race)
        if not found and str(opener) not in self.problems and not self.archive.skips(opener):
            self.say(f"{day} {venue} is on the calendar, but the site has no results for it.")
        return found

    async def _result(self, page: Page, excuses: Excuses) -> Content | None:
        def is_final(race: Content | None, read_on: date) -> bool:
            return read_on >= page.day + SETTLING and (race is not None or page.race_no > 1)

        return await self.get(page, is_final, excuses)

    async def _card(self, day: date, venue: str) -> list[Content]:
        found: list[Content] = []
        for race_no in range(1, MOST_RACES + 1):
            page = Page.of_race("card", day, venue, race_no)
            # On the day, the cards of races already run may be gone.
            is_listed = day > self.today and any(race_no <= race.last_race for race in found)
            if race := await self.get(page, lambda *_: False, () if is_listed else ANY_EXCUSE):
                found.append(race)
            elif not (is_listed or self.archive.skips(page) or (day == self.today and not found)):
                break
        return found

    async def _linked_from(self, race: Content) -> list[Content]:
        pages = []
        day, has_result = race.page.day, race.page.kind == "result"
        if has_result and not race.races[0]["cancellation"]:
            sectionals = Page("sectional", race.page.key)
            pages.append(await self.get(sectionals, lambda _, read_on: read_on >= day + SETTLING, ANY_EXCUSE))
        for runner in race.runners:
            pages.append(await self._horse(runner["horse_id"], day if has_result else None))
        return [page for page in pages if page]

    async def _horse(self, horse_id: str, ran_on: date | None) -> Content | None:
        """A horse's page, unless this crawl has had it. It is read again if it lacks the run."""
        page, final_on = Page("horse", horse_id), ran_on + SETTLING if ran_on else date.min
        if page in self.asked or self.horses_read_on.get(horse_id, date.min) > final_on:
            return None

        def is_final(horse: Content | None, read_on: date) -> bool:
            self.horses_read_on[horse_id] = read_on
            return read_on >= final_on or (horse is not None and any(run["date"] == ran_on for run in horse.runners))

        return await self.get(page, is_final, (NoInformation,))

    def _requests_for(self, meetings: list[Meeting]) -> list[int]:
        """Roughly, for each meeting: 20 pages, the results redirected once a year old, and horses not seen before."""
        requests, unseen = [], max(0, IN_TRAINING - len(self.archive.pages("horse")))
        for day, venue in meetings:
            if (self.archive.read_on(Page.of_race("result", day, venue, 1)) or date.min) >= day + SETTLING:
                requests.append(0)
            else:
                horses = min(RUNNERS_A_MEETING, unseen)
                unseen -= horses
                requests.append(horses + (42 if (self.today - day).days > 365 else 26))
        return requests
