import csv
from dataclasses import replace
from datetime import date

import numpy as np
import polars as pl
import pytest
from typer.testing import CliRunner

from horse_pipeline.betting.backtest import backtest
from horse_pipeline.betting.staking import Staking
from horse_pipeline.betting.strategies import Strategy
from horse_pipeline.cli import app
from horse_pipeline.errors import UserError
from horse_pipeline.features.table import features_of
from horse_pipeline.models.catalogue import BLEND, FORM
from horse_pipeline.raceday.advice import advise
from horse_pipeline.raceday.predict import predict
from horse_pipeline.raceday.record import read_record
from horse_pipeline.raceday.terminal import show
from horse_pipeline.warehouse.history import History
from horse_pipeline.warehouse.schema import RUNNER_KEY
from horse_pipeline.warehouse.store import add_history, write_tables
from horse_pipeline.warehouse.tables.predictions import PREDICTIONS
from horse_pipeline_tests.betting.races import predictions_of
from horse_pipeline_tests.files import write_card, write_odds
from horse_pipeline_tests.raceday.support import DAY, DAYS, before, quick, season
from horse_pipeline_tests.reports.pages import parsed, words

NAMES = ["<script>alert(1)</script>", "=1+1", "[bold red]X[/] :horse:", "@SUM(A1)"]


@pytest.fixture
def files(home, tmp_path, champions):
    """The card and the odds of DAY, for a home that holds all before it."""
    add_history(home, before(), "simulated")
    return {
        "card": write_card(season(), DAY, tmp_path / "card.csv"),
        "odds": write_odds(season(), DAY, tmp_path / "odds.csv"),
    }


def rewrite(path, change):
    change(pl.read_csv(path, infer_schema=False)).write_csv(path)


def assert_as_in_the_backtest(meeting, history, predictors):
    from horse_pipeline.models.walk_forward import out_of_sample

    rows = features_of(history, FORM.ratings).filter(date=meeting.day)
    expected = pl.concat(out_of_sample(predictor, rows) for predictor in predictors).sort(*RUNNER_KEY, "model")
    found = meeting.runners.sort(*RUNNER_KEY, "model")
    assert found.select(*RUNNER_KEY, "model").equals(expected.select(*RUNNER_KEY, "model"))
    for column in ("win_probability", "place_probability"):
        assert np.allclose(found[column], expected[column], rtol=0, atol=1e-6)


def verdicts(history, foresight, **options):
    predictions = predictions_of(history, foresight=foresight)
    found = backtest(predictions, history, [Strategy(pool="PLACE", rule="top_pick")], is_real=False, **options).verdicts
    return found.with_columns(is_live=True)


def test_a_card_is_priced_as_the_backtest_prices_it_and_nothing_is_staked(home, files, champions, tmp_path):
    meeting = predict(home, **files, csv=tmp_path / "out.csv", doubles=["1:1,2:1"])
    assert_as_in_the_backtest(meeting, season(), champions.values())
    assert meeting.bets.is_empty()
    page = meeting.page.read_text()
    assert "No edge is proven" in words(page)
    assert "Simulated data" in words(page)
    assert not parsed(page).select("script, img, [src], link[href^=http]")

    table = pl.read_csv(tmp_path / "out.csv")
    assert set(PREDICTIONS.schema) <= set(table.columns)
    assert np.allclose(table.group_by("race_no", "model").agg(pl.sum("win_probability"))["win_probability"], 1)
    assert np.allclose(table["edge"], table["current_odds"] / table["fair_odds"] - 1)
    assert (table["lowest_odds"] - 1.05 * table["fair_odds"]).is_between(-1e-9, 0.1).all()
    legs = table.filter(pl.col("race_no") <= 2, model="blend", horse_no=1)["win_probability"]
    assert meeting.multiples[0]["fair_dividend_hkd"] == pytest.approx(10 / legs.product())

    runner = meeting.field(1).filter(pl.col("recent_form") != "debut").row(0, named=True)
    last_run = before().fields().filter(horse_id=runner["horse_id"]).row(-1, named=True)
    assert runner["recent_form"].split("/")[0] == str(last_run["place"])


def test_a_debutant_an_unknown_jockey_and_a_card_without_weights_or_going(home, files):
    is_first = pl.int_range(pl.len()) == 0
    newcomers = {"horse_id": "HK_2015_A999", "jockey": "N Obody", "trainer": "N Ewyard", "name": "NEWCOMER"}
    cells = [pl.when(is_first).then(pl.lit(text)).otherwise(name).alias(name) for name, text in newcomers.items()]
    rewrite(files["card"], lambda rows: rows.drop("body_weight", "going").with_columns(cells))
    meeting = predict(home, card=files["card"])
    runner = meeting.field(1).filter(name="NEWCOMER").row(0, named=True)
    assert (runner["recent_form"], runner["is_new_jockey"]) == ("debut", True)
    assert 0 < runner["win_probability"] < runner["place_probability"] < 1
    assert meeting.runners["win_probability"].sum() == pytest.approx(5)
    assert "going not declared" in words(meeting.page.read_text())


def test_a_late_withdrawal_gives_the_prices_of_a_card_without_the_horse(home, files):
    is_first = pl.int_range(pl.len()) == 0
    name = pl.read_csv(files["card"])["name"][0]
    rewrite(files["odds"], lambda rows: rows.with_columns(odds=pl.when(is_first).then(pl.lit("SCR")).otherwise("odds")))
    late = predict(home, **files)
    assert f"Withdrawn: {name}" in words(late.page.read_text())
    rewrite(files["card"], lambda rows: rows.slice(1))
    assert late.runners["win_probability"].equals(predict(home, **files).runners["win_probability"])


def test_a_horse_named_like_markup_or_a_formula_stays_text(home, files, capsys):
    is_named = (pl.col("date") == DAY) & (pl.col("race_no") == 1)
    horses = season().fields().filter(is_named)["horse_id"].head(len(NAMES))
    add_history(home, History.of(horses=pl.DataFrame({"horse_id": horses, "name": NAMES})), "simulated")
    rewrite(files["card"], lambda rows: rows.drop("name").with_columns(race_name=pl.lit(NAMES[0])))
    meeting = predict(home, card=files["card"])
    page = parsed(meeting.page.read_text())
    assert not page.find("script")
    assert set(NAMES) <= {cell.get_text() for cell in page.select("summary b")}
    with meeting.page.with_suffix(".csv").open() as file:
        cells = {cell for row in csv.reader(file) for cell in row}
    assert {"'=1+1", "'@SUM(A1)", NAMES[0]} <= cells
    assert not [cell for cell in cells if cell.startswith(("=", "@", "+"))]
    show(replace(meeting, runners=meeting.runners.with_columns(pl.col("recent_form") + "\x1b[2J")))
    shown = capsys.readouterr().out
    assert all(name in shown for name in NAMES)
    assert "\x1b[2J" not in shown


def test_a_race_that_the_model_learnt_from_is_refused_and_a_later_one_is_an_unrecorded_replay(home, files, champions):
    with pytest.raises(UserError, match=f"no forecast: the model was trained on races up to {DAYS[-2]}"):
        predict(home, DAYS[-2])
    add_history(home, season(), "simulated")
    assert "This is a replay" in predict(home, card=files["card"]).notes[0]
    assert read_record(home)[0].is_empty()
    champions.clear()
    with pytest.raises(UserError, match="would be trained on"):
        predict(home, DAY)


def test_a_model_that_lags_far_behind_the_history_is_pointed_out(home, files, champions):
    champions["form"] = replace(champions["form"], trained_through=DAYS[0])
    assert "`horse-pipeline run` retrains it" in predict(home, card=files["card"]).notes[-1]


def test_only_a_proven_strategy_is_staked_unasked(home, files, simulated):
    write_tables(home, strategy_backtest=verdicts(simulated, foresight=0))
    refused = predict(home, **files)
    assert refused.bets.is_empty()
    assert refused.advice.startswith("No edge is proven")
    write_tables(home, strategy_backtest=verdicts(simulated, foresight=3))
    meeting = predict(home, **files)
    picks = (
        meeting.runners.filter(model="form")
        .sort("race_no", "win_probability")
        .group_by("race_no", maintain_order=True)
        .last()
    )
    assert meeting.bets["pool", "combination", "is_proven"].rows() == [
        ("PLACE", str(n), True) for n in picks["horse_no"]
    ]
    assert "An edge is proven" in meeting.advice
    pl.read_csv(files["odds"]).with_columns(pl.col("odds") * (1 + (pl.col("race_no") > 2))).write_csv(files["odds"])
    assert predict(home, **files).bets["race_no"].to_list() == [1, 2], "odds that no pool would pay get no advice"


def test_a_proof_does_not_carry_over_to_another_model_or_to_a_bettor_with_no_rebate(simulated):
    proven = verdicts(simulated, foresight=3, staking=Staking(has_rebate=True))
    assert advise(proven, None, [], Staking(has_rebate=True)).courses
    assert not advise(proven, None, [], Staking()).courses
    assert not advise(proven.with_columns(is_live=False), None, [], Staking(has_rebate=True)).courses


def test_the_days_cap_holds_across_pools_and_across_commands(home, files):
    options = {"stake": "flat", "pools": ["win", "tierce"], "staking": Staking(race_cap_hkd=50, day_cap_hkd=80)}
    whole = pl.read_csv(files["odds"]).with_columns(odds=50)  # far more than any pool would pay
    staked = []
    for race_no in (1, 2, 2, 3):
        whole.filter(race_no=race_no).write_csv(files["odds"])
        staked.append(predict(home, **files, **options).bets["stake_hkd"].sum())
    assert staked == [50, 30, 30, 0]


def test_the_command_passes_on_its_options(home, files):
    pl.read_csv(files["odds"]).with_columns(odds=50).write_csv(files["odds"])
    options = "--stake kelly --pool win --bankroll 100000 --race-cap 300 --day-cap 700 --treble 1:1,2:1,3:1"
    paths = [f"--{name}={path}" for name, path in (files | {"home": home.root}).items()]
    shown = CliRunner().invoke(app, ["predict", str(DAY), *paths, *options.split()], catch_exceptions=False).output
    assert "SIMULATED" in shown
    assert "1:1, 2:1, 3:1" in shown
    assert "not advice. HK$700 is staked" in shown
    assert 200 < read_record(home)[1].group_by("race_no").agg(pl.sum("stake_hkd"))["stake_hkd"].max() <= 300


def test_requests_that_cannot_be_met_are_refused_and_lose_nothing(home, files, tmp_path):
    card = files["card"].read_bytes()
    for options, complaint in (
        ({"stake": "flat"}, "needs the current odds"),
        ({"csv": files["card"]}, "one of the files being read"),
        ({"csv": tmp_path}, "is a folder"),
        ({"doubles": ["1:1,9:1"]}, "no such runner"),
    ):
        with pytest.raises(UserError, match=complaint):
            predict(home, card=files["card"], **options)
    assert read_record(home)[0].is_empty()
    with pytest.raises(UserError, match="Cannot write"):
        predict(home, card=files["card"], csv=files["card"] / "out.csv")
    assert files["card"].read_bytes() == card


@pytest.mark.slow
def test_with_no_model_yet_one_is_trained_once(home, tmp_path, monkeypatch, capsys):
    monkeypatch.setattr("horse_pipeline.raceday.pricing.FORM", quick(FORM))
    add_history(home, before(), "simulated")
    card = write_card(season(), DAY, tmp_path / "card.csv")
    first, second = predict(home, card=card), predict(home, card=card)
    assert capsys.readouterr().err.count("one is trained now") == 1
    assert first.models == second.models
    assert first.models[0]["trained_through"] == DAYS[-2]


@pytest.mark.slow
def test_the_real_card_of_14_july_2024_gets_the_backtests_probabilities(home, tmp_path, real_history, champions):
    from horse_pipeline.models.fitting import fit
    from horse_pipeline.models.training_set import TrainingSet

    day = date(2024, 7, 14)
    add_history(home, before(day, real_history))
    recent = features_of(before(day, real_history), FORM.ratings).filter(pl.col("date").dt.year() == 2024)
    champions |= {each.name: fit(TrainingSet.before(recent, day, quick(each))).predictor for each in (FORM, BLEND)}
    card, odds = (write(real_history, day, tmp_path / f"{n}.csv") for n, write in enumerate((write_card, write_odds)))
    meeting = predict(home, card=card, odds=odds)
    assert (meeting.races.height, meeting.notes) == (11, [])
    assert_as_in_the_backtest(meeting, real_history, champions.values())
