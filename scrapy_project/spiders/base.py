"""What the spiders share: following the links that the kinds of page declare, and keeping count of failures."""

import json
import os
import sys
import threading
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, suppress
from dataclasses import replace
from datetime import date, datetime, timedelta
from email.utils import parsedate_to_datetime
from pathlib import Path
from time import monotonic
from typing import Any, NoReturn, Self
from urllib.parse import urlsplit

from scrapy import Request, Spider, signals
from scrapy.crawler import Crawler
from scrapy.exceptions import CloseSpider, IgnoreRequest
from scrapy.http import Response
from twisted.python.failure import Failure

from horse_pipeline.home import Home
from horse_pipeline.seasons import HONG_KONG, now
from scrapy_project.archive import Archive
from scrapy_project.errors import Garbled, PageError, Unreachable
from scrapy_project.kinds import CLUB, Link, PageId, Scope, Site, Visit
from scrapy_project.pages import KINDS, address_of, page_named
from scrapy_project.state import CrawlState, FailedPage, chosen_site

LOOPBACK_SETTINGS = {"DOWNLOAD_DELAY": 0, "DOWNLOAD_TIMEOUT": 3, "HTTPPROXY_ENABLED": False}
SHORTEST_DELAY_S = 0.002
MOST_FAILURES = 50
"""Failed pages of one kind in a row, after which that kind is left for the next crawl."""
MOST_RETRIES = 200
"""How many pages that were set aside earlier one crawl asks for again."""
AWAITED_FOR = timedelta(days=60)
"""How long a day is crawled again for a page that has not yet appeared."""
NO_DAY = date.min
"""The day of a link to an archived page that could not be trusted, and is only asked for again."""

Output = Iterator[Request | dict[str, Any]]


def sent_at(response: Response) -> datetime:
    """The time by the site's clock, which decides what is past and what is upcoming."""
    try:
        return parsedate_to_datetime((response.headers.get("Date") or b"").decode("latin-1")).astimezone(HONG_KONG)
    except ValueError:
        return now()


class Postponed(IgnoreRequest):
    """The page is left for the next crawl."""


class PageSpider(Spider):
    """Its arguments are `home`, `site`, and `report`, a file to write the outcome to."""

    most_outages = 5
    """Unreachable pages of one kind in a row, after which that kind is left. Twice as many of any kinds stop all."""
    crawl_state: CrawlState | None = None
    scope: Scope
    allowed_domains: list[str]

    def __init__(self, home: str = "", site: str = "", report: str = "", **arguments: Any) -> None:
        super().__init__(**arguments)
        self.home, self.report = Home.at(home), report
        self.site = chosen_site(self.home, site)
        self.archive = Archive(self.home)
        self.kinds = [kind for kind in KINDS.values() if kind.spider == self.name]
        self.known_bad: set[PageId] = set()
        self.asked: set[PageId] = set()
        """The pages that the site was asked for."""
        self.requested: set[tuple[PageId, date, bool]] = set()
        self.read_on: dict[PageId, date] = {}
        """When each page that has been visited was read from the site."""
        self.failed: dict[PageId, FailedPage] = {}
        self.unfinished: set[Link] = set()
        self.failures_in_a_row: Counter[str] = Counter()
        self.outages_in_a_row: Counter[str] = Counter()
        self.outages = self.retries = 0
        self.stopped, self.is_mistake = "", False
        self.status_shown_at = monotonic()
        self.locks = ExitStack()

    @classmethod
    def from_crawler(cls, crawler: Crawler, *args: Any, **kwargs: Any) -> Self:
        spider = super().from_crawler(crawler, *args, **kwargs)
        address = urlsplit(spider.site)
        spider.allowed_domains = ["hkjc.com", "open-meteo.com"] if spider.site == CLUB else [address.netloc]
        if address.hostname in ("localhost", "127.0.0.1"):
            crawler.settings.setdict(LOOPBACK_SETTINGS, priority="spider")
        crawler.signals.connect(spider.opened, signals.spider_opened)
        return spider

    def opened(self) -> None:
        self.locks.enter_context(self.home.lock("crawl"))
        if self.report:
            threading.Thread(target=self._watch_parent, daemon=True).start()

    def begin(self, state: CrawlState, scope: Scope) -> Output:
        """The first requests: each kind's own, and those for the archived pages that could not be trusted."""
        self.crawl_state, self.scope = state, scope
        failed = {page for name in state.failed if (page := page_named(name))}
        self.known_bad = {page for page in self.archive.problem_pages() | failed if KINDS[page.kind] in self.kinds}
        for kind in self.kinds:
            yield from self._follow(kind.start(scope) if kind.start else ())
        yield from self._follow(Link(page, NO_DAY) for page in sorted(self.known_bad - failed, reverse=True))

    def visited(self, response: Response) -> Output:
        link, outcome = response.meta["link"], response.meta["outcome"]
        is_absent = isinstance(outcome, link.allowed_absences)
        if isinstance(outcome, PageError) and not is_absent:
            yield from self._failed(link, outcome)
            return
        content, kind = None if is_absent else outcome, link.page.kind
        if "archived" not in response.flags:
            self.failures_in_a_row[kind] = self.outages_in_a_row[kind] = self.outages = 0
        if content and link.page not in self.read_on:
            yield {"page": str(link.page), **content.tables}
        self.read_on[link.page] = read_on = self.archive.read_on(link.page) or self.scope.today
        if link.day > self.scope.today - AWAITED_FOR and not KINDS[kind].is_final(link, content, read_on):
            self.unfinished.add(link)
        yield from self.leave(Visit(link, content, is_absent))

    def not_fetched(self, failure: Failure) -> Output:
        link, error = failure.request.meta["link"], failure.value  # type: ignore[attr-defined]
        if isinstance(error, Postponed):
            self.unfinished.add(link)
            yield from self.leave(Visit(link, None, is_absent=False))
        else:
            yield from self._failed(link, error if isinstance(error, PageError) else Garbled(f"not fetched ({error})"))

    def leave(self, visit: Visit) -> Output:
        """The requests for the pages that a visit leads to."""
        source = visit.link.page.kind
        if KINDS[source].is_index or self.scope.covers(visit.link.day):
            for kind in self.kinds:
                if source in kind.follows:
                    yield from self._follow(kind.follows[source](visit, self.scope))

    def should_retry(self, page: PageId) -> bool:
        return page in self.known_bad and self.retries < MOST_RETRIES

    def admit(self, link: Link) -> None:
        """Count a page that the site is about to be asked for, or raise Postponed."""
        page = link.page
        if page in self.failed or self._has_given_up(page.kind) or (link.day == NO_DAY and page in self.asked):
            raise Postponed
        if page in self.known_bad:
            if not self.should_retry(page):
                raise Postponed
            self.retries += 1
        self.asked.add(page)
        if monotonic() - self.status_shown_at >= self.settings.getfloat("PROGRESS_EVERY_S"):
            self.status_shown_at = monotonic()
            self.say(f"  Page {len(self.asked):,}: {self.status(link)}.")

    def status(self, link: Link) -> str:
        return str(link.page)

    def stop(self, reason: str) -> NoReturn:
        self.stopped = self.stopped or reason
        raise CloseSpider("stopped")

    def closed(self, reason: str) -> None:
        """Scrapy exits with 0 whatever happened, so the outcome is written down, or else shown."""
        if self.crawler.stats and self.crawler.stats.get_value("spider_exceptions/count"):
            self.stopped = self.stopped or "The crawler met the error shown above."
        if reason != "finished":
            self.stopped = self.stopped or "The crawl was interrupted."
        with self.locks:
            if self.crawl_state:
                self.final_state(self.crawl_state).save(self.home)
        if self.report:
            with suppress(FileNotFoundError):
                outcome = {"stopped": self.stopped, "pages_asked": len(self.asked), "is_mistake": self.is_mistake}
                Path(self.report).write_text(json.dumps(outcome), encoding="utf-8")
        else:
            lines = [f"{page}: {failure.cause}" for page, failure in self.failed.items()]
            self.say("\n".join([*lines, self.stopped or f"Asked for {len(self.asked):,} pages; {len(lines)} failed."]))

    def final_state(self, state: CrawlState) -> CrawlState:
        """An earlier failure is forgotten once its page has been read, or its day crawled without needing it."""
        postponed = {link.page for link in self.unfinished}

        def still_stands(page: PageId | None, day: date) -> bool:
            if page is None or page in self.read_on:
                return False
            was_due = KINDS[page.kind] in self.kinds and (self.scope.covers(day) or day == NO_DAY)
            return bool(self.stopped) or page in postponed or not was_due

        earlier = {name: each for name, each in state.failed.items() if still_stands(page_named(name), each.day)}
        # A page that was only asked for again is still in the archive, which says what is wrong with it.
        new = {str(page): failure for page, failure in self.failed.items() if failure.day != NO_DAY}
        return replace(state, failed=earlier | new)

    def say(self, line: str) -> None:
        print(line, file=sys.stderr, flush=True)

    @property
    def delay_s(self) -> float:
        return max(self.settings.getfloat("DOWNLOAD_DELAY"), SHORTEST_DELAY_S)

    def time_for(self, requests: int) -> str:
        if (seconds := requests * self.delay_s) < 90:
            return "a minute or so"
        return f"about {seconds / 60:.0f} minutes" if seconds < 5400 else f"about {seconds / 3600:.1f} hours"

    def _follow(self, links: Iterable[Link]) -> Output:
        for link in links:
            kind, wish = KINDS[link.page.kind], (link.page, link.day, bool(link.allowed_absences))
            if wish in self.requested or self._is_satisfied(link):
                continue
            self.requested.add(wish)
            if self.archive.skips(link.page):
                yield from self.leave(Visit(link, None, is_absent=False))
                continue
            day = date.max if kind.is_index else link.day
            yield Request(
                address_of(link.page, Site(self.site, self.scope.today)),
                self.visited,
                errback=self.not_fetched,
                meta={"link": link, "handle_httpstatus_list": range(400, 600)},
                priority=day.toordinal() * len(self.kinds) - self.kinds.index(kind),
                dont_filter=True,
            )

    def _is_satisfied(self, link: Link) -> bool:
        """Many races link to one horse, whose page is not opened again if it was read late enough for them all."""
        read_on = self.read_on.get(link.page)
        if not (read_on and link.allowed_absences):
            return False
        return link.page in self.asked or KINDS[link.page.kind].is_final(link, None, read_on)

    def _failed(self, link: Link, error: PageError) -> Output:
        page = link.page
        self.failed[page] = FailedPage(link.day, str(error))
        self.unfinished.add(link)
        # Pages that failed before say nothing about the site today, and must not hold up the older ones behind them.
        if page not in self.known_bad and not self._has_given_up(page.kind):
            self.failures_in_a_row[page.kind] += 1
            if isinstance(error, Unreachable):
                self.outages_in_a_row[page.kind] += 1
                self.outages += 1
            if self.outages >= 2 * self.most_outages:
                self.stop(f"The site failed to give {self.outages} pages in a row, the last with {error}.")
            if self._has_given_up(page.kind):
                self.say(f"Too many {page.kind} pages have failed in a row. The rest are left for the next crawl.")
        yield from self.leave(Visit(link, None, is_absent=False))

    def _has_given_up(self, kind: str) -> bool:
        return self.failures_in_a_row[kind] >= MOST_FAILURES or self.outages_in_a_row[kind] >= self.most_outages

    def _watch_parent(self) -> None:
        """The command that started the crawl holds standard input open for as long as it lives."""
        os.read(sys.stdin.fileno(), 1)
        self.stopped = self.stopped or "The command that started this crawl has ended."
