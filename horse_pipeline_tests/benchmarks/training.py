"""Train `form` and the LightGBM baseline on the same tensors and one thread, and score both on the next seasons.

`form` is trained twice: as it is by default, and briefly, to show how soon it passes the baseline's R².

python -m horse_pipeline_tests.benchmarks.training [--home DIR | --data FOLDER] [--test-from DATE] [--seeds N]
"""

import argparse
import statistics
import time
from dataclasses import replace
from datetime import date
from pathlib import Path

import polars as pl

from horse_pipeline.features.table import features_of
from horse_pipeline.home import Home
from horse_pipeline.models.catalogue import FORM, LIGHTGBM
from horse_pipeline.models.fitting import fit
from horse_pipeline.models.metrics import measure
from horse_pipeline.models.training_set import TrainingSet
from horse_pipeline.warehouse.store import read_history
from horse_pipeline_tests.files import read_layout

SEASONS_SCORED = 3
WARM_UP_RUNNERS = 5000
BASELINE = "`lightgbm`"
CONTENDERS = {
    BASELINE: LIGHTGBM,
    "`form`, one network and three epochs": replace(FORM, members=1, epochs=2, finishing_epochs=1, least_steps=0),
    "`form`, as by default": FORM,
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=Path("../shared/data/hkjc"), help="a folder of history")
    parser.add_argument("--home", type=Path, help="a home, in place of --data")
    parser.add_argument("--test-from", type=date.fromisoformat, default=date(2018, 8, 1))
    parser.add_argument("--seeds", type=int, default=3)
    options = parser.parse_args()
    first = options.test_from
    history = read_history(Home.at(options.home)) if options.home else read_layout(options.data)
    features = features_of(history.where(pl.col("date") < first.replace(first.year + SEASONS_SCORED)), FORM.ratings)
    tensors = TrainingSet.before(features, first, FORM).encode()
    later = features.filter(pl.col("date") >= first, "has_run")

    results = {name: [] for name in CONTENDERS}
    for architecture in (FORM, LIGHTGBM):  # so that no import is timed
        fit(TrainingSet.before(features.head(WARM_UP_RUNNERS), first, replace(architecture, least_steps=0)))
    for seed in range(options.seeds):
        for name, architecture in CONTENDERS.items():
            started = time.process_time()
            predictor = fit(replace(tensors, architecture=architecture), seed).predictor
            results[name].append((time.process_time() - started, measure(predictor.score(later))["r2"]))

    print(f"Trained on {tensors.race_count:,} races, and scored from {first} to {later['date'].max()}.")
    print(f"Means of {options.seeds} seeds.\n\n| Model | CPU s | Of the baseline's | R² |\n|---|---:|---:|---:|")
    means = {name: [statistics.mean(each) for each in zip(*runs, strict=True)] for name, runs in results.items()}
    for name, (seconds, r2) in means.items():
        print(f"| {name} | {seconds:.1f} | {seconds / means[BASELINE][0]:.2f} | {r2:.4f} |")


if __name__ == "__main__":
    main()
