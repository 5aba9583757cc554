from dataclasses import replace

import numpy as np
import polars as pl
import pytest

from horse_pipeline.models.catalogue import LIGHTGBM
from horse_pipeline.models.fitting import fit
from horse_pipeline.models.metrics import measure, measure_with_references
from horse_pipeline.models.predictor import Predictor
from horse_pipeline.models.training_set import TrainingSet
from horse_pipeline_tests.models.conftest import TEST_FROM

TREES = replace(LIGHTGBM, epochs=3, finishing_epochs=1)


def test_the_trees_start_from_the_filter_improve_on_it_and_reload_the_same(training, later, tmp_path):
    def r2_over_filter(predictor):
        rows = predictor.score(later)
        return measure_with_references(rows)["r2_over_filter"]

    idle = fit(replace(training, architecture=replace(TREES, learning_rate=1e-9, epochs=1))).predictor
    assert r2_over_filter(idle) == pytest.approx(0, abs=1e-4)
    trees = fit(replace(training, architecture=TREES)).predictor
    assert r2_over_filter(trees) > 0
    trees.save(tmp_path)
    np.testing.assert_array_equal(*(m.score(later)["win_probability"] for m in (trees, Predictor.load(tmp_path))))


def test_the_trees_learn_a_planted_signal_without_odds_or_ratings_and_stop_at_their_best_epoch(simulated_features):
    is_tipped = (pl.col("place") == 1).fill_null(False).cast(pl.Float32)
    features = simulated_features.with_columns(is_tipped.alias("gear.tip"), win_odds=None)
    architecture = replace(TREES, inputs=("gear.tip", "draw"), ratings=())
    model = fit(TrainingSet.before(features, TEST_FROM, architecture)).predictor
    assert measure(model.score(features.filter(pl.col("date") >= TEST_FROM)))["accuracy"] > 0.97

    noise = replace(architecture, inputs=("draw",), epochs=50, patience=2, learning_rate=0.5, finishing_epochs=0)
    result = fit(TrainingSet.before(features, TEST_FROM, noise))
    assert len(result.curve) == result.best_epoch + 2
    assert result.predictor.scorer.booster.num_trees() == 10 * result.best_epoch
