"""What the spiders share: asking politely, believing only the right page, and archiving it."""

import asyncio
import json
import os
import sys
from collections import Counter
from collections.abc import AsyncIterator, Callable
from contextlib import suppress
from datetime import date, datetime
from email.utils import parsedate_to_datetime
from http import HTTPStatus
from pathlib import Path
from time import monotonic
from typing import Any, Self
from urllib.parse import urlsplit

from scrapy import Request, Spider
from scrapy.crawler import Crawler
from scrapy.exceptions import CloseSpider, IgnoreRequest
from scrapy.http import Response

from horse_pipeline.errors import UserError
from horse_pipeline.home import Home
from horse_pipeline.seasons import HONG_KONG, now
from scrapy_project.archive import Archive
from scrapy_project.errors import Garbled, LayoutError, Missing, NoInformation, PageError
from scrapy_project.pages import CLUB, Page
from scrapy_project.parsers.content import Content
from scrapy_project.parsers.page import parse_page
from scrapy_project.plan import chosen_site

BACK_OFF = (5, 10, 20, 40, 80)
"""The waits between tries of a failed request, in units of the usual delay."""
LONGEST_WAIT_S = 900
TRIES_AT_A_WRONG_PAGE = 3
LOOPBACK_SETTINGS = {"DOWNLOAD_DELAY": 0, "DOWNLOAD_TIMEOUT": 3, "HTTPPROXY_ENABLED": False}
SHORTEST_DELAY_S = 0.002

IsFinal = Callable[[Content | None, date], bool]
"""Whether an archived page will do, given its content (None if the site had none) and the day it was read."""
Excuses = tuple[type[Missing], ...]


class ArchivingSpider(Spider):
    """Asks for one page at a time. Its arguments are `home`, `site`, and `report`, a file to write its stats to."""

    patience = 5
    """Failed pages of one kind in a row, after which the site is taken to be down or changed."""

    def __init__(self, home: str = "", site: str = "", report: str = "", **arguments: Any) -> None:
        super().__init__(**arguments)
        self.home = Home.at(home)
        self.site = chosen_site(self.home, site)
        self.archive = Archive(self.home)
        self.report = report
        self.parent = os.getppid()
        self.asked: set[Page] = set()
        self.problems: dict[str, str] = {}
        self.failures_in_a_row: Counter[str] = Counter()
        self.outcome = "The crawl was interrupted."
        self.status, self.status_shown_at = "reading the calendar", monotonic()

    @classmethod
    def from_crawler(cls, crawler: Crawler, *args: Any, **kwargs: Any) -> Self:
        spider = super().from_crawler(crawler, *args, **kwargs)
        host = urlsplit(spider.site).hostname or ""
        spider.allowed_domains = ["hkjc.com", "open-meteo.com"] if spider.site == CLUB else [host]
        if host in ("localhost", "127.0.0.1"):
            crawler.settings.setdict(LOOPBACK_SETTINGS, priority="spider")
        return spider

    def walk(self) -> AsyncIterator[Content]:
        raise NotImplementedError

    async def start(self) -> AsyncIterator[Any]:
        with self.home.lock("crawl"):
            try:
                async for content in self.walk():
                    yield {"page": str(content.page), **content.tables()}
                self.outcome = ""
            except UserError as error:
                self.outcome = str(error)
            except OSError as error:
                self.outcome = f"Cannot write to {self.home.root}: {error.strerror}. Mend that, and crawl again."
        raise CloseSpider("finished")  # or Scrapy idles until its next heartbeat

    def closed(self, reason: str) -> None:
        """Scrapy exits with 0 whatever happened, so the outcome is written down, or else shown."""
        stats = {"stopped": self.outcome, "problems": self.problems, "pages_asked": len(self.asked)}
        if self.report:
            with suppress(FileNotFoundError):
                Path(self.report).write_text(json.dumps(stats))
        else:
            lines = [f"{page}: {problem}" for page, problem in self.problems.items()]
            self.say("\n".join([*lines, self.outcome or f"Asked for {len(self.asked):,} pages; {len(lines)} failed."]))

    def say(self, line: str) -> None:
        print(line, file=sys.stderr, flush=True)

    @property
    def delay_s(self) -> float:
        return max(self.settings.getfloat("DOWNLOAD_DELAY"), SHORTEST_DELAY_S)

    def time_for(self, requests: int) -> str:
        if (seconds := requests * self.delay_s) < 90:
            return "a minute or so"
        return f"about {seconds / 60:.0f} minutes" if seconds < 5400 else f"about {seconds / 3600:.1f} hours"

    async def get(self, page: Page, is_final: IsFinal, excuses: Excuses = ()) -> Content | None:
        """The page, from the archive if that will do. None if it is skipped, failed, or is missing with an excuse."""
        if self.archive.skips(page) or str(page) in self.problems:
            return None
        held = None
        if read_on := self.archive.read_on(page):
            with suppress(PageError):
                with suppress(*excuses):
                    held = parse_page(page, self.archive.body(page))
                if page in self.asked or is_final(held, read_on):
                    return held
        self.asked.add(page)
        if monotonic() - self.status_shown_at >= self.settings.getfloat("PROGRESS_EVERY_S"):
            self.status_shown_at = monotonic()
            self.say(f"  Page {len(self.asked):,}: {self.status}.")
        try:
            content = await self._fetch(page, excuses, held)
        except PageError as error:
            self._note_failure(page, error)
            return None
        self.failures_in_a_row[page.kind] = 0
        return content

    async def renew_doubted(self, is_weather: bool) -> None:
        """Ask again for the archived pages that were last refused, in case the site has mended them."""
        for page in self.archive.doubted():
            if page.is_weather == is_weather:
                with suppress(PageError):
                    await self._fetch(page, (), None)
                    self.asked.add(page)

    async def _fetch(self, page: Page, excuses: Excuses, held: Content | None) -> Content | None:
        response, outcome = await self._best_reply(page, excuses)
        # An unreadable page is kept for a mended parser. But a card vanishes after its race, so a page that was
        # believed is never replaced by its absence.
        if isinstance(outcome, Content | LayoutError) or (isinstance(outcome, excuses) and not held):
            self.archive.save(page, response.body, sent_at(response))
        if isinstance(outcome, Content):
            return outcome
        if isinstance(outcome, excuses):
            return held
        raise outcome

    async def _best_reply(self, page: Page, excuses: Excuses) -> tuple[Response, Content | PageError]:
        """A wrong page is often a passing fault, so only an expected `No information` is taken at its first word."""
        tries_left = TRIES_AT_A_WRONG_PAGE
        while True:
            response = await self.download(page.url(self.site))
            try:
                return response, parse_page(page, response.body)
            except PageError as error:
                tries_left -= 1
                is_excused = isinstance(error, excuses)
                if not tries_left or (is_excused and isinstance(error, NoInformation)):
                    return response, error
            if not is_excused:
                await asyncio.sleep(BACK_OFF[0] * self.delay_s)

    async def download(self, url: str) -> Response:
        """A reply with status 200. It backs off while the site is busy or unreachable, and stops if it is refused."""
        for wait in (*BACK_OFF, None):
            if self.report and os.getppid() != self.parent:
                raise UserError("The command that started this crawl has ended.")
            asked_wait_s = 0.0
            try:
                response = await self.crawler.engine.download_async(Request(url))
            except IgnoreRequest as error:
                raise Garbled(f"not requested ({error})") from error
            except Exception as error:
                if not self.crawler.crawling:
                    raise UserError(self.outcome) from error
                failure = f"no reply ({type(error).__name__}: {error})"
            else:
                if response.status == HTTPStatus.OK:
                    return response
                failure = f"HTTP {response.status}"
                if response.status in (HTTPStatus.UNAUTHORIZED, HTTPStatus.FORBIDDEN):
                    raise UserError(f"The site refused {url} with {failure}, so the crawl has stopped. Try much later.")
                if response.status < 500 and response.status not in (408, 429):
                    break
                asked_wait_s = _retry_after_s(response)
            if asked_wait_s > LONGEST_WAIT_S:
                raise UserError(f"The site asks for a pause of {asked_wait_s / 60:.0f} minutes. Crawl again after it.")
            if wait:
                wait_s = max(wait * self.delay_s, asked_wait_s)
                if wait_s >= 1:
                    self.say(f"{url}: {failure}. Trying again in {wait_s:.0f} s.")
                await asyncio.sleep(wait_s)
        raise Garbled(failure)

    def _note_failure(self, page: Page, error: PageError) -> None:
        self.problems[str(page)] = f"{error} ({page.url(self.site)})"
        self.failures_in_a_row[page.kind] += 1
        if self.failures_in_a_row[page.kind] >= self.patience:
            raise UserError(f"The crawl stopped after {self.patience} failed {page.kind} pages in a row.")


def sent_at(response: Response) -> datetime:
    """The time by the site's clock, which decides what is past and what is upcoming."""
    try:
        return parsedate_to_datetime(_header(response, "Date")).astimezone(HONG_KONG)
    except ValueError:
        return now()


def _retry_after_s(response: Response) -> float:
    asked = _header(response, "Retry-After")
    try:
        return int(asked) if asked.isdecimal() else (parsedate_to_datetime(asked) - sent_at(response)).total_seconds()
    except (ValueError, TypeError):
        return 0


def _header(response: Response, name: str) -> str:
    return (response.headers.get(name) or b"").decode("latin-1")
