import subprocess
import sys

import polars as pl
import pytest

from horse_pipeline.assets.history import stored_tables
from horse_pipeline.assets.registry import run_job
from horse_pipeline.cli import main
from horse_pipeline.definitions import defs
from horse_pipeline.errors import UserError
from horse_pipeline.orchestration.instance import instance_of
from horse_pipeline.warehouse import store


@pytest.fixture
def failure(monkeypatch, capsys):
    """What a command that fails tells its user."""

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["horse-pipeline", *map(str, arguments)])
        with pytest.raises(SystemExit) as stopped:
            main()
        assert stopped.value.code
        return f"{stopped.value.code} {capsys.readouterr().err}"

    return run


@pytest.mark.parametrize(
    ("module", "heavy"),
    [
        ("cli", ["dagster", "polars", "numpy"]),
        ("assets.commands", ["dagster", "torch", "mlflow"]),
        ("definitions", ["torch", "mlflow", "matplotlib", "scrapy"]),
    ],
)
def test_it_starts_without_the_slow_libraries(module, heavy):
    code = f"import sys, horse_pipeline.{module}; print(*sys.modules)"
    assert set(heavy) & set(subprocess.check_output([sys.executable, "-c", code], text=True).split()) == set()


@pytest.mark.parametrize("command", [["run"], ["predict"], ["study", "ablation"]])
def test_an_empty_home_says_how_to_get_races(failure, command):
    assert "horse-pipeline import" in failure(*command)


def test_bad_options_are_named(home, simulated, failure):
    store.add_history(home, simulated, "simulated")
    assert "2024-07-14" in failure("run", "--test-from", "yesterday")
    assert "Choose from: form, blend" in failure("run", "--model", "oracle")
    assert "holds no race" in failure("run", "--test-from", "2030-01-01")


def test_the_demo_keeps_out_of_a_home_with_other_races(home, simulated, failure):
    store.add_history(home, simulated, "real")
    version = store.data_version(home)
    assert "never mix" in failure("demo", "--home", home.root)
    assert store.data_version(home) == version


def test_every_asset_is_described():
    assert [spec.key for spec in defs.resolve_all_asset_specs() if not spec.description] == []


def test_a_failed_check_names_the_row_and_stops_the_run(home, simulated, monkeypatch):
    monkeypatch.setattr(store, "require_valid", lambda *_: None)
    row = simulated.runners.row(0, named=True)
    wrong = simulated.runners.with_columns(
        pl.when(pl.int_range(pl.len()) == 0).then(99).otherwise("draw").alias("draw")
    )
    store.add_history(home, simulated.of(**dict(simulated.items()) | {"runners": wrong}), "simulated")
    with pytest.raises(UserError, match=f"{row['horse_id']}.*99"):
        run_job(home, "run")
    with instance_of(home) as instance:
        records = instance.event_log_storage.get_latest_asset_check_execution_by_key(list(stored_tables.check_keys))
    assert [key.name for key, record in records.items() if record.status.value == "FAILED"] == ["ranges"]
    assert all(spec.blocking for spec in stored_tables.check_specs)
    assert not (home.work / "features.parquet").exists()


def test_materialising_everything_sets_off_no_first_crawl(home, monkeypatch):
    monkeypatch.setattr(
        "horse_pipeline.sources.archive.crawl._run_spider", lambda *_, **__: pytest.fail("a spider ran")
    )
    assert run_job(home, "crawl").success
