"""The studies' grids, and the races that each cell may use."""

from datetime import date, timedelta
from itertools import pairwise

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from horse_pipeline.errors import UserError
from horse_pipeline.models.catalogue import FORM
from horse_pipeline.studies.catalogue import STUDIES, study_named
from horse_pipeline.studies.windows import LATER_PARTS

WINDOW = STUDIES["rank-network"].window


def a_race_a_day(first, days):
    return pl.DataFrame({"date": [first + timedelta(day) for day in range(days)], "race_no": 1, "place": 1})


@pytest.mark.parametrize("study", STUDIES.values(), ids=STUDIES)
def test_no_two_cells_share_a_training_and_each_has_three_seeds(study):
    assert len({cell.name for cell in study.cells}) == len(study.cells)
    assert len({repr((cell.architecture, cell.later_part)) for cell in study.cells}) == len(study.cells)
    assert min(cell.seeds for cell in study.cells) >= 3


def test_a_cell_reads_odds_only_where_the_paper_did_and_its_name_says():
    assert not any(
        cell.architecture.sees_odds for name in ("ratings-transformer", "ablation") for cell in STUDIES[name].cells
    )
    for cell in STUDIES["rank-network"].cells:
        assert cell.architecture.sees_odds == ("no_odds" not in cell.name)
        assert ("weather" in cell.architecture.inputs) == ("no_weather" not in cell.name)
        assert not (cell.embeds and cell.architecture.finishing_epochs)


def test_the_ablation_changes_one_thing_at_a_time_and_stays_in_the_tuning_seasons():
    study = STUDIES["ablation"]
    changed = [set(cell.architecture.inputs) ^ set(FORM.inputs) for cell in study.cells]
    assert set().union(*changed) == {*FORM.inputs, "weather"} - {"own"}
    for cell, groups in zip(study.cells[1:], changed[1:], strict=True):
        assert len(groups) + (cell.architecture.ratings != FORM.ratings) == 1
    assert study.window.last < date(2021, 8, 1)


def test_the_papers_windows_hold_their_races(real_history):
    winners = real_history.runners.filter(place=1).unique(["date", "race_no"]).with_columns(has_run=True)
    for name, races in {"ratings-transformer": 680, "rank-network": 500}.items():
        window = STUDIES[name].window
        assert window.within(winners) == window and window.rows(winners).height == races


@given(first=st.dates(date(2005, 1, 1), date(2025, 1, 1)), days=st.integers(200, 5000))
def test_any_history_gives_windows_that_follow_each_other_with_enough_to_learn_from(first, days):
    races = a_race_a_day(first, days)
    own = WINDOW.within(races)
    windows = [own, *filter(None, (own.later(races, part) for part in range(LATER_PARTS)))]
    assert all(before.last + timedelta(1) == after.first for before, after in pairwise(windows))
    assert windows[-1].last >= races["date"][-1]
    for window in windows:
        assert races["date"].is_between(window.first, window.last).any()
        assert races["date"].is_between(window.learns_from, window.first, closed="left").sum() >= 100


def test_what_cannot_be_studied_is_refused_with_what_to_do():
    with pytest.raises(UserError, match=r"needs 200 races.*are 199. Import"):
        WINDOW.within(a_race_a_day(date(2024, 1, 1), 199))
    with pytest.raises(UserError, match="Choose from: ratings-transformer, rank-network, ablation"):
        study_named("rank")
