"""What a parser makes of a page."""

from dataclasses import dataclass, field
from typing import Any

from horse_pipeline.warehouse.tables import TABLES
from scrapy_project.pages import Page

Row = dict[str, Any]


@dataclass
class Content:
    """Rows of the five tables, with the columns that the page has."""

    page: Page
    """The page that it is, by its own account."""
    races: list[Row] = field(default_factory=list)
    runners: list[Row] = field(default_factory=list)
    horses: list[Row] = field(default_factory=list)
    dividends: list[Row] = field(default_factory=list)
    weather: list[Row] = field(default_factory=list)
    last_race: int = 0
    """The last race of this meeting in the page's race strip."""

    def tables(self) -> dict[str, list[Row]]:
        return {name: getattr(self, name, []) for name in TABLES}
