import os
import shutil

import polars as pl
import pytest

from horse_pipeline import cache
from horse_pipeline.home import Home

ROWS = pl.DataFrame({"x": range(1000)})


def builds(home, version="1", name="table"):
    """Whether the frame had to be built."""
    calls = []
    assert cache.cached_frame(home, name, version, lambda: calls.append(1) or ROWS).equals(ROWS)
    return bool(calls)


def flip_a_bit(path):
    content = bytearray(path.read_bytes())
    content[len(content) // 2] ^= 1
    path.write_bytes(content)
    os.utime(path, (1, 1))


def test_a_frame_is_built_once_for_each_version_also_in_a_copied_home(tmp_path):
    home = Home(tmp_path / "a")
    assert [builds(home), builds(home), builds(home, "2")] == [True, False, True]
    shutil.copytree(home.root, tmp_path / "b", copy_function=shutil.copyfile)
    shutil.rmtree(home.root)
    assert not builds(Home(tmp_path / "b"), "2")


@pytest.mark.parametrize("file", ["table.parquet", "table.entry.json"])
@pytest.mark.parametrize(
    "damage", [lambda path: path.write_bytes(path.read_bytes()[:40]), lambda path: path.write_bytes(b"[]"), os.remove]
)
def test_a_damaged_entry_is_rebuilt(tmp_path, file, damage):
    home = Home(tmp_path)
    builds(home)
    damage(home.work / file)
    assert [builds(home), builds(home)] == [True, False]


def test_one_changed_bit_is_noticed(tmp_path):
    home = Home(tmp_path)
    builds(home)
    flip_a_bit(home.work / "table.parquet")
    assert builds(home)


def test_pruning_takes_only_long_unused_entries_of_subfolders(tmp_path):
    home = Home(tmp_path)
    for name in ("table", "old/one", "old/used"):
        builds(home, name=name)
        os.utime(home.work / f"{name}.entry.json", (1, 1))
    builds(home, name="old/used")
    cache.prune(home)
    assert cache.names(home, "") == ["old/used", "table"]
    assert not (home.work / "old/one.parquet").exists()
