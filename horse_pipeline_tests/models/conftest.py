from datetime import date

import polars as pl
import pytest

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
