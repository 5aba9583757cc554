import polars as pl
import pytest
from polars.testing import assert_frame_equal

from horse_pipeline.features.snapshot import Snapshot, cached_snapshot
from horse_pipeline.features.table import features_of
from horse_pipeline.warehouse.schema import HAS_RUN, RUNNER_KEY

RATINGS = ["ability", "glicko"]


@pytest.fixture(scope="module")
def day(simulated):
    return simulated.races["date"].unique().sort()[-12]


@pytest.fixture(scope="module")
def card(simulated, day):
    return simulated.as_of(day)


@pytest.fixture(scope="module")
def snapshot(simulated, day, tmp_path_factory):
    file = tmp_path_factory.mktemp("snapshot") / "snapshot.zip"
    Snapshot.of(simulated, day, RATINGS).save(file)
    return Snapshot.load(file)


def changed(card, day):
    """The card after a scratching, a rider never seen before, and a horse never seen before."""
    is_first_race = (pl.col("date") == day) & (pl.col("race_no") == 1)

    def instead(number, column, value):
        return pl.when(is_first_race, pl.col("horse_no") == number).then(pl.lit(value)).otherwise(column).alias(column)

    runners = card.runners.with_columns(
        instead(1, "status", "WV"), instead(2, "jockey", "A Newcomer"), instead(3, "horse_id", "HK_2017_Z999")
    )
    return card.replace(runners=runners.sort(RUNNER_KEY))


def assert_as_replayed(snapshot, card):
    replayed = features_of(card, RATINGS).filter(date=snapshot.day)
    assert replayed.height > 50
    assert_frame_equal(snapshot.features(card), replayed, abs_tol=1e-4)


def test_a_card_gets_what_a_replay_gives(snapshot, card):
    assert_as_replayed(snapshot, card)


def test_so_does_a_changed_card(snapshot, card, day):
    assert_as_replayed(snapshot, changed(card, day))


def test_so_does_a_card_with_no_history_before_it(simulated):
    first = simulated.races["date"].min()
    assert_as_replayed(Snapshot.of(simulated, first, RATINGS), simulated.as_of(first))


def test_one_race_is_enough(snapshot, card):
    race = card.replace(runners=card.runners.filter(race_no=3))
    assert_frame_equal(snapshot.features(race), snapshot.features(card).filter(race_no=3))


def test_winners_run_to_higher_figures_and_are_rated_higher_afterwards(snapshot, simulated):
    runs = snapshot.figures.join(simulated.runners.filter(HAS_RUN), on=RUNNER_KEY)
    assert runs.height == snapshot.figures.height
    gains = pl.col("figure_points", "rating_points_after") - pl.col("rating_points")
    winners, tenths = (runs.filter(place=place).select(gains.mean()).row(0) for place in (1, 10))
    assert winners[0] > winners[1] > 0 > tenths[1] > tenths[0]
    assert set(snapshot.horses["horse_id"]) == set(runs["horse_id"])


def test_the_cache_outlasts_a_change_of_card_but_not_of_the_past(home, card, day, monkeypatch):
    built, build = [], Snapshot.of
    monkeypatch.setattr(Snapshot, "of", lambda *arguments: built.append(1) or build(*arguments))
    for history in (card, changed(card, day)):
        cached_snapshot(home, history, day, ["ability"])
    assert len(built) == 1
    (home.work / "snapshot.zip").write_bytes(b"damaged")
    cached_snapshot(home, card, day, ["ability"])
    cached_snapshot(home, card.replace(trials=card.trials[1:]), day, ["ability"])
    assert len(built) == 3
