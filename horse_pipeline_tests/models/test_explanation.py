"""Every phrase of every reason is held against the history itself, wherever the history can show it."""

import re
from datetime import date

import polars as pl
import pytest

from horse_pipeline.features import facts
from horse_pipeline.features.groups import GROUPS, Group
from horse_pipeline.features.table import features_of
from horse_pipeline.models import explanation
from horse_pipeline.models.explanation import reasons
from horse_pipeline.models.fitting import fit
from horse_pipeline.models.training_set import TrainingSet
from horse_pipeline.racing import TRACK, TROUBLES
from horse_pipeline.seasons import season_of
from horse_pipeline.warehouse.schema import HAS_RUN, RACE_KEY, RUNNER_KEY
from horse_pipeline_tests.quick import QUICK_FORM

FACTS = [
    *(fact for group in GROUPS.values() for fact in group.facts),
    *facts.ABILITY,
    *facts.ODDS,
    *facts.rated_by("Elo-MMR", "elo_mmr"),
]
RANKED = {
    "Usual times": "speed.usual_speed",
    "Widest draws in recent runs": "trip.recent_outside",
    "Stable's recent results against the odds": "trainer.lately_win_surprise",
    "Record of its sire and import type": "ability.background",
    "Elo-MMR rating": "elo_mmr.rating",
}
PARTS = {
    "Current form": "form",
    "Liking for this course and distance": "aptitude",
    "Recent trials": "trial",
    "Rider {jockey}": "jockey",
    "Stable of {trainer}": "trainer",
    "Stall {draw}": "draw",
}


class Runner:
    """One runner, its field and its past, as plain rows."""

    def __init__(self, row, field, runs, trials):
        self.row, self.field, self.day = row, field, row["date"]
        self.runs = [run for run in runs if run["date"] < self.day]
        self.last = self.runs[-1] if self.runs else None
        self.wins = [run for run in self.runs if run["place"] == 1]
        since = self.last["date"] if self.last else date.min
        self.trials = [each for each in trials if since <= each["date"] < self.day and self.ago(each) < 120]
        self.here = [run for run in self.runs if all(run[name] == row[name] for name in TRACK)]

    def ago(self, row):
        return (self.day - row["date"]).days

    def above_field(self, column):
        return self.row[column] - sum(other[column] for other in self.field) / len(self.field)

    def rank(self, column, sign=1):
        values = [sign * other[column] for other in self.field if other[column] is not None]
        return 1 + sum(value > sign * self.row[column] for value in values), len(values)

    def worth(self, subject):
        parts = {pattern.format(**self.row): part for pattern, part in PARTS.items()}
        return self.row[f"ability.part_{parts[subject]}"]


def near(stated, value):
    return abs(stated - value) <= 0.501


def sign(word):
    return 1 if word in ("well", "above", "more", "up", "better") else -1


def chance(run):
    return 100 / run["win_odds"] / run["overround"]


def noted(runner, trouble):
    return re.search(TROUBLES[trouble], runner.last["comment"].lower())


# A pattern, whether it is true of the runner, and whether it may be said for (1) or against (-1) it; 0 for either.
CHECKS = {
    r"(\d+) points? (well|badly) in: rated (-?\d+), runs off (\d+)": lambda r, n, way, rated, off: (
        near(rated, r.row["ability.rating_points"])
        and off == r.row["official_rating"]
        and rated - off == n * sign(way),
        sign(way),
    ),
    r"Rated (-?\d+), (\d+) points? (above|below) this field's average": lambda r, rated, n, way: (
        near(rated, r.row["ability.rating_points"]) and near(n * sign(way), r.above_field("ability.rating_points")),
        sign(way),
    ),
    r"The market (gives|gave) it under 1%(?: last time)?": lambda r, verb: (
        chance(r.last if verb == "gave" else r.row) < 1,
        -1,
    ),
    r"The market gives it (\d+)%": lambda r, n: (near(n, chance(r.row)), 0),
    r"The market gave it (\d+)% last time": lambda r, n: (near(n, chance(r.last)), 1 if n > 8 else -1),
    r"Carries (\d+) lb (less|more) than average here": lambda r, n, way: (
        near(n * sign(way), r.above_field("carried_weight_lb")),
        -sign(way),
    ),
    r"(\d+) points? below the rating of its last win": lambda r, n: (
        r.wins[-1]["official_rating"] - r.row["official_rating"] == n,
        1,
    ),
    r"Raised (\d+) points since its last run": lambda r, n: (
        r.row["official_rating"] - r.last["official_rating"] == n,
        -1,
    ),
    r"In its (\d+)\w\w season here": lambda r, n: (season_of(r.day) - int(r.row["horse_id"][3:7]) + 1 == n, 0),
    r"First start on record": lambda r: (not r.runs, -1),
    r"Won (\d+) of (\d+) starts?": lambda r, won, n: ((won, n) == (len(r.wins), len(r.runs)) and won > 0, 1),
    r"Lightly raced: (\d+) starts?": lambda r, n: (0 < len(r.runs) == n < 9, 1),
    r"No win in (\d+) starts": lambda r, n: (len(r.runs) == n and not r.wins, -1),
    r"No win for (\d+) days": lambda r, n: (r.ago(r.wins[-1]) == n, -1),
    r"Exposed: (\d+) starts": lambda r, n: (len(r.runs) == n, -1),
    r"(?:First run for|Back after) (\d+) days?": lambda r, n: (r.ago(r.last) == n, 0),
    r"Body weight (up|down) (\d+) lb": lambda r, way, n: (
        r.row["body_weight_lb"] - r.last["body_weight_lb"] == n * sign(way),
        0,
    ),
    r"Blinkers or a visor go on": lambda r: ({"B1", "B2", "V1", "V2"} & set(r.row["gear"].split("/")), 0),
    r"Wears (\d+|no) (?:pieces? of )?gear": lambda r, n: (
        sum(not piece.endswith("-") for piece in r.row["gear"].split("/")) == (0 if n == "no" else n),
        0,
    ),
    r"(\d+)\w\w of (\d+) last time": lambda r, place, n: (
        (place, n) == (r.last["place"], r.last["size"]),
        1 if place <= 3 else -1,
    ),
    r"Expected to settle (\d+)\w\w of (\d+)": lambda r, *stated: (stated == r.rank("pace.expected_early", -1), 0),
    r"Won (\d+) of (\d+) over this course and distance": lambda r, won, n: (
        (won, n) == (sum(run["place"] == 1 for run in r.here), len(r.here)),
        1 if won else -1,
    ),
    r"First run over this course and distance": lambda r: (r.runs and not r.here, -1),
    r"Stall (\d+) in a field of (\d+)": lambda r, *stated: (stated == (r.row["draw"], len(r.field)), 0),
    r"(\d+)\w\w of (\d+) in a trial (\d+) days? ago": lambda r, place, n, days: (
        (place, n, days)
        == (int(r.trials[-1]["running_positions"].split()[-1]), r.trials[-1]["size"], r.ago(r.trials[-1])),
        1 if place <= n / 2 else -1,
    ),
    r"No recent trial on record": lambda r: (not r.trials, -1),
    r"Short of room last time": lambda r: (noted(r, "blocked"), 1),
    r"Raced wide last time": lambda r: (noted(r, "wide"), 1),
    r"A vet's finding after its last run": lambda r: (noted(r, "vet"), 0),
    r"(.+): (\d+) points? (better|worse) than average here": lambda r, subject, n, way: (
        near(n * sign(way), r.worth(subject))
        and not (subject == "Current form" and way == "worse" and r.last["place"] == 1)
        and not (subject == "Recent trials" and not r.trials),
        sign(way),
    ),
    r"(.+): (\d+)\w\w of (\d+) here": lambda r, subject, rank, n: (
        (rank, n) == r.rank(RANKED[subject]),
        1 if rank <= n / 2 else -1,
    ),
}


def check(runner, text, way):
    """Asserts that a phrase is true and may be said in that direction, and gives its pattern."""
    pattern, found = next((each, found) for each in CHECKS if (found := re.fullmatch(each, text)))
    is_true, allowed = CHECKS[pattern](runner, *(int(x) if x.lstrip("-").isdigit() else x for x in found.groups()))
    assert is_true and allowed in (0, way), (text, way, runner.row["date"], runner.row["horse_id"])
    return pattern


@pytest.fixture(scope="module")
def rows(simulated_features):
    return simulated_features.filter(pl.col("date") >= simulated_features["date"].unique().sort()[-8])


@pytest.fixture(scope="module")
def runners(simulated, rows):
    runs = simulated.fields().filter(HAS_RUN).join(simulated.comments, RUNNER_KEY, "left", maintain_order="left")
    runs = runs.with_columns(size=pl.len().over(RACE_KEY), overround=(1 / pl.col("win_odds")).sum().over(RACE_KEY))
    trials = simulated.trials.with_columns(size=pl.len().over("date", "venue", "trial_no"))
    careers, trialled = (each.rows_by_key("horse_id", named=True, include_key=True) for each in (runs, trials))
    today = rows.select(*RUNNER_KEY, r"^.*\..*$").join(runs, RUNNER_KEY, maintain_order="left")
    return [
        Runner(row, field, careers[row["horse_id"]], trialled.get(row["horse_id"], []))
        for field in today.rows_by_key(RACE_KEY, named=True, include_key=True).values()
        for row in field
    ]


@pytest.fixture(scope="module")
def model(simulated_features, rows):
    return fit(TrainingSet.before(simulated_features, rows["date"].min(), QUICK_FORM)).predictor


def test_every_fact_that_can_be_stated_is_true(rows, runners):
    checked = set()
    for fact in FACTS:
        for way, is_stated in ((1, fact.is_for), (-1, fact.is_against)):
            texts = rows.with_columns(text=pl.when(is_stated).then(fact.text))["text"]
            checked |= {check(runner, text, way) for runner, text in zip(runners, texts, strict=True) if text}
    assert set(CHECKS) - checked <= {r"Exposed: (\d+) starts"}  # simulated careers are short


def test_a_rating_that_the_weights_imply_is_never_quoted_as_official(simulated, model):
    unrated = simulated.replace(
        runners=simulated.runners.with_columns(pl.when(pl.col("horse_no") > 1).then("official_rating"))
    )
    said = reasons(model, features_of(unrated, ["ability"]).tail(300))["reasons"].explode()
    assert said.str.contains("this field's average").any()
    assert not said.str.contains("runs off|Raised|its last win").any()


def test_reasons_are_true_and_point_the_way_that_the_chance_moves(model, rows, runners):
    told = reasons(model, rows)
    for runner, phrases, effects in zip(runners, told["reasons"], told["reason_effects"], strict=True):
        for phrase, effect in zip(phrases, effects, strict=True):
            text, share = re.fullmatch(r"(.*) \(([+-]\d+)%\)", phrase).groups()
            assert near(int(share), 100 * effect)
            check(runner, text, 1 if effect > 0 else -1)
    assert (told["reasons"].list.len() > 0).mean() > 0.95
    assert told["reasons"].list.first().str.contains(r"\d.*\(").mean() > 0.9


def test_a_better_rider_is_given_as_a_reason_and_not_as_ability(model, rows):
    race = rows.join(rows.select(RACE_KEY).tail(1), RACE_KEY)
    gain = pl.when(pl.int_range(pl.len()) == 0).then(2.0).otherwise(0)
    boosted = race.with_columns(
        pl.col("ability.jockey_rating", "ability.expected_price") + gain,
        pl.col("ability.expected") + 1.6 * gain,
        pl.col("ability.part_jockey") + 7 * gain,
    )
    assert reasons(model, boosted)["reasons"][0][0].startswith(f"Rider {race['names.jockey'][0]}: ")


def test_a_group_with_no_facts_uses_its_words_and_an_unknown_one_gives_no_reason(model, rows, monkeypatch):
    def said():
        return set(reasons(model, rows)["reasons"].explode().str.replace(r" \(.*", "").drop_nulls())

    monkeypatch.setitem(GROUPS, "jockey", Group(GROUPS["jockey"].build, "jockey", "Good rider", "Poor rider"))
    with_words = said()
    assert {"Good rider", "Poor rider"} <= with_words
    monkeypatch.setattr(explanation, "GROUPS", {name: group for name, group in GROUPS.items() if name != "jockey"})
    assert not any("ider" in text or "The market gives" in text for text in said())
