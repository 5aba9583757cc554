"""What a home stores opens whole elsewhere, with nothing but the stored files."""

import shutil

import polars as pl
import pytest

from horse_pipeline.crawling.crawl import store_archive
from horse_pipeline.features.table import features_of
from horse_pipeline.models.predictor import Predictor
from horse_pipeline.raceday.record import read_record
from horse_pipeline.warehouse.schema import RUNNER_KEY
from horse_pipeline.warehouse.store import read_history, read_table
from horse_pipeline_tests.formats.sample import write_sample
from horse_pipeline_tests.system.conftest import ask


@pytest.fixture(scope="module")
def sample(tmp_path_factory):
    folder = tmp_path_factory.mktemp("sample")
    write_sample(folder)
    return folder


@pytest.fixture
def copied(sample, home):
    shutil.copytree(sample, home.root)
    return home


def test_the_tables_open_whole_and_are_published(copied):
    stored = {path.name.split("-")[0]: pl.read_parquet(path) for path in copied.tables.glob("*.parquet")}
    for name in ("races", "runners", "horses", "dividends", "weather", "forecasts"):
        assert read_table(copied, name).select(stored[name].columns).equals(stored[name])
        assert ask(copied, f"select count(*) from {name}") == [(stored[name].height,)]
        assert stored[name].height


def test_the_archived_pages_are_read(copied):
    read_history(copied)
    assert store_archive(copied).tables["races"].total == read_history(copied).races.height
    shutil.rmtree(copied.tables)
    assert store_archive(copied).tables["races"].added == len(list(copied.pages.glob("result/*"))) > 0


@pytest.mark.parametrize("name", ["form", "blend"])
def test_a_model_still_gives_the_forecast_that_it_gave(copied, name):
    model = Predictor.load(copied.root / "models" / name)
    then = read_record(copied)[0].filter(model=name)
    rows = features_of(read_history(copied), model.ratings).drop("win_odds")
    now = model.predict(rows.join(then.select(*RUNNER_KEY, win_odds="current_odds"), on=RUNNER_KEY).sort(RUNNER_KEY))
    assert now["win_probability"].to_list() == pytest.approx(then.sort(RUNNER_KEY)["win_probability"], abs=0.02)
