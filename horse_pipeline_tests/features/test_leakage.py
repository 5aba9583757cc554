"""Nothing that became known on or after a race day may change what was said about it beforehand.

The comparison takes in every column of every feature group and rating system, and the future is hidden by each table's
own declaration, so new features and new tables are covered as they come.
"""

from dataclasses import replace
from datetime import date, timedelta

import polars as pl
import pytest
from polars.testing import assert_frame_equal

from horse_pipeline.features import groups
from horse_pipeline.features.encoding import group_of
from horse_pipeline.features.table import features_of
from horse_pipeline.models.fitting import fit
from horse_pipeline.models.training_set import TrainingSet
from horse_pipeline.ratings.ability import reports
from horse_pipeline.ratings.ability.words import Texts
from horse_pipeline.ratings.systems import SYSTEMS
from horse_pipeline.sources.simulator import as_card
from horse_pipeline.warehouse import past as past_module
from horse_pipeline.warehouse.schema import HAS_RUN, RACE_KEY, RUNNER_KEY, SAME_DAY
from horse_pipeline.warehouse.tables import TABLES
from horse_pipeline_tests.quick import QUICK_BLEND, QUICK_FORM


def with_another_future(history, day):
    """What was known before the day, with that day's results scrambled. Horses that had not run yet are gone."""

    def scrambled(name):
        table, rows = TABLES[name], history.tables[name]
        known = table.as_of(rows, day)
        if not table.results or "date" not in rows:
            return known
        is_moved = HAS_RUN if name == "runners" else pl.lit(True)
        results = (
            pl.when(is_moved).then(pl.col(column).shuffle(seed).over(is_moved)).otherwise(column)
            for seed, column in enumerate(table.results)
        )
        today = rows.filter(table.known_from <= day, date=day).with_columns(results)
        return pl.concat([known.filter(pl.col("date") != day), today]).sort(table.key)

    other = history.replace(**{name: scrambled(name) for name in history.tables})
    return other.replace(horses=other.horses.join(other.runners, on="horse_id", how="semi", maintain_order="left"))


def changed_features(first, second, day):
    first, second = (features.filter(date=day) for features in (first, second))
    assert first.height > 50
    assert_frame_equal(first.select(RUNNER_KEY), second.select(RUNNER_KEY))
    assert not first["place"].equals(second["place"])
    # A column that only later rows give rise to must be empty until then.
    second = second.with_columns(
        pl.lit(None, first[name].dtype).alias(name) for name in first.columns if name not in second
    )
    return [name for name in first.columns if group_of(name) and not first[name].equals(second[name])]


@pytest.fixture(scope="module")
def day(simulated):
    return simulated.races["date"].unique().sort()[-12]


@pytest.fixture(scope="module")
def history(simulated, day):
    """Some of the day's runners also trial on the day, and their last runs' comments are not out yet."""
    runners = simulated.runners.filter(HAS_RUN, date=day)["horse_id"]
    batch = simulated.trials.head(8).with_columns(
        date=day, venue=pl.lit("CH"), trial_no=pl.lit(40), horse_id=runners[:8]
    )
    earlier = simulated.runners.filter(HAS_RUN, pl.col("date") < day)["date"].max()
    quick = simulated.runners.filter(HAS_RUN, date=day, race_no=1).with_columns(date=day - timedelta(3))
    assert earlier < day - timedelta(3)
    race = simulated.races.filter(date=day, race_no=1).with_columns(date=day - timedelta(3))
    unpublished = quick.select(*RUNNER_KEY, comment=pl.lit("Raced three wide, badly blocked, eased down. (Lame)"))
    added = {"trials": batch, "runners": quick, "races": race, "comments": unpublished}
    return simulated.replace(
        **{
            name: TABLES[name].conform(pl.concat([simulated.tables[name], TABLES[name].conform(rows)]))
            for name, rows in added.items()
        }
    )


@pytest.fixture(scope="module")
def whole(history):
    return features_of(history, SYSTEMS)


@pytest.fixture(scope="module")
def altered(history, day):
    return features_of(with_another_future(history, day), SYSTEMS)


def test_features_do_not_depend_on_the_days_results_or_on_later_days(whole, altered, day):
    assert {*groups.GROUPS, *SYSTEMS} - {"own"} <= {group_of(name) for name in whole.columns}
    assert changed_features(whole, altered, day) == []


def test_a_card_gets_the_features_that_its_races_have_once_run(history, whole, day):
    assert changed_features(whole, features_of(as_card(history, day), SYSTEMS), day) == []


def test_a_comment_counts_from_the_day_on_which_it_was_seen(history, whole, day):
    def noted(features):
        return features.filter(date=day, race_no=1)["comments.vet"].to_list()

    seen = history.comments.with_columns(pl.col("seen_on").fill_null(day))
    assert set(noted(whole)) == {None}
    assert set(noted(features_of(history.replace(comments=seen), []))) == {1}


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


@pytest.mark.parametrize("column", ["gear", "official_rating"])
def test_which_runner_has_a_blank_cell_tells_nothing(simulated, column):
    def blanked(place):
        is_blank = (pl.col("place") == place).fill_null(False) & (pl.col("race_no") % 2 == 0)
        has_both = pl.col("place").eq(1).any().over(RACE_KEY) & pl.col("place").eq(5).any().over(RACE_KEY)
        runners = simulated.runners.with_columns(pl.when(~(is_blank & has_both)).then(column))
        assert runners[column].null_count() > simulated.runners[column].null_count()
        return features_of(simulated.replace(runners=runners), ["ability"])

    assert_frame_equal(blanked(1), blanked(5), check_exact=True)


def leaks(history, day, ratings=()):
    return changed_features(*(features_of(each, ratings) for each in (history, with_another_future(history, day))), day)


PLANTED = {
    "todays odds": lambda past: pl.lit(past._rows["win_odds"]),
    "the jockeys whole record": lambda past: pl.lit(past._rows.select(pl.mean("won").over("jockey")).to_series()),
    "runs still to come": lambda past: pl.len().over("horse_id"),
    "a trial measured against later ones": lambda past: past.table(
        "trials", lambda rows: rows.with_columns(pl.mean("finish_time_s").over("horse_id"))
    ).last("finish_time_s"),
}


@pytest.mark.parametrize("leak", PLANTED)
def test_a_planted_leak_is_caught(history, day, monkeypatch, leak):
    monkeypatch.setitem(groups.GROUPS, "planted", groups.Group(lambda past: {"leak": PLANTED[leak](past)}, "planted"))
    assert leaks(history, day) == ["planted.leak"]


@pytest.mark.parametrize(("table", "known_from"), [("trials", SAME_DAY), ("comments", SAME_DAY + timedelta(1))])
def test_a_table_that_is_read_too_early_is_caught(history, day, monkeypatch, table, known_from):
    monkeypatch.setattr(past_module, "TABLES", {**TABLES, table: replace(TABLES[table], known_from=known_from)})
    assert {table, "ability"} <= {group_of(name) for name in leaks(history, day, ["ability"])}


def test_words_that_are_fitted_on_the_test_period_are_caught(history, day, monkeypatch):
    class Hindsight(Texts):
        def scores(self, season, outcome, prior_variance):
            return super().scores(season + 99, outcome, prior_variance)

    monkeypatch.setattr(reports, "Texts", Hindsight)
    assert {"ability.trial_words", "ability.comment_words"} <= set(leaks(history, day, ["ability"]))


def test_an_age_read_in_hindsight_is_caught(simulated, day, monkeypatch):
    def with_hindsight(history):
        has_age = pl.col("horse_id").is_in(history.horses.drop_nulls("age")["horse_id"].to_list())
        monkeypatch.setitem(groups.GROUPS, "planted", groups.Group(lambda past: {"has_age": has_age}, "planted"))
        return features_of(history, [])

    features = [with_hindsight(history) for history in (simulated, with_another_future(simulated, day))]
    assert changed_features(*features, day) == ["planted.has_age"]


@pytest.mark.slow
def test_nothing_leaks_in_the_real_history(real_history, shared):
    from horse_pipeline_tests.files import read_layout

    more, day = read_layout(shared / "data/hkjc-more"), date(2018, 3, 18)
    history = real_history.replace(trials=more.trials, comments=more.comments)
    history = history.where(pl.col("date").is_between(date(2015, 8, 1), date(2019, 8, 1)))
    features = [features_of(each, ["ability"]) for each in (history, with_another_future(history, day))]
    assert features[0].filter(date=day)["ability.trial_words"].std() > 0
    assert changed_features(*features, day) == []
    assert_frame_equal(*(predicted(each, day, QUICK_FORM) for each in features), check_exact=True)
