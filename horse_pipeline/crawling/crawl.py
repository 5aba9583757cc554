"""A crawl in three steps: fetch the Club's pages, fetch the weather, and store what the archive holds."""

import json
import os
import subprocess
import sys
from dataclasses import replace
from datetime import date
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from horse_pipeline.crawling.assembly import assemble
from horse_pipeline.crawling.doubts import broken_rules, fallen_fill_rates, gaps
from horse_pipeline.crawling.reading import read_archive
from horse_pipeline.errors import UserError
from horse_pipeline.home import Home
from horse_pipeline.warehouse.store import add_history
from horse_pipeline.warehouse.summary import Summary
from scrapy_project.archive import Archive
from scrapy_project.plan import Record, asked_day, chosen_site

Day = date | str | None


def crawl(home: Home, first: Day = None, last: Day = None, site: str | None = None) -> Summary | None:
    fetch_racing(home, first, last, site)
    fetch_weather(home)
    return store_archive(home)


def fetch_racing(home: Home, first: Day = None, last: Day = None, site: str | None = None) -> int:
    """Returns how many pages were asked for, and raises unless every one of them was read."""
    dates = {"first": asked_day(str(first or "")), "last": asked_day(str(last or ""))}
    stats = _run_spider(home, "racing", site=chosen_site(home, site), **dates)
    if stats["problems"]:
        summary = stats["stopped"] or f"{len(stats['problems']):,} of the pages could not be fetched or read."
        advice = "The warehouse is as it was. Crawl again to fetch only what is missing."
        raise Archive(home).refusal(f"{summary} {advice}", stats["problems"])
    if stats["stopped"]:
        raise UserError(stats["stopped"])
    return stats["pages_asked"]


def fetch_weather(home: Home) -> tuple[int, str]:
    """Returns how many days were asked for, and any trouble: an outage at Open-Meteo must not hold up the cards."""
    if not Record.of(home):
        return 0, ""
    stats = _run_spider(home, "weather")
    trouble = next(iter(stats["problems"].values()), stats["stopped"])
    if trouble:
        print(f"Some weather is missing, and the next crawl will ask for it again: {trouble}", file=sys.stderr)
    return stats["pages_asked"], trouble


def store_archive(home: Home) -> Summary | None:
    """Store all that the archive holds, or else nothing. None in a home that has never been crawled."""
    with home.lock("crawl"):
        if not (record := Record.of(home)):
            return None
        archive = Archive(home)
        parsed, unreadable = read_archive(home, archive)
        history = assemble(parsed)
        # An old card cannot be fetched again, and its result has taken its place.
        faults = [(page, why) for page, why in unreadable.items() if page.kind != "card" or page.day >= record.today]
        faults = faults or [*fallen_fill_rates(history, parsed, record.today), *broken_rules(history)]
        problems = {str(page): f"{why} ({page.url(record.site)})" for page, why in faults if not archive.skips(page)}
        if problems:
            raise archive.refusal(f"{len(problems):,} of the pages cannot be trusted, so nothing was stored.", problems)
        summary = add_history(home, history, record.kind)
        archive.problem_list.unlink(missing_ok=True)
        return replace(summary, notes=tuple(gaps(history)))


def _run_spider(home: Home, name: str, **arguments: object) -> dict[str, Any]:
    """Scrapy runs once in a process, and exits with 0 whatever happened: the spider's own stats are its verdict."""
    with TemporaryDirectory() as folder:
        report = Path(folder) / "stats.json"
        given = {"home": home.root, "report": report, **arguments}
        options = [f"-a{key}={value}" for key, value in given.items() if value]
        subprocess.run(
            [sys.executable, "-m", "scrapy", "crawl", name, *options],
            env=os.environ | {"SCRAPY_SETTINGS_MODULE": "scrapy_project.settings"},
            cwd=folder,  # since `-m` imports from the current folder first
            check=False,
        )
        if not report.exists():
            return {"stopped": "The crawl ended early. Crawl again to resume it.", "problems": {}, "pages_asked": 0}
        return json.loads(report.read_text())
