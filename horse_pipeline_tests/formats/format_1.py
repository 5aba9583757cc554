"""Fills a home as a user of format 1 would. It runs on that release's code, which the test takes from git.

Arguments: the home, and a folder for the whole simulated history.
"""

import os
import sys
from pathlib import Path

import polars as pl

import horse_pipeline
from horse_pipeline.assets.commands import run_crawl, run_pipeline
from horse_pipeline.home import Home
from horse_pipeline.raceday.predict import predict
from horse_pipeline.sources import importing
from horse_pipeline.sources.simulator import simulate
from horse_pipeline_tests.crawling.support import days_of
from horse_pipeline_tests.files import write_layout, write_odds
from horse_pipeline_tests.replica import Replica

assert Path(horse_pipeline.__file__).is_relative_to(Path.cwd())
home, folder = Home.at(sys.argv[1]), Path(sys.argv[2])
history = simulate(1, 60, 3, seed=2)
for name, rows in history.items():
    rows.write_parquet(folder / f"{name}.parquet")
*_, crawled, day, _ = days_of(history)

# The replica's races are stored as simulated, and a home holds one kind of data.
add_history = importing.add_history
importing.add_history = lambda home, new, **options: add_history(home, new, "simulated", **options)

importing.import_path(home, write_layout(history.where(pl.col("date") < crawled), folder / "files"))
with Replica(history, day) as site:
    os.environ.update(http_proxy=site.url, https_proxy=site.url)
    run_crawl(home, first=crawled, site=site.url)
correction = (
    history.runners.filter(date=crawled, place=1).head(1).select("date", "race_no", "horse_id", body_weight=999)
)
correction.write_csv(folder / "correction.csv")
importing.import_path(home, folder / "correction.csv")
run_pipeline(home)
odds = write_odds(history, day, folder / "odds.csv")
pl.read_csv(odds).with_columns(pl.col("odds") * 1.4).write_csv(folder / "long-odds.csv")
assert predict(home, odds=folder / "long-odds.csv", stake="flat").bets.height
