import json
import shutil
import subprocess
import sys
from dataclasses import replace
from datetime import date
from pathlib import Path

import polars as pl
import pytest
from filelock import FileLock
from polars.testing import assert_frame_equal

import horse_pipeline
from horse_pipeline.errors import UserError
from horse_pipeline.home import Home
from horse_pipeline.models import live, mlflow_store, soundness, tracking
from horse_pipeline.models.model_store import model_id
from horse_pipeline.models.training_set import TrainingSet
from horse_pipeline.warehouse.schema import RACE_KEY
from horse_pipeline_tests.quick import QUICK_FORM

SOUND = {
    **{"races": 800, "market_races": 800, "filter_races": 800, "accuracy": 0.29, "market_r2": 0.188},
    **{"r2": 0.166, "r2_low": 0.14, "r2_high": 0.19, "r2_over_market": -0.022, "r2_over_filter": 0.02},
}


def worse_by(loss):
    return SOUND | {name: value - loss for name, value in SOUND.items() if name.startswith("r2")}


def stored(home, name):
    (path,) = home.mlflow.rglob(name)
    return path


def edit_description(home, **changes):
    path = stored(home, "model.json")
    path.write_text(json.dumps(json.loads(path.read_text(encoding="utf-8")) | changes), encoding="utf-8")


def champion(client):
    return client.get_model_version_by_alias("form", "champion")


MISHAPS = {
    "weights deleted": lambda home, client: stored(home, "weights.npz").unlink(),
    "weights truncated": lambda home, client: (path := stored(home, "weights.npz")).write_bytes(
        path.read_bytes()[:999]
    ),
    "features changed": lambda home, client: edit_description(home, feature_version="other"),
    "earlier format": lambda home, client: edit_description(home, format_version=1),
    "run deleted": lambda home, client: client.delete_run(champion(client).run_id),
    "model deleted": lambda home, client: client.delete_logged_model(model_id(champion(client).source)),
    "version deleted": lambda home, client: client.delete_model_version("form", champion(client).version),
    "registered model deleted": lambda home, client: client.delete_registered_model("form"),
    "experiment deleted": lambda home, client: client.delete_experiment(mlflow_store.experiment_id(home)),
}


@pytest.mark.parametrize("mishap", MISHAPS)
def test_a_lost_or_stale_champion_is_not_served_and_is_trained_again(stocked, simulated_features, later, mishap):
    before = live.current(stocked, "form").predictor.predict(later)
    MISHAPS[mishap](stocked, mlflow_store.connect(stocked))
    assert live.current(stocked, "form") is None
    with FileLock(stocked.root / "locks" / "run"):  # as a crawl holds it
        served = live.serve(stocked, QUICK_FORM, lambda: simulated_features)
    assert served.is_sound
    assert live.current(stocked, "form").predictor.version == served.predictor.version
    assert_frame_equal(*(rows.drop("model_version") for rows in (served.predictor.predict(later), before)))


def test_a_copied_home_serves_its_own_files_without_importing_the_training_libraries(stocked, tmp_path):
    assert live.current(stocked, "form").is_sound
    copy = Home.at(shutil.copytree(stocked.root, tmp_path / "second copy"))
    stored(stocked, "weights.npz").unlink()
    code = (
        "import sys; from horse_pipeline.home import Home; from horse_pipeline.models import live; "
        "print(live.current(Home.at(sys.argv[1]), 'form').is_sound, *sys.modules)"
    )
    words = subprocess.check_output([sys.executable, "-c", code, copy.root], text=True).split()
    assert words[0] == "True"
    assert not {"mlflow", "torch", "pytorch_lightning", "lightgbm"} & set(words)


def test_a_changed_formula_outdates_a_model_and_a_comment_or_an_unread_rating_does_not(tmp_path):
    package = shutil.copytree(Path(horse_pipeline.__file__).parent, tmp_path / "horse_pipeline")
    code = "from horse_pipeline.models import catalogue, staleness; print(staleness.feature_version(catalogue.FORM))"

    def version_after(edits):
        for name, (old, new) in edits.items():
            source = (package / name).read_text(encoding="utf-8")
            assert old in source
            (package / name).write_text(source.replace(old, new, 1), encoding="utf-8")
        return subprocess.check_output([sys.executable, "-c", code], cwd=tmp_path, text=True).strip()

    harmless = {"features/table.py": ("\nimport", "\n# a note\nimport"), "ratings/glicko.py": ("1500.0", "1400.0")}
    assert version_after(harmless) == tracking.feature_version(QUICK_FORM)
    formula = {"features/subjects/form.py": ("past.last(", "past.first(")}
    assert version_after(formula) != tracking.feature_version(QUICK_FORM)


def test_an_unsound_challenger_leaves_the_champion_in_place(stocked, simulated_features):
    stamp, version = live.stamp(stocked), live.current(stocked, "form").predictor.version
    shuffled = simulated_features.with_columns(pl.col("place").shuffle(0).over(RACE_KEY))
    assert "uniform guess" in live.renew(stocked, shuffled, QUICK_FORM).objection
    assert (live.stamp(stocked), live.current(stocked, "form").predictor.version) == (stamp, version)


def test_a_first_model_with_too_few_races_is_provisional_until_a_sound_one_comes(stocked, simulated_features):
    client = mlflow_store.connect(stocked)
    client.delete_registered_model("form")
    few = simulated_features.join(simulated_features.select(RACE_KEY).unique(maintain_order=True).head(126), RACE_KEY)
    served = live.serve(stocked, QUICK_FORM, lambda: few)
    assert not served.is_sound
    assert "no edge or stake, because there are too few races" in served.record
    assert list(client.get_registered_model("form").aliases) == ["provisional"]
    stamp = live.stamp(stocked)
    assert live.renew(stocked, simulated_features, QUICK_FORM).objection is None
    assert list(client.get_registered_model("form").aliases) == ["champion"]
    assert live.stamp(stocked) != stamp


def test_a_champion_that_read_a_column_since_removed_gives_way_however_good_it_was(stocked, simulated_features):
    tipped = simulated_features.with_columns((pl.col("place") == 1).cast(pl.Float32).alias("gear.tip"))
    leaky = live.renew(stocked, tipped, replace(QUICK_FORM, learning_rate=0.03))
    honest = live.renew(stocked, simulated_features, QUICK_FORM)
    assert leaky.model.predictor.held_out["r2"] > honest.model.predictor.held_out["r2"] + 0.2
    assert (leaky.objection, honest.objection) == (None, None)
    assert live.current(stocked, "form").predictor.version == honest.model.predictor.version


def test_small_losses_cannot_add_up(stocked, simulated_features):
    def challenge(seed, loss):
        model = tracking.trained(stocked, TrainingSet.before(simulated_features, date.max, QUICK_FORM), seed)
        model.predictor.held_out = worse_by(loss)
        return live.challenge(stocked, model).objection

    mlflow_store.connect(stocked).delete_registered_model("form")
    assert challenge(0, 0) is None
    assert challenge(1, 0.012) is None
    assert "below that of a champion" in challenge(2, 0.024)


def test_soundness_is_judged_against_fixed_references():
    verdicts = [soundness.fault(worse_by(0.019 * step), sees_odds=False) for step in range(8)]
    assert verdicts[:2] == [None, None]
    assert all(verdicts[2:])
    assert "the ability rating alone" in soundness.fault(worse_by(0.03), sees_odds=False)
    assert soundness.fault(SOUND | {"r2_over_market": 0.0}, sees_odds=True) is None
    assert "final odds" in soundness.fault(SOUND | {"r2_over_market": -0.01}, sees_odds=True)
    assert soundness.in_words("form", SOUND, False) == (
        "On 800 races held out of its training, `form` picked 29% of the winners and scored R² 0.166 (0.140 to 0.190), "
        "against 0.188 for the final odds."
    )


def test_hard_months_are_no_setback():
    hard = worse_by(0.04) | {name: SOUND[name] for name in ("r2_over_market", "r2_over_filter")}
    assert soundness.setback(hard, [SOUND]) is None


@pytest.mark.parametrize(
    "damage",
    [
        lambda old: b"",
        lambda old: b"not a database" * 99,
        lambda old: old[: len(old) // 2],
        lambda old: old[:-40_960].ljust(len(old), b"x"),
    ],
    ids=["empty", "replaced", "truncated", "overwritten"],
)
def test_a_damaged_database_gets_advice(stocked, damage):
    path = mlflow_store.database_path(stocked)
    path.write_bytes(damage(path.read_bytes()))
    with pytest.raises(UserError, match=r"mlflow\.db is damaged.*rename it"):
        mlflow_store.connect(stocked)
