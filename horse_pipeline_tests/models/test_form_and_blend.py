from dataclasses import replace
from datetime import date

import numpy as np
import polars as pl
import pytest
import torch
from hypothesis import example, given
from hypothesis import strategies as st
from polars.testing import assert_frame_equal

from horse_pipeline.errors import UserError
from horse_pipeline.features.tensors import RaceArrays
from horse_pipeline.models.batch import inputs_of
from horse_pipeline.models.explanation import importance
from horse_pipeline.models.fitting import fit
from horse_pipeline.models.lightning import NetworkTraining
from horse_pipeline.models.losses import win_loss
from horse_pipeline.models.metrics import measure
from horse_pipeline.models.networks.field_ensemble import FieldEnsemble
from horse_pipeline.models.predictor import FORMAT_VERSION, Predictor
from horse_pipeline.models.training_set import TrainingSet
from horse_pipeline.warehouse.schema import RACE_KEY, RUNNER_KEY
from horse_pipeline_tests.models.conftest import TEST_FROM
from horse_pipeline_tests.quick import QUICK_FORM


@given(size=st.integers(2, 16), seed=st.integers(0, 99))
@example(size=24, seed=0)
def test_any_field_sums_to_one_whatever_its_order_and_its_neighbours(form, blend, later, size, seed):
    field = later.unique("horse_id", maintain_order=True).sample(size, seed=seed)
    field = field.with_columns(date=date(2030, 1, 1), race_no=pl.lit(1, pl.Int32))
    for model in (form, blend):
        alone = model.predict(field).sort(RUNNER_KEY)
        beside = model.predict(pl.concat([later.filter(date=later["date"][0]), field.reverse()]))
        assert alone["win_probability"].sum() == pytest.approx(1)
        np.testing.assert_allclose(
            alone["win_probability"], beside.tail(size).sort(RUNNER_KEY)["win_probability"], atol=1e-5
        )


def test_both_models_learn_and_the_odds_help(form, blend, later):
    without, with_odds = (measure(model.score(later)) for model in (form, blend))
    assert 0.04 < without["r2"] < with_odds["r2"]
    assert with_odds["r2"] == pytest.approx(with_odds["market_r2"], abs=0.02)


@pytest.fixture(scope="module")
def tipped(simulated_features):
    """Features with a column that marks the winner, and a model that reads it and the draw."""
    features = simulated_features.with_columns((pl.col("place") == 1).cast(pl.Float32).alias("gear.tip"), win_odds=None)
    architecture = replace(QUICK_FORM, inputs=("gear.tip", "draw"), ratings=(), epochs=12, learning_rate=0.02)
    return fit(TrainingSet.before(features, TEST_FROM, architecture)).predictor, features.filter(
        pl.col("date") >= TEST_FROM
    )


def test_a_planted_signal_is_learnt_without_any_odds(tipped):
    model, rows = tipped
    assert measure(model.score(rows))["accuracy"] > 0.97
    assert model.predict(rows)["forecast_odds"].is_null().all()


def test_the_planted_signal_is_the_group_that_matters(tipped):
    model, rows = tipped
    losses = dict(importance([(model, rows)]).filter(pl.col("other_group").is_null())["group", "r2_loss"].rows())
    assert losses["gear"] > 0.5 > 0.05 > losses["draw"]


def test_the_same_seed_gives_the_same_model_and_another_seed_another(form, training, later):
    assert_frame_equal(fit(training).predictor.predict(later), form.predict(later), check_exact=True)
    assert not fit(training, seed=1).predictor.predict(later).equals(form.predict(later))


def test_training_stops_early_and_keeps_the_best_epoch(training):
    settings = {"epochs": 60, "patience": 2, "members": 1, "finishing_epochs": 0, "is_annealed": False}
    result = fit(replace(training, architecture=replace(QUICK_FORM, learning_rate=0.03, **settings)))
    assert len(result.curve) == result.best_epoch + 2 < 60
    architecture = replace(result.predictor.architecture, epochs=result.best_epoch)
    stopped_there = fit(replace(training, architecture=architecture)).predictor
    assert_frame_equal(*(model.predict(training.validation_rows) for model in (result.predictor, stopped_there)))
    assert training.rows["date"][0] < training.validation_from <= training.last_day < TEST_FROM


def test_places_and_forecast_odds_are_coherent(form, later):
    rows = form.predict(later).join(later.select(*RUNNER_KEY, "win_odds"), on=RUNNER_KEY)
    np.testing.assert_allclose(rows["position_probabilities"].list.sum(), 1, atol=1e-3)
    np.testing.assert_allclose(rows["position_probabilities"].list.first(), rows["win_probability"], atol=1e-3)
    assert set(rows.group_by(RACE_KEY).agg(pl.sum("place_probability").round(2))["place_probability"]) <= {2, 3}
    assert 0.7 < rows["win_odds"].is_between(rows["forecast_odds_low"], rows["forecast_odds_high"]).mean() < 0.9


def test_a_saved_model_predicts_the_same_and_a_newer_format_is_refused(blend, later, tmp_path):
    blend.save(tmp_path)
    assert_frame_equal(Predictor.load(tmp_path).predict(later), blend.predict(later), check_exact=True)
    saved = tmp_path / "model.json"
    saved.write_text(saved.read_text().replace(f'"format_version": {FORMAT_VERSION}', '"format_version": 999'))
    with pytest.raises(UserError, match="newer"):
        Predictor.load(tmp_path)


@pytest.mark.parametrize("name", ["form", "blend"])
def test_numpy_prices_with_the_network_that_torch_trains(request, later, name):
    model = request.getfixturevalue(name)
    races = RaceArrays.of(model.usable(later), model.encoder)
    module = FieldEnsemble(model.scorer, seed=0).eval()
    module.learnt.load_state_dict({name: torch.from_numpy(each) for name, each in model.scorer.weights.items()})
    trained = module(inputs_of(races)).detach().numpy()
    np.testing.assert_allclose(model.outputs(races)[:, races.mask], trained[:, races.mask], atol=1e-4)


def test_training_uses_one_thread_and_gives_the_others_back(training):
    seen, threads = [], torch.get_num_threads()
    torch.set_num_threads(2)
    NetworkTraining(training.encode(), seed=0).train(None, lambda: seen.append(torch.get_num_threads()))
    assert (set(seen), torch.get_num_threads()) == ({1}, 2)
    torch.set_num_threads(threads)


def test_dead_heaters_share_the_win_and_empty_slots_count_for_nothing():
    scores, place = torch.tensor([[0.5, 0.25, 0.25, 9]]).log(), torch.tensor([[1, 1, 3, torch.nan]])
    assert win_loss(scores, place).item() == pytest.approx(-(np.log(0.5) + np.log(0.25)) / 2)


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
def test_training_uses_a_gpu(training):
    torch.cuda.reset_peak_memory_stats()
    fit(training)
    assert torch.cuda.max_memory_allocated() > 0
