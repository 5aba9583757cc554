"""The report on "ratings and transformer" (2021)."""

from collections.abc import Iterator

import numpy as np

from horse_pipeline.betting.scores import bootstrap
from horse_pipeline.betting.top_pick import RANDOM
from horse_pipeline.reports import charts
from horse_pipeline.studies.catalogue import PAPER_RATINGS, RATING_TITLES
from horse_pipeline.studies.claims import Claim, accuracy_claim, lead_claim, profit_claim, verdict
from horse_pipeline.studies.results import Results, StudyReport

NETWORKS = ("perceptron", "transformer")
PAPER_ACCURACY = {"transformer_elo_mmr": 0.214, "perceptron_glicko": 0.204, "transformer_unrated": 0.192}
PAPER_RETURN = {"transformer_elo_mmr": 0.06, "transformer_unrated": -0.04, "perceptron_elo_mmr": -0.13}
PAPER_EPOCHS = {"perceptron": 18, "transformer": 8}
CURVES = {
    "train_loss": ("Loss on training races", ".2f"),
    "validation_loss": ("Loss on validation races", ".2f"),
    "validation_accuracy": ("Accuracy on validation races", ".0%"),
}


def report(results: Results) -> StudyReport:
    claims = list(_claims(results))
    return results.render(
        claims,
        claims=claims,
        rows=results.rows(list(results.outcomes), PAPER_ACCURACY, PAPER_RETURN),
        curves={
            title: {network: _by_epoch(results, network, metric, spec) for network in NETWORKS}
            for metric, (title, spec) in CURVES.items()
        },
        gains={
            network: results.gain_charts(
                {RATING_TITLES[system]: results.scorecards[f"{network}_{system}"] for system in PAPER_RATINGS}
            )
            for network in NETWORKS
        },
    )


def _claims(results: Results) -> Iterator[Claim]:
    scorecards, market = results.scorecards, results.market
    for cell, accuracy in PAPER_ACCURACY.items():
        yield accuracy_claim(
            f"{results.labels[cell]}: top pick wins", accuracy, scorecards[cell], market, scorecards[RANDOM]
        )
    best = "transformer_elo_mmr"
    yield profit_claim(f"{results.labels[best]}: WIN return", PAPER_RETURN[best], scorecards[best], market)
    for text, rival in (
        ("Elo-MMR makes the transformer more accurate", "transformer_unrated"),
        ("That transformer is more accurate than the perceptron with Glicko", "perceptron_glicko"),
    ):
        yield lead_claim(text, PAPER_ACCURACY[best] - PAPER_ACCURACY[rival], scorecards[best], scorecards[rival])
    yield lead_claim("It can stand in for the odds: accuracy over the favourite's", None, scorecards[best], market)
    slow, quick = (
        [run.facts["best_epoch"] for system in PAPER_RATINGS for run in results.outcomes[f"{network}_{system}"]]
        for network in NETWORKS
    )
    saved, paper = bootstrap(np.subtract(slow, quick)), PAPER_EPOCHS["perceptron"] - PAPER_EPOCHS["transformer"]
    yield Claim("The transformer needs fewer epochs: epochs saved", paper, saved, len(slow), "+.1f", verdict(saved))


def _by_epoch(results: Results, network: str, metric: str, spec: str) -> str:
    """For each rating, the mean of the seeds, until the first of them stopped."""
    series = {}
    for system in PAPER_RATINGS:
        seeds = [run.facts["curve"][metric] for run in results.outcomes[f"{network}_{system}"]]
        means = np.mean(list(zip(*seeds, strict=False)), axis=1)
        series[RATING_TITLES[system]] = (np.arange(len(means)) + 1, means)
    return charts.lines(series, "Epoch", y_format=spec)
