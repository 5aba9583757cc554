"""Times every stage (through Python) and every command, with peak memory, at three sizes. Linux only."""

import argparse
import os
import re
import subprocess
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from dataclasses import replace
from multiprocessing import get_context
from pathlib import Path
from tempfile import TemporaryDirectory

import polars as pl

from horse_pipeline.home import HOME_VARIABLE, Home
from horse_pipeline.seasons import season_of, season_start
from horse_pipeline.sources.files.layout import read_layout
from horse_pipeline.sources.simulator import simulate
from horse_pipeline_tests.files import write_card, write_layout
from horse_pipeline_tests.processes import COMMAND

SIZES = {
    "demo": lambda _: simulate(4, 44),
    "real": read_layout,
    "tenfold": lambda _: simulate(144, 98, first_season=1880),
}


def stages(history, folder):
    """{stage: (seconds, peak bytes)}. Four fifths of the races are for training, and the rest for testing."""
    from horse_pipeline.betting.backtest import backtest
    from horse_pipeline.features.imputation import impute
    from horse_pipeline.features.table import build_features
    from horse_pipeline.models.catalogue import FORM
    from horse_pipeline.models.fitting import fit
    from horse_pipeline.models.training_set import TrainingSet
    from horse_pipeline.models.walk_forward import out_of_sample
    from horse_pipeline.ratings.systems import SYSTEMS, rate
    from horse_pipeline.reports.analysis import analysis_report
    from horse_pipeline.reports.backtest import backtest_report
    from horse_pipeline.sources.files.importing import import_path

    measured, ratings = {}, {}

    @contextmanager
    def stage(name):
        Path("/proc/self/clear_refs").write_text("5")  # forgets the peak so far
        started = time.perf_counter()
        yield
        peak_kb = re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[1]
        measured[name] = time.perf_counter() - started, int(peak_kb) * 1024

    write_layout(history, folder / "files")
    with stage("Import"):
        import_path(Home.at(folder / "home"), folder / "files")
    for name, system in SYSTEMS.items():
        with stage(f"{system.title} ratings"):
            ratings[name] = rate(name, history.fields())
    with stage("Imputation"):
        imputed = impute(history)
    with stage("Features"):
        features = build_features(history, ratings, imputed)
    first = features["date"][features.height * 4 // 5]
    with stage("Training tensors"):
        data = TrainingSet.before(
            features, first, replace(FORM, epochs=1, least_steps=0, members=1, finishing_epochs=0)
        )
        tensors = data.encode()
    with stage("One epoch of `form`"):
        predictor = fit(data, 0, tensors).predictor
    del data, tensors
    with stage("Predictions"):
        predictions = out_of_sample(predictor, features.filter(pl.col("date") >= first))
    del features
    with stage("Backtest report"):
        backtest_report(history, predictions, False)
    with stage("Strategies"):
        backtest(predictions, history)
    with stage("Data analysis"):
        analysis_report(history, False)
    return measured


def warm_stages(size, source, folder):
    stages(simulate(3, 14), folder / "warm-up")  # imports and compiles
    return stages(SIZES[size](source), folder / "stages")


def commands(size, source, folder):
    """A user's week: import, run, price the last meeting from its card, add its results, and run again."""
    history, home = SIZES[size](source), folder / "home"
    day = history.races["date"].max()
    before = write_layout(history.where(pl.col("date") < day), folder / "before")
    week = write_layout(history.where(pl.col("date") == day), folder / "week")
    # A default run trains eight models, which at ten times the size would take most of an hour.
    less = ["--model", "form", "--test-from", season_start(season_of(day))] if size == "tenfold" else []
    lines = {
        "`--help`": [COMMAND, "--help"],
        "`import`": [COMMAND, "import", before],
        "`run`": [COMMAND, "run", *less],
        "`run`, nothing changed": [COMMAND, "run", *less],
        "`predict --card`": [COMMAND, "predict", "--card", write_card(history, day, folder / "card.csv")],
        "`import` of one meeting": [COMMAND, "import", week],
        "`run` after it (the weekly refresh)": [COMMAND, "run", *less],
    }
    if not less:
        job = ["job", "execute", "-m", "horse_pipeline.definitions", "-j", "run"]
        lines["Dagster job `run`, nothing changed"] = [sys.executable, "-m", "dagster", *job]
    if size == "demo":
        lines["`demo`"] = [COMMAND, "demo"]
    return {name: timed(line, home) for name, line in lines.items()}


def timed(line, home):
    environment = os.environ | {HOME_VARIABLE: str(home), "DAGSTER_HOME": str(home / "dagster")}
    with (home.parent / "commands.log").open("a") as log:
        started = time.perf_counter()
        process = subprocess.Popen(
            [sys.executable, "-S", "-c", PEAK_OF, *map(str, line)], env=environment, stdout=subprocess.PIPE, stderr=log
        )
        peak_kb, _ = process.communicate()
    if process.returncode:
        sys.exit(Path(log.name).read_text())
    return time.perf_counter() - started, int(peak_kb) * 1024


# A child inherits its parent's peak, so a small process stands between.
PEAK_OF = """import resource, subprocess, sys
subprocess.run(sys.argv[1:], stdout=sys.stderr, check=True)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"""


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "history", type=Path, nargs="?", help="a folder of real history; without it, that size is left out"
    )
    parser.add_argument("--sizes", nargs="+", choices=SIZES, default=list(SIZES))
    parser.add_argument("--parts", nargs="+", choices=["stages", "commands"], default=["stages", "commands"])
    parser.add_argument("--keep", type=Path, help="a new folder to leave the homes in")
    asked = parser.parse_args()
    sizes = [size for size in asked.sizes if size != "real" or asked.history]
    for part in asked.parts:
        columns = []
        for size in sizes:
            with TemporaryDirectory() as scratch, ProcessPoolExecutor(1, get_context("spawn")) as fresh:
                folder, measure = (asked.keep or Path(scratch)) / size, warm_stages if part == "stages" else commands
                columns.append(fresh.submit(measure, size, asked.history, folder).result())
        print(f"\n| {part.capitalize()} | {' | '.join(sizes)} |\n|---|{'---:|' * len(sizes)}")
        for name in columns[0]:
            cells = [f"{each[name][0]:.2f} s, {each[name][1] / 1e9:.1f} GB" if name in each else "" for each in columns]
            print(f"| {name} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
