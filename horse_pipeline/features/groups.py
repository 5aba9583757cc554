"""The register of feature groups."""

from collections.abc import Callable
from dataclasses import dataclass

from horse_pipeline.features.past import Features, Past
from horse_pipeline.features.subjects import card, connections, form, reports
from horse_pipeline.ratings.systems import SYSTEMS


@dataclass(frozen=True)
class Group:
    build: Callable[[Past], Features]
    label: str
    praise: str = ""
    """How to say that it helps a runner. Empty for a group that is the same for the whole field."""
    doubt: str = ""
    tables: tuple[str, ...] = ()
    """The tables that it reads through `Past.table`."""


GROUPS = {
    "race": Group(card.race, "race conditions"),
    "weather": Group(card.weather, "weather"),
    "handicap": Group(card.handicap, "weight and class", "Well placed at the weights", "Hard task at the weights"),
    "profile": Group(card.profile, "age and origin", "Age and background suit", "Age and background against"),
    "career": Group(card.career, "career record", "Career record is a plus", "Career record is a minus"),
    "fitness": Group(card.fitness, "rest and body weight", "Looks fit and ready", "Fitness in doubt"),
    "gear": Group(card.gear, "gear", "Gear may help", "Gear is a worry"),
    "names": Group(card.names, "identity", "Connections and breeding suit", "Connections and breeding against"),
    "form": Group(form.form, "recent finishes", "In good form", "Out of form"),
    "speed": Group(form.speed, "times", "Good times and finishing speed", "Modest times and finishing speed"),
    "past_odds": Group(form.past_odds, "earlier odds", "Earlier odds point to it", "Earlier odds point away"),
    "pace": Group(form.pace, "pace", "Running style suits the pace", "Running style unsuited to the pace"),
    "trip": Group(form.trip, "luck in running", "Had excuses lately", "Had things its own way lately"),
    "suitability": Group(form.suitability, "course and distance", "Course and trip suit", "Course or trip in doubt"),
    "jockey": Group(connections.jockey, "jockey", "Strong jockey booking", "Weak jockey booking"),
    "trainer": Group(connections.trainer, "trainer", "Stable in its favour", "Stable out of favour"),
    "pedigree": Group(connections.pedigree, "pedigree", "Bred for the job", "Breeding is against it"),
    "draw": Group(connections.draw, "draw", "Well drawn", "Badly drawn"),
    "trials": Group(reports.trials, "barrier trials", "Trialled well", "Trialled poorly", ("trials",)),
    "comments": Group(reports.comments, "comments on running", "Had excuses", "Had no excuses", ("comments",)),
}


def feature_tables() -> list[str]:
    """Every table that a feature or a rating reads."""
    further = {table for reader in (*GROUPS.values(), *SYSTEMS.values()) for table in reader.tables}
    return sorted({"races", "runners", "horses", "weather", *further})
