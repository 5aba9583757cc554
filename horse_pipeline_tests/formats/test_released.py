"""What each released format stored still opens. The samples are simulated, and are never made again once released."""

import shutil
from pathlib import Path

import polars as pl
import pytest

from horse_pipeline.crawling.crawl import store_archive
from horse_pipeline.features.table import features_of
from horse_pipeline.models.predictor import Predictor
from horse_pipeline.raceday.record import read_record
from horse_pipeline.warehouse.schema import FORMAT_VERSION, RUNNER_KEY
from horse_pipeline.warehouse.store import read_history, read_table
from horse_pipeline_tests.system.conftest import ask


@pytest.fixture(params=range(1, FORMAT_VERSION + 1))
def released(request, home):
    shutil.unpack_archive(Path(__file__).with_name(f"{request.param}.zip"), home.root)
    return home


def test_the_tables_open_whole_and_are_published(released):
    stored = {path.name.split("-")[0]: pl.read_parquet(path) for path in released.tables.glob("*.parquet")}
    for name in ("races", "runners", "horses", "dividends", "weather", "forecasts"):
        assert read_table(released, name).select(stored[name].columns).equals(stored[name])
        assert ask(released, f"select count(*) from {name}") == [(stored[name].height,)]
        assert stored[name].height


def test_the_archived_pages_are_read(released):
    read_history(released)
    assert store_archive(released).tables["races"].total == read_history(released).races.height
    shutil.rmtree(released.tables)
    assert store_archive(released).tables["races"].added == len(list(released.pages.glob("result/*"))) > 0


@pytest.mark.parametrize("name", ["form", "blend"])
def test_a_model_still_gives_the_forecast_that_it_gave(released, name):
    model = Predictor.load(released.root / "models" / name)
    then = read_record(released)[0].filter(model=name)
    rows = features_of(read_history(released), model.ratings).drop("win_odds")
    now = model.predict(rows.join(then.select(*RUNNER_KEY, win_odds="current_odds"), on=RUNNER_KEY).sort(RUNNER_KEY))
    assert now["win_probability"].to_list() == pytest.approx(then.sort(RUNNER_KEY)["win_probability"], abs=0.02)
