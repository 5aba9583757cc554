"""The register of feature groups."""

from collections.abc import Callable
from dataclasses import dataclass

from horse_pipeline.features import facts
from horse_pipeline.features.facts import Fact
from horse_pipeline.features.past import Features, Past
from horse_pipeline.features.subjects import card, connections, form, own, reports
from horse_pipeline.ratings.systems import SYSTEMS


@dataclass(frozen=True)
class Group:
    build: Callable[[Past], Features]
    label: str
    praise: str = ""
    """How to say that it helps a runner. With no words and no facts, it counts as the same for the whole field."""
    doubt: str = ""
    tables: tuple[str, ...] = ()
    """The tables that it reads through `Past.table`."""
    facts: tuple[Fact, ...] = ()
    """Reasons that state a fact about the horse, in place of `praise` and `doubt`."""


GROUPS = {
    "race": Group(card.race, "race conditions"),
    "weather": Group(card.weather, "weather"),
    "handicap": Group(card.handicap, "weight and class", facts=facts.HANDICAP),
    "official": Group(card.official, "official ratings"),
    "profile": Group(card.profile, "age and origin", facts=facts.PROFILE),
    "career": Group(card.career, "career record", facts=facts.CAREER),
    "fitness": Group(card.fitness, "rest and body weight", facts=facts.FITNESS),
    "gear": Group(card.gear, "gear", facts=facts.GEAR),
    "names": Group(card.names, "identity", "Connections and breeding suit", "Connections and breeding against"),
    "form": Group(form.form, "recent finishes", facts=facts.FORM),
    "speed": Group(form.speed, "times", facts=facts.SPEED),
    "past_odds": Group(form.past_odds, "earlier odds", facts=facts.PAST_ODDS),
    "pace": Group(form.pace, "pace", facts=facts.PACE),
    "trip": Group(form.trip, "luck in running", facts=facts.TRIP),
    "suitability": Group(form.suitability, "course and distance", facts=facts.SUITABILITY),
    "jockey": Group(connections.jockey, "jockey", facts=facts.JOCKEY),
    "trainer": Group(connections.trainer, "trainer", facts=facts.TRAINER),
    "pedigree": Group(connections.pedigree, "pedigree", facts=facts.PEDIGREE),
    "draw": Group(connections.draw, "draw", facts=facts.DRAW),
    "trials": Group(reports.trials, "barrier trials", facts=facts.TRIALS, tables=("trials",)),
    "comments": Group(reports.comments, "comments on running", facts=facts.COMMENTS, tables=("comments",)),
    "own": Group(
        own.own, "your own columns", "Your own columns favour it", "Your own columns are against it", ("own_columns",)
    ),
}


def feature_tables() -> list[str]:
    """Every table that a feature or a rating reads."""
    further = [group.tables for group in GROUPS.values()] + [system.tables for system in SYSTEMS.values()]
    return sorted({"races", "runners", "horses", "weather"}.union(*further))
