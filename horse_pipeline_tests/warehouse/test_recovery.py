"""Whatever happens to the manifest or to a table's file, no stored row is deleted."""

import shutil

import polars as pl
import pytest

from horse_pipeline.errors import UserError
from horse_pipeline.warehouse import store
from horse_pipeline.warehouse.history import History
from horse_pipeline_tests.warehouse.meetings import RACE, result, runner

ANOTHER_RACE = History.of(races=[RACE | {"race_no": 2, "venue": "ST"}])
RECORDS = ["manifest.json", "manifest.copy.json", "published.json"]


@pytest.fixture
def backup(home, tmp_path):
    """The home's tables as they were before its latest correction."""
    store.add_history(home, result(), "simulated")
    folder = shutil.copytree(home.tables, tmp_path / "backup")
    store.add_history(home, History.of(runners=[runner(2, win_odds=8.8)]), "simulated")
    return folder


def assert_whole(home):
    store.add_history(home, ANOTHER_RACE, "simulated")
    history = store.read_history(home)
    assert history.runners["win_odds"].to_list() == [3.5, 8.8, 10.5, 14.0]
    assert (history.races.height, history.dividends.height, store.kind_of(home)) == (2, 4, "simulated")


@pytest.mark.parametrize(("count", "is_checked"), [(1, True), (2, True), (3, False)])
@pytest.mark.parametrize("fate", ["older", "deleted", "cut short", "another shape"])
def test_the_newest_state_is_recovered(home, backup, capsys, fate, count, is_checked):
    for path in (home.tables / name for name in RECORDS[:count]):
        if fate == "older":
            shutil.copyfile(backup / path.name, path)
        elif fate == "deleted":
            path.unlink()
        else:
            path.write_text(path.read_text()[:40] if fate == "cut short" else "[]")
    assert_whole(home)
    said = capsys.readouterr().err
    assert said.count("manifest.json was missing, damaged or out of date") == 1
    assert ("nothing was lost" in said) == is_checked


def test_a_backup_copied_over_the_tables_sets_the_newer_files_aside(home, backup, capsys):
    newer = next(home.tables.glob("runners-*"))
    shutil.copytree(backup, home.tables, dirs_exist_ok=True)
    assert store.read_history(home).runners["win_odds"][1] == 7.0
    assert pl.read_parquet(home.tables / "unlisted" / newer.name)["win_odds"][1] == 8.8
    assert newer.name in capsys.readouterr().err


def test_a_deleted_folder_of_tables_comes_back_from_the_warehouse(home, backup):
    shutil.rmtree(home.tables)
    assert_whole(home)


@pytest.mark.parametrize("content", [None, b"damaged"])
def test_a_lost_table_is_restored_from_the_warehouse(home, backup, content):
    path = next(home.tables.glob("runners-*"))
    path.write_bytes(content) if content else path.unlink()
    assert_whole(home)


@pytest.mark.parametrize("has_manifest", [True, False])
def test_a_lost_table_with_no_copy_stops_every_write(home, backup, has_manifest):
    next(home.tables.glob("runners-*")).write_bytes(b"damaged")
    for path in (home.warehouse, *(home.tables / name for name in RECORDS if not has_manifest)):
        path.unlink()
    before = {path: path.read_bytes() for path in home.tables.glob("*.parquet")}
    with pytest.raises(UserError, match=r"runners-.* is missing or damaged"):
        store.add_history(home, result(), "simulated")
    assert {path: path.read_bytes() for path in before} == before


def test_a_damaged_derived_table_is_dropped_and_can_be_written_again(home, backup):
    figures = pl.DataFrame({"n": [1]})
    store.write_tables(home, figures=figures)
    next(home.tables.glob("figures-*")).write_bytes(b"")
    home.warehouse.unlink()
    assert store.read_table(home, "figures") is None
    assert_whole(home)
    store.write_tables(home, figures=figures)
    assert store.read_table(home, "figures").equals(figures)
