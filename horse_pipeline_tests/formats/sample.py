"""A small simulated home with one of everything that users store: tables, forecasts, pages and models."""

import shutil
from dataclasses import replace
from tempfile import TemporaryDirectory

import polars as pl

from horse_pipeline.features.table import features_of
from horse_pipeline.home import Home
from horse_pipeline.models.live import renew
from horse_pipeline.raceday.predict import predict
from horse_pipeline.sources.simulator import as_card, simulate
from horse_pipeline.warehouse.store import add_history
from horse_pipeline_tests.crawling.support import days_of, fill_archive
from horse_pipeline_tests.files import write_odds
from horse_pipeline_tests.quick import QUICK_BLEND, QUICK_FORM


def write_sample(sample):
    history = simulate(1, 54, races_per_meeting=2)
    first, *_, last = days_of(history)
    known = as_card(history, last)
    with TemporaryDirectory() as scratch:
        home = Home.at(scratch)
        add_history(home, known, "simulated")
        for architecture in (QUICK_FORM, QUICK_BLEND):
            tiny = replace(architecture, members=1, options={"width": 4})
            (sample / "models" / tiny.name).mkdir(parents=True)
            renew(home, features_of(known, tiny.ratings), tiny).model.predictor.save(sample / "models" / tiny.name)
        predict(home, odds=write_odds(history, last, home.root / "odds.csv"))
        meeting = history.where(pl.col("date") == first)
        fill_archive(home, meeting.replace(horses=meeting.horses.join(meeting.runners, on="horse_id", how="semi")))
        for folder in (home.tables, home.pages):
            shutil.copytree(folder, sample / folder.name, ignore=shutil.ignore_patterns("published.json", "*_empty-*"))
