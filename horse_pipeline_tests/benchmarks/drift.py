"""Fit the drift from gate odds to final odds, and compare the blurred odds with the real gate odds.

python -m horse_pipeline_tests.benchmarks.drift [FOLDER with early_odds.csv.gz and runners.csv.gz]
"""

import sys
from datetime import date
from pathlib import Path

import polars as pl

from horse_pipeline.betting.drift import blur, fit_drift
from horse_pipeline.ratings.systems import rate
from horse_pipeline.sources.files.layout import read_layout
from horse_pipeline.warehouse.schema import RACE_KEY, RUNNER_KEY

RATINGS_SETTLED = date(2009, 1, 1)


def read_early_odds(folder):
    types = {"date": pl.Date, "win_odds": pl.Float64, "gate_odds": pl.Float64, "place": pl.Int32}
    early, runners = (
        pl.read_csv(folder / f"{name}.csv.gz", columns=[*RUNNER_KEY, *columns], schema_overrides=types)
        for name, columns in (("early_odds", ["gate_odds"]), ("runners", ["win_odds", "place"]))
    )
    return early.join(runners, on=RUNNER_KEY)


def describe(runners, odds):
    """How well a column of odds predicts the winner, and how far it lies from the final odds."""
    share = (1 / pl.col(odds)) / (1 / pl.col(odds)).sum()
    races = runners.group_by(RACE_KEY).agg(loss=-share.log().filter(pl.col("place") == 1).mean(), size=pl.len())
    races = races.drop_nulls()
    distance = (runners[odds] / runners["win_odds"]).log().abs().mean()
    return 1 - races["loss"].sum() / races["size"].log().sum(), distance


def value_bets(runners, odds):
    """Bets with a 5% edge at `odds`, by those odds mixed with the ability filter: how many, how far they then
    shorten, and the edge that is left at the final odds."""
    score = (0.7 * -pl.col(odds).log() + 0.3 * pl.col("expected")).exp()
    bets = runners.with_columns(chance=score / score.sum().over(RACE_KEY)).filter(
        pl.col("chance") * pl.col(odds) > 1.05
    )
    edge = (bets["chance"] * bets["win_odds"]).mean() - 1
    return float(bets.height), (bets["win_odds"] / bets[odds]).log().mean(), edge


def late_money(runners, history, drift):
    ratings = rate("ability", history.where(pl.col("date") <= runners["date"].max()).fields())
    runners = runners.filter(pl.col("date") >= RATINGS_SETTLED).join(ratings, on=RUNNER_KEY)
    draws = pl.DataFrame([value_bets(blur(runners, seed, drift), "early_odds") for seed in range(20)], orient="row")
    print(f"\n| Chosen, in {runners.n_unique(RACE_KEY):,} races, on | Bets | Log change of odds | Edge left |")
    print("|---|---|---|---|")
    for name, row in {"Gate odds": value_bets(runners, "gate_odds"), "Blurred odds": draws.mean().row(0)}.items():
        print("| {} | {:,.0f} | {:+.3f} | {:+.1%} |".format(name, *row))


def main():
    folder = Path(sys.argv[1] if len(sys.argv) > 1 else "../shared/data/hkjc")
    runners = read_early_odds(folder)
    drift = fit_drift(runners)
    print(f"{runners.n_unique(RACE_KEY):,} races: slope {drift.slope:.3f}, noise sd {drift.noise_sd:.3f}\n")
    draws = pl.DataFrame([describe(blur(runners, seed, drift), "early_odds") for seed in range(20)], orient="row")
    rows = {
        "Final": describe(runners, "win_odds"),
        "Gate, real": describe(runners, "gate_odds"),
        "Final, blurred (mean of 20 draws)": draws.mean().row(0),
    }
    print("| Odds | R² | Mean absolute log ratio to the final odds |\n|---|---|---|")
    for name, (r2, distance) in rows.items():
        print(f"| {name} | {r2:.3f} | {distance:.3f} |")
    late_money(runners, read_layout(folder), drift)


if __name__ == "__main__":
    main()
