"""A history written as the files that users bring, and compared with what is read back."""

import polars as pl
from polars.testing import assert_frame_equal

from horse_pipeline.sources.files.layout import read_contents
from horse_pipeline.warehouse.history import History
from horse_pipeline.warehouse.merge import merge
from horse_pipeline.warehouse.schema import IS_IN_FIELD, RACE_KEY
from horse_pipeline.warehouse.tables import TABLES
from horse_pipeline.warehouse.tables.races import RACES
from horse_pipeline.warehouse.tables.runners import RUNNERS

HEADERS = {column.name: column.header for table in TABLES.values() for column in table.columns if column.header}


def read_layout(path):
    """The history in a file, a folder or a zip, by itself."""
    contents = read_contents(path)
    history = contents.history(History.of())
    contents.findings.require_none()
    return merge(History.of(), history)


def write_layout(history, folder):
    """One CSV for each table that has rows, as `import` reads them. Returns the folder."""
    folder.mkdir(parents=True, exist_ok=True)
    for name, rows in history.items():
        if rows.height:
            _write(rows, folder / f"{name}.csv")
    return folder


def write_card(history, day, path):
    """The day's starters with their race's columns, their names and nothing of the result. Returns the path."""
    runners = history.runners.filter(IS_IN_FIELD, date=day).drop(RUNNERS.results)
    card = runners.join(history.races.drop(RACES.results), on=RACE_KEY)
    card = card.join(history.horses.select("horse_id", "name"), on="horse_id", how="left")
    return _write(card.sort("race_no", "horse_no"), path)


def write_odds(history, day, path):
    """The day's final odds, as `predict --odds` reads them. Returns the path."""
    runners = history.runners.filter(IS_IN_FIELD, date=day).sort("race_no", "horse_no")
    return _write(runners.select("race_no", "horse_no", odds=pl.col("win_odds")), path)


def _write(rows, path):
    rows.rename(HEADERS, strict=False).write_csv(path, time_format="%H:%M")
    return path


def assert_same_history(found, expected):
    for name, rows in expected.items():
        assert_frame_equal(getattr(found, name), rows, check_exact=True)
