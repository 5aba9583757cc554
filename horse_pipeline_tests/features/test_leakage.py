"""Nothing that happens on or after a race day may change what was said about it beforehand.

The comparison takes in every column of every feature group and rating system, so new ones are covered as they come.
"""

from datetime import date

import polars as pl
import pytest
from polars.testing import assert_frame_equal

from horse_pipeline.features import groups
from horse_pipeline.features.encoding import group_of
from horse_pipeline.features.table import features_of
from horse_pipeline.models.fitting import fit
from horse_pipeline.models.training_set import TrainingSet
from horse_pipeline.ratings.systems import SYSTEMS
from horse_pipeline.sources.simulator import as_card
from horse_pipeline.warehouse.schema import HAS_RUN, RUNNER_KEY
from horse_pipeline.warehouse.tables.dividends import DIVIDENDS
from horse_pipeline.warehouse.tables.runners import RUNNERS
from horse_pipeline_tests.quick import QUICK_BLEND, QUICK_FORM


def with_another_future(history, day):
    """That day's results, odds and dividends are scrambled; later races, horses and sightings of ages are gone."""
    known = history.where(pl.col("date") <= day)
    ran_that_day = (pl.col("date") == day) & HAS_RUN

    def scrambled(names, is_chosen):
        return [
            pl.when(is_chosen).then(pl.col(name).shuffle(seed).over(is_chosen)).otherwise(name)
            for seed, name in enumerate(names)
        ]

    return known.replace(
        runners=known.runners.with_columns(scrambled(RUNNERS.results, ran_that_day)),
        dividends=known.dividends.with_columns(scrambled(DIVIDENDS.results, pl.col("date") == day)),
        horses=known.horses.join(known.runners, on="horse_id", how="semi").with_columns(
            pl.when(pl.col("age_seen_on") <= day).then(pl.col("age", "age_seen_on"))
        ),
    )


def changed_features(first, second, day):
    first, second = (features.filter(date=day) for features in (first, second))
    assert first.height > 50
    assert_frame_equal(first.select(RUNNER_KEY), second.select(RUNNER_KEY))
    assert not first["place"].equals(second["place"])
    return [name for name in first.columns if group_of(name) and not first[name].equals(second[name])]


@pytest.fixture(scope="module")
def day(simulated):
    return simulated.races["date"].unique().sort()[-12]


@pytest.fixture(scope="module")
def whole(simulated):
    return features_of(simulated, SYSTEMS)


@pytest.fixture(scope="module")
def altered(simulated, day):
    return features_of(with_another_future(simulated, day), SYSTEMS)


def test_features_do_not_depend_on_the_days_results_or_on_later_days(whole, altered, day):
    assert {*groups.GROUPS, *SYSTEMS} == {group_of(name) for name in whole.columns} - {""}
    assert changed_features(whole, altered, day) == []


def test_a_card_gets_the_features_that_its_races_have_once_run(simulated, whole, day):
    assert changed_features(whole, features_of(as_card(simulated, day), SYSTEMS), day) == []


def predicted(features, day, architecture):
    predictor = fit(TrainingSet.before(features, day, architecture)).predictor
    return predictor.predict(features.filter(date=day))


def test_forms_predictions_do_not_depend_on_them_either(whole, altered, day):
    assert_frame_equal(predicted(whole, day, QUICK_FORM), predicted(altered, day, QUICK_FORM), check_exact=True)


def test_blend_depends_on_the_days_odds_and_on_nothing_else_of_the_future(whole, altered, day):
    true_odds = altered.update(whole.select(*RUNNER_KEY, "win_odds"), on=RUNNER_KEY)
    expected = predicted(whole, day, QUICK_BLEND)
    assert_frame_equal(expected, predicted(true_odds, day, QUICK_BLEND), check_exact=True)
    assert not expected.equals(predicted(altered, day, QUICK_BLEND))


def test_a_later_gelding_does_not_reach_form_or_blend(simulated, simulated_features):
    gelded = simulated.replace(horses=simulated.horses.with_columns(pl.col("sex").shuffle(0)))
    other = features_of(gelded, QUICK_FORM.ratings)
    assert not other["names.sex"].equals(simulated_features["names.sex"])
    for architecture in (QUICK_FORM, QUICK_BLEND):
        versions = {TrainingSet.before(each, date.max, architecture).version for each in (other, simulated_features)}
        assert len(versions) == 1


PLANTED = {
    "todays odds": lambda past: pl.lit(past._rows["win_odds"]),
    "the jockeys whole record": lambda past: pl.lit(past._rows.select(pl.mean("won").over("jockey")).to_series()),
    "runs still to come": lambda past: pl.len().over("horse_id"),
}


@pytest.mark.parametrize("leak", PLANTED)
def test_a_planted_leak_is_caught(simulated, day, monkeypatch, leak):
    monkeypatch.setitem(groups.GROUPS, "planted", groups.Group(lambda past: {"leak": PLANTED[leak](past)}, "planted"))
    features = [features_of(history, []) for history in (simulated, with_another_future(simulated, day))]
    assert changed_features(*features, day) == ["planted.leak"]


def test_an_age_read_in_hindsight_is_caught(simulated, day, monkeypatch):
    def with_hindsight(history):
        has_age = pl.col("horse_id").is_in(history.horses.drop_nulls("age")["horse_id"].to_list())
        monkeypatch.setitem(groups.GROUPS, "planted", groups.Group(lambda past: {"has_age": has_age}, "planted"))
        return features_of(history, [])

    features = [with_hindsight(history) for history in (simulated, with_another_future(simulated, day))]
    assert changed_features(*features, day) == ["planted.has_age"]


@pytest.mark.slow
def test_nothing_leaks_in_the_real_history(real_history):
    history, day = real_history.where(pl.col("date").is_between(date(2015, 8, 1), date(2019, 8, 1))), date(2018, 3, 18)
    features = [features_of(each, SYSTEMS) for each in (history, with_another_future(history, day))]
    assert changed_features(*features, day) == []
    assert_frame_equal(*(predicted(each, day, QUICK_FORM) for each in features), check_exact=True)
