"""Small histories, and the replica's pages without its server."""

from datetime import datetime, time, timedelta
from functools import cache

import polars as pl
from polars.testing import assert_frame_equal

from horse_pipeline.seasons import HONG_KONG
from horse_pipeline.sources.simulator import simulate
from horse_pipeline.warehouse.history import History
from horse_pipeline.warehouse.schema import HAS_RUN
from horse_pipeline.warehouse.tables.runners import RUNNERS
from horse_pipeline_tests.replica.site import Site
from scrapy_project.archive import Archive
from scrapy_project.pages import Page
from scrapy_project.plan import Record

WEEK = timedelta(days=7)
ONLY_ON_CARDS = {"races": ["post_time"], "runners": ["claim_lb"], "horses": ["age_seen_on", "profile_read_on"]}


@cache
def season(seed=1):
    """Twice a week for a season, three races a meeting."""
    return simulate(1, races_per_meeting=3, seed=seed)


def opening(meetings, seed=1):
    """The season's first meetings, with only their horses."""
    history = season(seed).where(pl.col("date") <= days_of(season(seed))[meetings - 1])
    return history.replace(horses=history.horses.join(history.runners, on="horse_id", how="semi"))


def days_of(history):
    return history.races["date"].unique().sort().to_list()


def settled(history):
    """A day on which nothing in the history is recent."""
    return days_of(history)[-1] + 2 * WEEK + timedelta(days=1)


def race_pages(history, kind):
    return [Page.of_race(kind, *key) for key in history.races.select("date", "venue", "race_no").iter_rows()]


def html_of(site, page):
    reply = site.reply(page.url(""))
    return (site.reply(reply.headers["Location"]) if reply.status == 302 else reply).body


def changed(history, table, where, **values):
    """The history with new values in some rows of one table."""
    rows = getattr(history, table)
    new = {name: pl.when(where).then(pl.lit(value)).otherwise(name).alias(name) for name, value in values.items()}
    return History.of(**dict(history.items()) | {table: rows.with_columns(*new.values())})


def cancelled(history, race, why):
    history = changed(history, "races", race, cancellation=why, going=None)
    history = changed(history, "runners", race & HAS_RUN, **dict.fromkeys(RUNNERS.results) | {"status": "VOID"})
    return history.replace(dividends=history.dividends.filter(~race))


def fill_archive(home, history, today=None, edit=lambda page, html: html):
    """Archive a history's results, sectionals and horses, as a crawl would have."""
    site = Site(history, today or settled(history))
    horses = [Page("horse", horse_id) for horse_id in history.horses["horse_id"]]
    archive = Archive(home)
    for page in [*race_pages(history, "result"), *race_pages(history, "sectional"), *horses]:
        read_at = datetime.combine(site.today, time(9), HONG_KONG)
        archive.save(page, edit(page, html_of(site, page)).encode(), read_at)
    Record("http://127.0.0.1", "simulated", site.today, []).save(home)
    return archive


def assert_same(stored, history, tables=("races", "runners", "horses", "dividends", "weather")):
    """Equal in every column that the site still shows after a race."""
    for name in tables:
        unseen = ONLY_ON_CARDS.get(name, [])
        assert_frame_equal(getattr(stored, name).drop(unseen), getattr(history, name).drop(unseen))
