"""Every study, by name."""

from collections.abc import Iterator
from dataclasses import replace
from datetime import date
from itertools import product

from horse_pipeline.errors import UserError
from horse_pipeline.features.groups import GROUPS
from horse_pipeline.features.odds import ODDS
from horse_pipeline.models import papers
from horse_pipeline.models.architecture import Architecture
from horse_pipeline.models.catalogue import FORM
from horse_pipeline.ratings.systems import SYSTEMS
from horse_pipeline.studies.grid import Cell, Study
from horse_pipeline.studies.windows import LATER_PARTS, Window

UNRATED = "unrated"
RATING_TITLES = {UNRATED: "no rating"} | {name: system.title for name, system in SYSTEMS.items()}
PAPER_RATINGS = (UNRATED, "glicko", "trueskill", "elo_mmr")
VOTERS = 5


def _rated(architecture: Architecture, system: str) -> Architecture:
    return replace(architecture, ratings=() if system == UNRATED else (system,))


def _without(architecture: Architecture, group: str) -> Architecture:
    return replace(architecture, inputs=tuple(name for name in architecture.inputs if name != group))


def _classifier_cells() -> Iterator[Cell]:
    for network, system in product((papers.PERCEPTRON, papers.TRANSFORMER), PAPER_RATINGS):
        label = f"{network.name.capitalize()}, {RATING_TITLES[system]}"
        yield Cell(f"{network.name}_{system}", label, _rated(network, system))


def _rank_cells() -> Iterator[Cell]:
    regressions = [
        Cell("regression", "Regression", papers.REGRESSION),
        Cell("regression_bn", "Regression with BN", papers.NORMALISED_REGRESSION),
    ]
    never_finished = replace(papers.RANK_NETWORK, finishing_epochs=0)  # so that its validation races stay unseen
    for cell in (
        *regressions,
        *(_lacking(cell, papers.WEATHER) for cell in regressions),
        Cell("pointer", "Pointer network", papers.POINTER),
        Cell("time_decoder", "Time decoder", papers.TIME_DECODER),
        Cell("rank", "Rank network", papers.RANK_NETWORK, VOTERS),
        Cell("selection", "Rank network for selection", never_finished, embeds=papers.RACE_CONDITIONS),
    ):
        yield from (cell, _lacking(cell, ODDS))
    for part in range(LATER_PARTS):
        yield Cell(f"later_{part}", f"Rank network, later seasons {part + 1}", papers.RANK_NETWORK, VOTERS, part)


def _lacking(cell: Cell, group: str) -> Cell:
    name, label = f"{cell.name}_no_{group}", f"{cell.label}, no {group}"
    return replace(cell, name=name, label=label, architecture=_without(cell.architecture, group))


def ablation_cells(whole: Architecture) -> Iterator[Cell]:
    yield Cell("whole", "Whole model", whole)
    for group in whole.inputs:
        if group != "own":  # Most homes have none, and `assess` measures them.
            label = GROUPS[group].label if group in GROUPS else group
            is_rated = any(group in SYSTEMS[system].tables for system in whole.ratings)
            label += ", beyond the ratings" if is_rated else ""
            yield Cell(f"without_{group.replace('.', '_')}", label, _without(whole, group))
    if papers.WEATHER not in whole.inputs:
        yield Cell("with_weather", GROUPS[papers.WEATHER].label, replace(whole, inputs=(*whole.inputs, papers.WEATHER)))
    for system, title in RATING_TITLES.items():
        if whole.ratings != (system,):
            yield Cell(f"rating_{system}", title, _rated(whole, system))


STUDIES = {
    study.name: study
    for study in (
        Study(
            "ratings-transformer",
            "Ratings and a transformer in place of the odds",
            Window(date(2020, 12, 9), date(2021, 10, 10)),
            tuple(_classifier_cells()),
            "ratings_transformer",
        ),
        Study(
            "rank-network",
            "Finishing times, sets and the rank network",
            Window(date(2018, 1, 1), date(2018, 7, 31), learns_from=date(2011, 1, 1)),
            tuple(_rank_cells()),
            "rank_network",
        ),
        Study(
            "ablation",
            "What each feature group and rating system adds",
            Window(date(2019, 8, 1), date(2021, 7, 31)),
            tuple(ablation_cells(replace(FORM, members=1))),
            "ablation",
        ),
    )
}


def study_named(name: str) -> Study:
    if name not in STUDIES:
        raise UserError(f"There is no study called {name!r}. Choose from: {', '.join(STUDIES)}.")
    return STUDIES[name]
