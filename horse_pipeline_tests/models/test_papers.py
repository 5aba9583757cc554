"""The papers' networks, on invented races that one number and the jockey decide."""

from dataclasses import replace
from datetime import date, timedelta

import numpy as np
import polars as pl
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from horse_pipeline.errors import UserError
from horse_pipeline.features.encoding import Encoder, chosen
from horse_pipeline.features.table import build_features
from horse_pipeline.features.tensors import RaceArrays
from horse_pipeline.home import Home
from horse_pipeline.models import papers
from horse_pipeline.models.batch import NetworkInputs, batch_of
from horse_pipeline.models.catalogue import architecture_named
from horse_pipeline.models.metrics import measure
from horse_pipeline.models.model_store import load_model
from horse_pipeline.models.networks.base import build_network
from horse_pipeline.models.tracking import trained
from horse_pipeline.models.training_set import TrainingSet
from horse_pipeline.warehouse.schema import RACE_KEY

FIRST_DAY = date(2020, 1, 1)
INPUTS = ("names.venue", "names.jockey", "race.distance_m", "fitness.body_weight_lb")
every_network = pytest.mark.parametrize("architecture", papers.PAPERS, ids=lambda architecture: architecture.name)


def planted(sizes, seed=0):
    """One race a day. Heavier horses and jockeys with higher numbers are faster."""
    random, race = np.random.default_rng(seed), np.repeat(np.arange(len(sizes)), sizes)
    weight, jockey = random.normal(size=len(race)), random.integers(4, size=len(race))
    distance = random.choice([1000, 1400, 2000], len(sizes))[race]
    number = np.concatenate([np.arange(size) + 1 for size in sizes])
    time_s = distance / 17 - 0.5 * weight - 0.2 * jockey + random.normal(0, 0.1, len(race))
    return pl.DataFrame(
        {
            "date": [FIRST_DAY + timedelta(int(day)) for day in race],
            "horse_id": [f"H{each:02d}" for each in number],
            "horse_no": number,
            "finish_time_s": time_s,
            "names.venue": np.where(race % 2, "ST", "HV"),
            "names.jockey": jockey.astype(str),
            "race.distance_m": distance,
            "fitness.body_weight_lb": weight,
            "career.starts": 1,
        }
    ).with_columns(
        race_no=1,
        has_run=True,
        place=pl.col("finish_time_s").rank("min").over("date"),
        margin=0.0,
        win_odds=pl.lit(None, pl.Float64),
    )


def small(architecture):
    return replace(architecture, inputs=INPUTS, ratings=(), epochs=8, least_steps=0, batch_races=32, finishing_epochs=0)


def untrained(architecture, races):
    training = planted([8] * 20)
    encoder = Encoder.fit(training, INPUTS)
    torch.manual_seed(0)
    network = build_network(small(architecture), encoder)
    network.prepare(batch_of(RaceArrays.of(training, encoder)))
    return network.eval(), batch_of(RaceArrays.of(races, encoder))


@pytest.fixture(scope="module")
def shared_home(tmp_path_factory):
    return Home.at(tmp_path_factory.mktemp("papers"))


@every_network
def test_it_learns_a_planted_signal_and_reloads_from_mlflow_to_the_same_predictions(architecture, shared_home):
    races, split = planted([6, 8, 7, 8] * 200), FIRST_DAY + timedelta(650)
    epochs = 25 if architecture is papers.PERCEPTRON else 5
    data = TrainingSet.before(races, split, replace(small(architecture), epochs=epochs))
    model, later = trained(shared_home, data), races.filter(pl.col("date") >= split)
    scored = model.predictor.score(later)
    assert measure(scored)["r2"] > 0.3
    assert load_model(shared_home, model.model_uri).predict(later).equals(model.predictor.predict(later))
    if "regression" in architecture.name or architecture is papers.TIME_DECODER:
        assert (scored["head_1"] - scored["finish_time_s"]).abs().mean() < 0.35


@every_network
@given(size=st.integers(2, 22), seed=st.integers(0, 99))
def test_a_field_of_any_size_is_scored_the_same_in_any_order_and_beside_any_other_race(architecture, size, seed):
    network, batch = untrained(architecture, planted([size, 24], seed))
    order = torch.randperm(size, generator=torch.Generator().manual_seed(seed))
    with torch.no_grad():
        padded = network(batch.inputs)[0, :size]
        alone = network(NetworkInputs(*(tensor[:1, order] for tensor in batch.inputs)))[0]
    assert padded[:, 0].std() > 0
    torch.testing.assert_close(alone, padded[order], atol=1e-5, rtol=1e-5)


@every_network
def test_empty_slots_and_a_horse_with_no_time_leave_the_loss_and_its_gradient_finite(architecture):
    stopped = pl.col("horse_no") == 2
    races = planted([3, 16]).with_columns(pl.when(~stopped).then(pl.col("finish_time_s", "place")).name.keep())
    network, batch = untrained(architecture, races)
    _, losses = network.train().step(batch)
    losses.sum().backward()
    assert losses.shape == (2,) and (losses > 0).all()
    assert all(weight.grad.isfinite().all() for weight in network.parameters())


@given(sizes=st.lists(st.integers(2, 16), min_size=1, max_size=4))
def test_the_pointer_writes_every_runner_once_and_its_favourite_first(sizes):
    network, batch = untrained(papers.POINTER, planted(sizes))
    with torch.no_grad():
        outputs, (taught, _) = network(batch.inputs), network.step(batch)
    torch.testing.assert_close(taught[..., 0], outputs[..., 0])  # first place is scored before any label is shown
    for race, size in zip(outputs, sizes, strict=True):
        score, written = race[:size].T
        assert sorted(written.tolist()) == list(range(1, size + 1))
        assert written[score.argmax()] == 1


def test_batch_normalisation_does_not_count_empty_slots():
    means = []
    for filler in (0.0, 5.0):
        network, batch = untrained(papers.NORMALISED_REGRESSION, planted([3, 14]))
        batch.inputs.numbers[~batch.inputs.mask] = filler
        network.train()(batch.inputs)
        means.append(network.slowness.layers[1].running_mean)
    assert means[0].any() and torch.equal(*means)


def test_the_rank_target_follows_the_time_difference():
    network, batch = untrained(papers.RANK_NETWORK, planted([2]).with_columns(finish_time_s=pl.Series([70.0, 70.1])))
    leads = torch.linspace(-2, 2, 41)
    losses = [network.loss(torch.tensor([[[lead], [0.0]]]), batch).item() for lead in leads]
    assert leads[np.argmin(losses)] == pytest.approx(0.1 / network.softness_s)


@pytest.mark.parametrize("architecture", [papers.PERCEPTRON, papers.TRANSFORMER], ids=["perceptron", "transformer"])
def test_a_classifier_seats_runners_by_number_or_else_in_order(architecture):
    races = planted([5])
    scores = []
    for number in (pl.col("horse_no"), pl.lit(None, pl.Int64), pl.col("horse_no") + 3):
        network, batch = untrained(architecture, races.with_columns(horse_no=number))
        scores.append(network(batch.inputs))
    assert torch.equal(scores[0], scores[1]) and not torch.equal(scores[0], scores[2])


def test_a_regression_refuses_a_history_without_times():
    races = planted([8] * 20).with_columns(finish_time_s=pl.lit(None, pl.Float64))
    network, batch = untrained(papers.REGRESSION, races)
    with pytest.raises(UserError, match="finishing times"):
        network.prepare(batch)


def test_every_input_of_the_papers_is_built_and_every_model_can_be_named(simulated):
    features = build_features(simulated.where(pl.col("date").rank("dense") < 5), {})
    assert features.n_unique(RACE_KEY) > 10
    for architecture in papers.PAPERS:
        assert architecture_named(architecture.name) is architecture
        assert [name for name in architecture.inputs if name != "odds" and not chosen(features.columns, [name])] == []
