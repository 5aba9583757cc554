import json
import subprocess
import sys

import polars as pl
import pytest
from horse_pipeline.assets.keeping import read_kept
from horse_pipeline.assets.running import instance_of, run_job

from horse_pipeline.definitions import defs
from horse_pipeline.models import mlflow_store
from horse_pipeline.warehouse.store import add_history, read_history
from horse_pipeline_tests.processes import cli
from horse_pipeline_tests.system.conftest import SMALL_DEMO, ask, trainings

pytestmark = pytest.mark.slow


def test_the_demo_builds_every_asset_and_says_that_it_is_simulated(demo):
    home, output = demo
    graph = defs.resolve_asset_graph()
    expected = {key for key in graph.materializable_asset_keys if graph.get(key).group_name not in ("crawl", "studies")}
    with instance_of(home) as instance:
        built = instance.get_latest_materialization_events(expected)
    assert [key for key in expected if not built[key].asset_materialization.metadata] == []
    assert "SIMULATED" in output
    assert str(home.reports / "backtest.html") in output
    pages = list(home.reports.rglob("*.html"))
    assert len(pages) >= 5
    assert all("simulated" in page.read_text().lower() for page in pages)


def test_predictions_are_out_of_sample_and_one_for_each_starter_and_model(demo):
    home, _ = demo
    starters = ask(home, "select count(*) from runners where date > '2016-08-01' and status not like 'W%'")[0][0]
    assert ask(
        home, "select model, count(*), bool_and(trained_through < date) from predictions group by 1 order by 1"
    ) == [
        ("blend", starters, True),
        ("form", starters, True),
    ]
    assert ask(
        home, "select count(*) > 0 from glicko_ratings join imputed_runners using (date, race_no, horse_id)"
    ) == [(True,)]
    assert {client.name for client in mlflow_store.connect(home).search_registered_models()} == {"form", "blend"}


def test_a_run_with_nothing_changed_does_no_work_through_either_door(demo, finished):
    assert "Nothing has changed" in cli(demo[0], *SMALL_DEMO)
    before = len(trainings(finished))
    result = run_job(finished, "run")
    reused = [
        event.materialization.metadata.get("was_up_to_date") for event in result.get_asset_materialization_events()
    ]
    assert len([each for each in reused if each]) >= 10
    assert all(each.value for each in reused if each)
    assert len(trainings(finished)) == before


def test_a_corrected_result_is_scored_and_a_deleted_report_is_written_again(finished):
    before = read_kept(finished, "backtest_report")
    history = read_history(finished)
    corrected = history.where(pl.col("date") == history.dividends["date"][-1])
    add_history(
        finished, corrected.of(dividends=corrected.dividends.with_columns(pl.col("dividend_hkd") * 2)), "simulated"
    )
    (finished.reports / "analysis.html").unlink()
    assert "Training" not in cli(finished, "run")
    assert (read_kept(finished, "backtest_report")["place_return"] > before["place_return"]).all()
    assert (finished.reports / "analysis.html").exists()


def test_the_options_reach_mlflow_and_the_warehouse(finished):
    period = ("--test-from", "2017-01-01", "--test-to", "2017-04-30")
    cli(finished, "run", "--model", "perceptron", "--rating", "glicko", "--seed", 3, *period)
    newest = trainings(finished)[0].data
    assert [newest.params[name] for name in ("architecture", "rating_system", "seed")] == ["perceptron", "glicko", "3"]
    assert "test_r2" in newest.metrics
    within = "bool_and(date between '2017-01-01' and '2017-04-30')"
    assert ask(finished, f"select model, {within} from predictions group by 1") == [("perceptron", True)]


def test_the_independent_scorer_agrees_with_the_report_on_real_races(home, shared):
    """On the last tuning season, since later ones are to be scored rarely."""
    cli(home, "import", shared / "data/hkjc")
    cli(home, "run", "--test-from", "2020-08-01", "--test-to", "2021-07-31")
    window = ("--from", "2020-08-01", "--to", "2021-07-31", "--json")
    scored = subprocess.check_output([sys.executable, shared / "tools/score.py", home.warehouse, *window])
    theirs = {row["model"].strip("()"): row for row in json.loads(scored)}
    for ours in read_kept(home, "backtest_report").to_dicts():
        their = theirs[ours["model"]]
        expected = [their[name] for name in ("races", "r2", "top1", "top_pick_roi")]
        assert [ours[name] for name in ("races", "r2", "top_pick_wins", "win_return")] == pytest.approx(expected)
    assert 0.16 < theirs["form"]["r2"] < theirs["market"]["r2"] < theirs["blend"]["r2"]
