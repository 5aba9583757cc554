"""What a kind of page declares about itself. The kinds are in `pages/`."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from datetime import date, timedelta
from typing import Any, NamedTuple, Self

from horse_pipeline.seasons import season_of
from horse_pipeline.warehouse.tables import TABLES
from scrapy_project.errors import AnotherPage, Missing, NoInformation

CLUB = "https://racing.hkjc.com"
LARGEST_PAGE = 8 * 2**20
SETTLING = timedelta(days=7)
"""A page read this long after its race is final. Until then a result may be amended, or sectionals published."""
CARDS_AHEAD = timedelta(days=7)
MOST_RACES = 14
DAY_PAGE_KEY = r"\d{4}-\d\d-\d\d"
MEETING_PAGE_KEY = rf"{DAY_PAGE_KEY}_[A-Z]{{2}}"
RACE_PAGE_KEY = rf"{MEETING_PAGE_KEY}_R\d\d"

Row = dict[str, Any]
Absences = tuple[type[Missing], ...]
ANY_ABSENCE: Absences = (NoInformation, AnotherPage)


@dataclass(frozen=True, order=True)
class PageId:
    """A page's name, such as result/2024-07-14_ST_R01."""

    kind: str
    key: str

    @classmethod
    def of_meeting(cls, kind: str, day: date, venue: str) -> Self:
        return cls(kind, f"{day}_{venue}")

    @classmethod
    def of_race(cls, kind: str, day: date, venue: str, race_no: int) -> Self:
        return cls(kind, f"{day}_{venue}_R{race_no:02d}")

    def __str__(self) -> str:
        return f"{self.kind}/{self.key}"

    @property
    def day(self) -> date:
        return date.fromisoformat(self.key.split("_")[0])

    @property
    def venue(self) -> str:
        return self.key.split("_")[1]

    @property
    def race_no(self) -> int:
        return int(self.key.split("_R")[1])


@dataclass
class Content:
    """What a parser makes of a page. `content.runners` is the page's rows of that table."""

    page: PageId
    """Which page it is, by its own heading."""
    tables: dict[str, list[Row]] = field(default_factory=dict)
    last_race: int = 0
    """The last race of this meeting in the page's race strip."""
    listed_days: tuple[date, ...] = ()
    """The other days that the page offers."""
    notes: list[str] = field(default_factory=list)
    """Cells that were left empty because their word is not known."""

    def __getattr__(self, name: str) -> list[Row]:
        if name not in TABLES:
            raise AttributeError(name)
        return self.tables.get(name, [])


@dataclass(frozen=True)
class Link:
    """A page that the crawl wants."""

    page: PageId
    day: date
    """The day that it is wanted for. Later days are fetched first, and a day is crawled again if its page fails."""
    allowed_absences: Absences = ()
    """The answers that mean that there is no such page. Any other answer but the page is a failure."""
    last_race: int = 0
    """The last race that the meeting's earlier pages listed."""


class Visit(NamedTuple):
    """What became of a link."""

    link: Link
    content: Content | None
    is_absent: bool
    """The site has no such page. With neither this nor content, the page failed or was skipped."""


class Span(NamedTuple):
    first: date
    last: date

    def covers(self, other: Self) -> bool:
        return self.first <= other.first and other.last <= self.last


@dataclass(frozen=True)
class Scope:
    """What one crawl covers."""

    today: date
    """By the site's clock."""
    spans: list[Span]
    archived: frozenset[PageId] = frozenset()
    """The pages that the archive held at the start."""
    overlap: tuple[tuple[date, str, int], ...] = ()
    """Stored races, by day, venue and number, whose results would tell the English names of people."""

    def covers(self, day: date) -> bool:
        return day <= self.today + CARDS_AHEAD and any(span.first <= day <= span.last for span in self.spans)

    def days(self) -> list[date]:
        lengths = ((first, (min(last, self.today + CARDS_AHEAD) - first).days + 1) for first, last in self.spans)
        return sorted({first + timedelta(n) for first, length in lengths for n in range(length)})


class Site(NamedTuple):
    root: str
    today: date

    def url(self, route: str, day: date | None = None) -> str:
        """Given a `day` of an earlier season, the address under archive/, which saves a redirect."""
        folder = "archive/" if day and is_of_earlier_season(day, self.today) else ""
        return f"{self.root}/en-us/local/information/{folder}{route}"


def is_of_earlier_season(day: date, today: date) -> bool:
    return season_of(day) < season_of(today)


def is_settled(link: Link, content: Content | None, read_on: date) -> bool:
    return read_on >= link.day + SETTLING


@dataclass(frozen=True, eq=False)
class PageKind:
    name: str
    """Its folder in the archive."""
    key: str
    """A regular expression for its pages' keys."""
    address: Callable[[PageId, Site], str]
    parse: Callable[[bytes, PageId | None], Content]
    """Is given the page that was asked for, or None for a page that a user saved. Raises PageError."""
    is_final: Callable[[Link, Content | None, date], bool] = is_settled
    """Whether an archived page will do, given its content (None if it was absent) and the day it was read."""
    start: Callable[[Scope], Iterable[Link]] | None = None
    """Its pages that a crawl begins with."""
    follows: Mapping[str, Callable[[Visit, Scope], Iterable[Link]]] = field(default_factory=dict)
    """For each kind of page that leads to this one, the pages that a visit to it leads to."""
    marker: bytes | None = None
    """A regular expression that tells a saved page of this kind."""
    watched: tuple[str, ...] = ()
    """The columns of a runner, its race or its horse that may be empty in one race, but not suddenly in most."""
    is_index: bool = False
    """It only lists other pages, so it is fetched before any of them."""
    spider: str = "racing"
    suffix: str = "html"
    rank: int = 100
    """Within a day, lower ranks are fetched first. Where two pages give one row, the lower rank has the say."""
