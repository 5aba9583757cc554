"""What a home remembers of its crawls, and which days the next one covers."""

import json
import re
from dataclasses import asdict, dataclass
from datetime import date, timedelta
from pathlib import Path
from typing import Literal, NamedTuple, Self

from horse_pipeline.errors import UserError
from horse_pipeline.files import write_text
from horse_pipeline.home import Home
from horse_pipeline.seasons import season_of, season_start
from horse_pipeline.warehouse.schema import HAS_RUN
from horse_pipeline.warehouse.store import kind_of, read_table
from scrapy_project.archive import Archive
from scrapy_project.pages import CLUB

EARLIEST = date(2006, 1, 1)
"""The site's calendar goes back no further."""
SETTLING = timedelta(days=7)
"""A page read this long after its race is final. Until then a result may be amended, or sectionals published."""
CARDS_AHEAD = timedelta(days=7)
EARLIER_SEASONS = 5
"""How many seasons before the current one an empty home gets."""


class Span(NamedTuple):
    first: date
    last: date

    def covers(self, other: Self) -> bool:
        return self.first <= other.first and other.last <= self.last


@dataclass(frozen=True)
class Record:
    site: str
    kind: Literal["real", "simulated"]
    today: date
    """The day of the last crawl, by the site's clock."""
    owed: list[Span]
    """Days to go over again: a crawl of them did not finish, or they had not settled."""

    @classmethod
    def of(cls, home: Home) -> Self | None:
        if not has_been_crawled(home):
            return None
        saved = json.loads(_record_file(home).read_text())
        owed = [Span(*map(date.fromisoformat, span)) for span in saved["owed"]]
        return cls(saved["site"], saved["kind"], date.fromisoformat(saved["today"]), owed)

    def save(self, home: Home) -> None:
        write_text(_record_file(home), json.dumps(asdict(self), default=str, indent=2))


def has_been_crawled(home: Home) -> bool:
    return _record_file(home).exists()


def _record_file(home: Home) -> Path:
    return home.pages / "crawl.json"


def chosen_site(home: Home, site: str | None) -> str:
    """The given site, else the one that this home was crawled from, else the Club's."""
    record = Record.of(home)
    site = (site or (record.site if record else CLUB)).rstrip("/")
    if not re.fullmatch(r"https?://[\w.-]+(:\d{1,5})?(/[^?#\s]*)?", site):
        raise UserError(f"The site must be an address such as {CLUB}, not {site!r}.")
    if site == CLUB:
        require_kind(home, site, "real")
    return site


def require_kind(home: Home, site: str, kind: str) -> None:
    record = Record.of(home)
    if (held := kind_of(home) or (record.kind if record else kind)) != kind:
        raise UserError(f"{site} serves {kind} races, and {home.root} holds {held} ones. Use another home.")


def asked_day(text: str | None) -> date | None:
    try:
        day = date.fromisoformat(text) if text else None
    except ValueError:
        raise UserError(f"{text!r} is not a date such as 2024-07-14.") from None
    if day and day < EARLIEST:
        raise UserError(f"The Club's calendar begins in {EARLIEST.year}, so {day} cannot be crawled.")
    return day


def plan(home: Home, first: date | None, last: date | None, today: date) -> list[Span]:
    """The days to crawl: those asked for, or else what is owed and all since the last meeting held."""
    last = last or date.max
    if first:
        wanted = [Span(first, last)]
    else:
        record = Record.of(home)
        since = _last_meeting(home) or season_start(season_of(today) - EARLIER_SEASONS)
        wanted = [*(record.owed if record else []), Span(max(since, EARLIEST), last)]
    spans = [Span(span.first, min(span.last, last)) for span in wanted if span.first <= last]
    if not spans:
        raise UserError(
            f"The crawl would end on {last}, before it begins on {wanted[-1].first}. Give an earlier --from."
        )
    return spans


def owed_before(owed: list[Span], spans: list[Span]) -> list[Span]:
    """What is owed once a crawl of `spans` has begun."""
    every = {*owed, *spans}
    return sorted(span for span in every if not any(other != span and other.covers(span) for other in every))


def owed_after(owed: list[Span], spans: list[Span], today: date) -> list[Span]:
    """What is owed once it has finished: other unfinished crawls, and its own last days."""
    recent = today - 2 * SETTLING
    others = [span for span in owed if not any(done.covers(span) for done in spans)]
    return owed_before(others, [Span(max(span.first, recent), span.last) for span in spans if span.last >= recent])


def _last_meeting(home: Home) -> date | None:
    runners = read_table(home, "runners")
    stored = [] if runners is None else runners.filter(HAS_RUN)["date"].top_k(1).to_list()
    return max([*stored, *(page.day for page in Archive(home).pages("result")[-1:])], default=None)
