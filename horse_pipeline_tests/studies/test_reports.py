"""Each study from end to end, without Dagster, on simulated races."""

from dataclasses import replace
from datetime import date

import polars as pl
import pytest

from horse_pipeline.features.table import build_features
from horse_pipeline.home import Home
from horse_pipeline.ratings.systems import SYSTEMS, rate
from horse_pipeline.seasons import SEASON, season_start
from horse_pipeline.sources.simulator import simulate
from horse_pipeline.studies.catalogue import STUDIES
from horse_pipeline.studies.claims import FAILS, HOLDS, UNTOLD
from horse_pipeline.studies.results import Results
from horse_pipeline.studies.running import run_cell
from horse_pipeline.studies.windows import Window
from horse_pipeline.warehouse.store import add_history
from horse_pipeline_tests.reports.pages import parsed, words
from horse_pipeline_tests.studies.tiny import tiny

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    home, history = Home.at(tmp_path_factory.mktemp("studies")), simulate(3, 14, seed=2)
    add_history(home, history, "simulated")
    features = build_features(history, {name: rate(name, history.fields()) for name in SYSTEMS})
    second = features.select(SEASON.min()).item() + 1

    def finish(name, is_in_window):
        study = tiny(STUDIES[name])
        first = season_start(second) if is_in_window else date(1990, 1, 1)
        study = replace(study, window=Window(first, first.replace(year=first.year + 1)))
        outcomes = {(cell.name, seed): run_cell(home, features, study, cell, seed) for cell, seed in study.runs}
        return Results.of(home, study, outcomes)

    return finish


def verdicts(page):
    return [row.find_all("td")[-1].text for row in parsed(page.html).select(".claims tbody tr")]


def test_ratings_transformer_falls_back_to_the_latest_races_and_says_so(finished):
    results = finished("ratings-transformer", is_in_window=False)
    page = results.page()
    assert len(verdicts(page)) == 8 and set(verdicts(page)) <= {HOLDS, FAILS, UNTOLD}
    assert "not the study's own races" in words(page.html) and "Simulated data" in words(page.html)
    assert "NOT the study's own races" in page.findings and "SIMULATED" in page.findings
    assert results.scorecards["transformer_glicko"].races["date"].max() == results.history.races["date"].max()
    assert len(parsed(page.html).select("figure svg")) == 10

    history = results.history.replace(runners=results.history.runners.with_columns(win_odds=pl.lit(None, pl.Float64)))
    findings = replace(results, history=history).page().findings
    assert "market" in page.findings and "market" not in findings and "nan" not in findings


def test_rank_network_repeats_its_claim_on_later_seasons_and_selects_on_earlier_races(finished):
    results = finished("rank-network", is_in_window=True)
    page, window = results.page(), results.study.window
    assert "not the study's own races" not in words(page.html)
    assert "Classes 1 and 2, later seasons: WIN return" in page.findings
    assert len(verdicts(page)) == 16
    assert [name for name in results.outcomes if name.startswith("later")] == ["later_0"]
    assert results.runners("later_0")["date"].min() > window.last
    assert results.runners("selection", is_test=False)["date"].max() < window.first
    assert results.runners("rank")["date"].is_between(window.first, window.last).all()

    bare = results.history.replace(dividends=results.history.dividends.clear())
    outcomes = {name: seeds for name, seeds in results.outcomes.items() if name != "later_0"}
    text = words(replace(results, history=bare, outcomes=outcomes).page().html)
    assert "no later seasons" in text and "Too few validation races have a dividend" in text


def test_ablation_credits_a_group_whose_loss_worsens_the_forecasts(finished):
    results = finished("ablation", is_in_window=True)
    (blind,) = results.outcomes["without_draw"]
    wrong = pl.when(pl.col("place") == 1).then(0.001).otherwise(0.1)
    worse = results.outcomes | {
        "without_draw": [replace(blind, runners=blind.runners.with_columns(win_probability=wrong))]
    }
    page = replace(results, outcomes=worse).page()
    groups, ratings = (
        [row.find_all("td") for row in table.select("tr")] for table in parsed(page.html).select("tbody")
    )
    assert (groups[0][0].text, groups[0][-1].text) == ("Draw", "helps")
    assert len(groups) == len({*results.study.cells[0].architecture.inputs, "weather"} - {"own"})
    assert all(any(system.title in row[0].text for row in ratings) for system in SYSTEMS.values())
