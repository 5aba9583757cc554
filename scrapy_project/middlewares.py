"""Downloader middleware: the page archive, the check that a reply is the right page, and patient retries.

A request for a page has its `Link` in `meta["link"]`. Its response reaches the spider with `meta["outcome"]`, which is
the page's `Content` or a `PageError`.
"""

import asyncio
from contextlib import suppress
from email.utils import parsedate_to_datetime
from http import HTTPStatus
from typing import Self, cast

from scrapy import Request
from scrapy.crawler import Crawler
from scrapy.exceptions import IgnoreRequest
from scrapy.http import Response
from scrapy.utils.url import url_is_from_any_domain

from scrapy_project.errors import Garbled, LayoutError, NoInformation, PageError, Unreachable
from scrapy_project.kinds import Content, Link
from scrapy_project.pages import KINDS, parse_page
from scrapy_project.spiders.base import PageSpider, sent_at

BACK_OFF = (5, 10, 20, 40, 80)
"""The waits between tries of a failed request, in units of the usual delay."""
LONGEST_WAIT_S = 900
TRIES_AT_A_WRONG_PAGE = 3


class _Middleware:
    def __init__(self, crawler: Crawler) -> None:
        self.crawler = crawler

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        return cls(crawler)

    @property
    def spider(self) -> PageSpider:
        return cast(PageSpider, self.crawler.spider)


class SameSiteMiddleware(_Middleware):
    """Refuses a redirect to another host. Scrapy's own check passes `dont_filter` requests, and calls no errback."""

    def process_request(self, request: Request) -> None:
        if not url_is_from_any_domain(request.url, self.spider.allowed_domains):
            raise IgnoreRequest(f"{request.url} is on another site")


class ArchiveMiddleware(_Middleware):
    """Answers from the archive if its copy is final, and archives what the site sends."""

    def process_request(self, request: Request) -> Response | None:
        if not (link := request.meta.get("link")) or "archived" in request.meta:
            return None  # A retry or a redirect has been looked up already.
        request.meta["archived"] = archived = self._archived(link)
        if archived is not None and self._will_do(link, archived):
            request.meta["outcome"] = archived
            return Response(request.url, flags=["archived"])
        self.spider.admit(link)
        return None

    def process_response(self, request: Request, response: Response) -> Response:
        if not (link := request.meta.get("link")) or "archived" in response.flags:
            return response
        outcome = request.meta["outcome"]
        is_absent = isinstance(outcome, link.allowed_absences)
        if is_absent and isinstance(request.meta["archived"], Content):
            # A card vanishes after its race, so a page that was believed is never replaced by its absence.
            request.meta["outcome"] = request.meta["archived"]
        elif is_absent or isinstance(outcome, Content | LayoutError):  # The last is kept for a mended parser.
            try:
                self.spider.archive.save(link.page, response.body, sent_at(response))
            except OSError as error:
                self.spider.stop(f"Cannot write to {self.spider.home.root}: {error.strerror}.")
        return response

    def _archived(self, link: Link) -> Content | PageError | None:
        """The archived page's content or its allowed absence."""
        with suppress(FileNotFoundError, PageError):
            try:
                return parse_page(link.page, self.spider.archive.body(link.page))
            except link.allowed_absences as absence:
                return absence
        return None

    def _will_do(self, link: Link, archived: Content | PageError) -> bool:
        if link.page in self.spider.asked:
            return True
        read_on = self.spider.archive.read_on(link.page)
        content = archived if isinstance(archived, Content) else None
        is_final = read_on is not None and KINDS[link.page.kind].is_final(link, content, read_on)
        return is_final and not self.spider.should_retry(link.page)


class PageCheckMiddleware(_Middleware):
    """Parses the reply. A wrong page is often a passing fault, so it is asked for again."""

    async def process_response(self, request: Request, response: Response) -> Request | Response:
        if not (link := request.meta.get("link")) or "archived" in response.flags:
            return response
        try:
            if response.status != HTTPStatus.OK:
                raise (Unreachable if _is_busy(response) else Garbled)(f"HTTP {response.status}")
            request.meta["outcome"] = parse_page(link.page, response.body)
        except PageError as error:
            request.meta["outcome"] = error
            is_allowed = isinstance(error, link.allowed_absences)
            is_certain = response.status != HTTPStatus.OK or (is_allowed and isinstance(error, NoInformation))
            tries = request.meta.get("wrong_pages", 0) + 1
            if tries < TRIES_AT_A_WRONG_PAGE and not is_certain and link.page not in self.spider.known_bad:
                await asyncio.sleep(0 if is_allowed else BACK_OFF[0] * self.spider.delay_s)
                return request.replace(meta=request.meta | {"wrong_pages": tries})
        return response


class BackOffMiddleware(_Middleware):
    """Waits ever longer while the site is busy or unreachable, and stops the crawl if it is refused."""

    def process_request(self, request: Request) -> None:
        if self.spider.stopped:
            self.spider.stop(self.spider.stopped)

    async def process_response(self, request: Request, response: Response) -> Request | Response:
        if _is_for_robots_txt(request):
            return response
        failure = f"HTTP {response.status}"
        if response.status in (HTTPStatus.UNAUTHORIZED, HTTPStatus.FORBIDDEN):
            self.spider.stop(f"The site refused {request.url} with {failure}. Try much later.")
        if not _is_busy(response):
            return response
        if (asked_s := _retry_after_s(response)) > LONGEST_WAIT_S:
            self.spider.stop(f"The site asks for a pause of {asked_s / 60:.0f} minutes. Crawl again after it.")
        if retry := await self._retry(request, failure, asked_s):
            return retry
        await asyncio.sleep(asked_s)  # The pause holds for the next page too.
        return response

    async def process_exception(self, request: Request, exception: Exception) -> Request | None:
        if isinstance(exception, IgnoreRequest) or _is_for_robots_txt(request):
            return None
        failure = f"no reply ({str(exception).rstrip('.') or type(exception).__name__})"
        if retry := await self._retry(request, failure):
            return retry
        raise Unreachable(failure) from exception

    async def _retry(self, request: Request, failure: str, asked_s: float = 0) -> Request | None:
        retries, link = request.meta.get("retry_times", 0), request.meta.get("link")
        if retries >= (1 if link and link.page in self.spider.known_bad else len(BACK_OFF)):
            return None
        if (wait_s := max(BACK_OFF[retries] * self.spider.delay_s, asked_s)) >= 1:
            self.spider.say(f"{request.url}: {failure}. Trying again in {wait_s:.0f} s.")
        await asyncio.sleep(wait_s)
        return request.replace(meta=request.meta | {"retry_times": retries + 1})


def _is_busy(response: Response) -> bool:
    return response.status >= 500 or response.status in (HTTPStatus.REQUEST_TIMEOUT, HTTPStatus.TOO_MANY_REQUESTS)


def _is_for_robots_txt(request: Request) -> bool:
    return bool(request.meta.get("dont_obey_robotstxt"))


def _retry_after_s(response: Response) -> float:
    asked = (response.headers.get("Retry-After") or b"").decode("latin-1")
    try:
        return int(asked) if asked.isdecimal() else (parsedate_to_datetime(asked) - sent_at(response)).total_seconds()
    except (ValueError, TypeError):
        return 0
