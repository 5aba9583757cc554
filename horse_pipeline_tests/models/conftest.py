import shutil
from datetime import date

import polars as pl
import pytest

from horse_pipeline.home import Home
from horse_pipeline.models import live
from horse_pipeline.models.fitting import fit
from horse_pipeline.models.training_set import TrainingSet
from horse_pipeline_tests.quick import QUICK_BLEND, QUICK_FORM

TEST_FROM = date(2017, 8, 1)


@pytest.fixture(scope="session")
def training(simulated_features):
    return TrainingSet.before(simulated_features, TEST_FROM, QUICK_FORM)


@pytest.fixture(scope="session")
def later(simulated_features):
    return simulated_features.filter(pl.col("date") >= TEST_FROM)


@pytest.fixture(scope="session")
def form(training):
    return fit(training).predictor


@pytest.fixture(scope="session")
def blend(simulated_features):
    return fit(TrainingSet.before(simulated_features, TEST_FROM, QUICK_BLEND)).predictor


@pytest.fixture(scope="session")
def _home_with_champion(tmp_path_factory, simulated_features):
    home = Home.at(tmp_path_factory.mktemp("original") / "a home, 100% 馬")
    assert live.renew(home, simulated_features, QUICK_FORM).objection is None
    return home


@pytest.fixture
def stocked(_home_with_champion, tmp_path):
    """A copy of a home whose `form` champion has learnt every simulated race."""
    return Home.at(shutil.copytree(_home_with_champion.root, tmp_path / "a copy, 100% 馬"))
