import shutil
from dataclasses import replace

import mlflow
import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

from horse_pipeline.errors import UserError
from horse_pipeline.home import Home
from horse_pipeline.models import live, mlflow_store, tensor_store, tracking
from horse_pipeline_tests.models.conftest import TEST_FROM
from horse_pipeline_tests.quick import QUICK_FORM


def test_a_training_is_one_run_that_holds_its_settings_curves_and_model(home, training, later, form):
    tensor_store.put(home, training)
    model = tracking.trained(home, training)
    assert list(home.work.rglob("*.npz")) == []
    tracking.log_test_metrics(home, model.predictor, model.predictor.score(later))
    client, run_id = mlflow_store.connect(home), model.run.info.run_id
    logged = client.get_run(run_id).data
    expected = {"architecture": "form", "rating_system": "ability+elo_mmr", "data_version": training.version}
    assert expected.items() <= logged.params.items()
    assert "jockey" in logged.params["features"]
    assert {"test_r2", "test_log_loss", "test_accuracy"} <= set(logged.metrics)
    assert [point.step for point in client.get_metric_history(run_id, "validation_loss")] == [1, 2, 3]
    loaded = mlflow.pyfunc.load_model(model.model_uri).predict(later.to_pandas())
    np.testing.assert_allclose(loaded["win_probability"], form.predict(later)["win_probability"])

    assert tracking.trained(home, training).run.info.run_id == run_id
    corrected = replace(training, rows=training.rows.with_columns(pl.col("draw.stall").reverse()))
    assert tracking.finished_run(home, corrected, 0) is None
    assert tracking.finished_run(home, training, 1) is None


def test_only_a_sound_model_becomes_champion_and_it_moves_with_its_home(home, simulated_features, later, tmp_path):
    with pytest.raises(UserError, match="horse-pipeline run"):
        live.live_model(home, "form")
    first = live.renew(home, simulated_features.filter(pl.col("date") < TEST_FROM), QUICK_FORM)
    assert live.live_model(home, "form").version == first.model.run.info.run_id

    is_recent = pl.col("date") >= TEST_FROM
    upside_down = simulated_features.with_columns(pl.when(is_recent).then(pl.col("place").reverse()).otherwise("place"))
    assert live.renew(home, upside_down, QUICK_FORM).objection
    assert live.live_model(home, "form").version == first.model.run.info.run_id

    second = live.renew(home, simulated_features, QUICK_FORM)
    moved = Home.at(shutil.move(home.root, tmp_path / "moved"))
    assert_frame_equal(live.live_model(moved, "form").predict(later), second.model.predictor.predict(later))


def test_a_challenger_is_measured_against_the_market_on_its_own_races():
    champion = {"held_out_r2": 0.17, "held_out_market_r2": 0.19, "held_out_races": 800}
    hard_months = champion | {"held_out_r2": 0.13, "held_out_market_r2": 0.15}
    assert live.objection(hard_months, {"r2": 0.14}, champion, sees_odds=False) is None
    assert "below the champion" in live.objection(
        champion | {"held_out_r2": 0.13}, {"r2": 0.14}, champion, sees_odds=False
    )


def test_a_blend_that_is_worse_than_its_odds_is_not_promoted():
    champion = {"held_out_r2": 0.195, "held_out_market_r2": 0.19, "held_out_races": 800}
    assert live.objection(champion | {"held_out_r2": 0.19}, {"r2": 0.2}, champion, sees_odds=True) is None
    assert "odds that it reads" in live.objection(
        champion | {"held_out_r2": 0.18}, {"r2": 0.2}, champion, sees_odds=True
    )
