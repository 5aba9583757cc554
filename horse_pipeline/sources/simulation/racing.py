"""Meeting after meeting: fields are chosen, weighted and run, and then horses are re-rated, age and retire."""

from dataclasses import dataclass, fields
from typing import Self

import numpy as np
import polars as pl

from horse_pipeline.seasons import SEASON
from horse_pipeline.sources.simulation.population import CLAIMS_LB, JOCKEYS, Horses

STALLS, VALLEY_STALLS, SMALLEST_FIELD = 14, 12, 6
CLASS_FLOORS = (40, 60, 80, 100)
"""The lowest ratings of classes 4, 3, 2 and 1. A race's grade counts from 0, which is class 5."""
TOP_WEIGHT_LB, BOTTOM_WEIGHT_LB = 135, 113
RATING_CHANGE_BY_RANK = np.array([7, 2, 1, 0, 0, -1, -1, -1, -2, -2, -2, -2, -2, -2])
STARTS_A_SEASON, FEWEST_STARTS, PEAK_AGE = 8, 4, 5
LUCK = 12.0
"""The spread of what nobody can know before a race, in rating points."""


@dataclass
class SimulatedRuns:
    """Races by saddlecloth. `horse` is -1 beyond the end of a field, where the other arrays mean nothing."""

    horse: np.ndarray
    rating: np.ndarray
    earlier_starts: np.ndarray
    jockey: np.ndarray
    weight_lb: np.ndarray
    draw: np.ndarray
    has_started: np.ndarray
    has_finished: np.ndarray
    ability: np.ndarray
    expected: np.ndarray
    performance: np.ndarray

    @classmethod
    def joined(cls, parts: list[Self]) -> Self:
        return cls(*(np.concatenate([getattr(part, field.name) for part in parts]) for field in fields(cls)))


def ranks(values: np.ndarray) -> np.ndarray:
    """0 for the smallest of each race, 1 for the next, and so on."""
    return values.argsort(axis=1, kind="stable").argsort(axis=1)


class Circuit:
    """A fixed number of boxes, each holding a horse in training. An import takes the box of a horse that retires."""

    def __init__(self, rng: np.random.Generator, races: pl.DataFrame, races_per_meeting: int) -> None:
        self.rng = rng
        self.seasons = races.select(SEASON).to_series().to_numpy()[::races_per_meeting]
        self.is_valley = (races["venue"] == "HV").to_numpy()[::races_per_meeting]
        self.distances_m = races["distance_m"].to_numpy().reshape(-1, races_per_meeting, 1)
        runs_a_season = races.height * VALLEY_STALLS // len(set(self.seasons))
        # However the horses fall into classes, there must be enough full fields for one meeting.
        boxes = max(runs_a_season // STARTS_A_SEASON, STALLS * (races_per_meeting + len(CLASS_FLOORS) + 1))
        self.horses = Horses.bred(rng, boxes + races.height * STALLS // FEWEST_STARTS, resident=boxes)
        self.horses.import_season[:] = self.seasons[0]
        self.in_training = np.arange(boxes)
        self.imported = boxes
        self.last_meeting = -rng.random(boxes) * 10
        self.jockey_skill = np.sort(rng.normal(0, 3, len(JOCKEYS)))[::-1]

    def run(self) -> SimulatedRuns:
        return SimulatedRuns.joined([self._meeting(number) for number in range(len(self.seasons))])

    def _meeting(self, number: int) -> SimulatedRuns:
        rng, horses = self.rng, self.horses
        box = self._entries(number)
        is_declared = box >= 0
        horse = np.where(is_declared, self.in_training[box], -1)
        rating = horses.rating[horse]
        has_started = is_declared & ~self._mishaps(is_declared, 0.12)
        has_finished = has_started & ~self._mishaps(is_declared, 0.025)
        jockey = self._bookings(horses.ability[horse] - rating, is_declared)
        weight_lb = np.maximum(TOP_WEIGHT_LB - rating[:, :1] + rating, BOTTOM_WEIGHT_LB) - CLAIMS_LB[jockey]
        draw = 1 + ranks(rng.random(box.shape) + ~has_started)
        expected = (
            horses.ability[horse]
            + self.jockey_skill[jockey]
            - (weight_lb - TOP_WEIGHT_LB)
            - (0.7 if self.is_valley[number] else 0.35) * (draw - 7)
            - 20 * np.log(self.distances_m[number] / horses.best_distance_m[horse]) ** 2
            + rng.normal(0, 3, box.shape)  # Fitness on the day, which only the market sees.
        )
        performance = np.where(has_finished, expected + rng.normal(0, LUCK, box.shape), -np.inf)
        starts, ability = horses.starts[horse], horses.ability[horse]
        self.last_meeting[box[is_declared]] = number
        self._move_on(box[has_started], ranks(-performance)[has_started], number)
        return SimulatedRuns(
            horse, rating, starts, jockey, weight_lb, draw, has_started, has_finished, ability, expected, performance
        )

    def _entries(self, number: int) -> np.ndarray:
        """The boxes of each race, highest rating first. Each class queues by rest, and the most rested fields run."""
        rng, races = self.rng, self.distances_m.shape[1]
        stalls = VALLEY_STALLS if self.is_valley[number] else STALLS
        rating = self.horses.rating[self.in_training]
        grade = np.digitize(rating, CLASS_FLOORS)
        rest = (number + 1 - self.last_meeting) * (0.5 + rng.random(len(grade)))
        queue = np.argsort(grade + 1 / (1 + rest))
        in_grade = np.bincount(grade)
        turn = np.arange(len(queue)) - np.repeat(in_grade.cumsum() - in_grade, in_grade)
        field = np.cumsum(turn % stalls == 0) - 1
        sizes = np.bincount(field)
        readiness = np.bincount(field, rest[queue]) * (sizes >= SMALLEST_FIELD)
        chosen = rng.permutation(np.argsort(-readiness)[:races])
        size = np.clip(stalls + 1 - rng.geometric(0.42, races), SMALLEST_FIELD, sizes[chosen])
        is_declared = np.arange(STALLS) < size[:, None]
        box = queue.take((sizes.cumsum() - sizes)[chosen, None] + np.arange(STALLS), mode="clip")
        by_rating = np.argsort(np.where(is_declared, -rating[box], 1), axis=1, kind="stable")
        return np.where(is_declared, np.take_along_axis(box, by_rating, axis=1), -1)

    def _mishaps(self, is_declared: np.ndarray, share_of_races: float) -> np.ndarray:
        """At most one runner a race, so that four always finish."""
        victim = self.rng.random(len(is_declared)) / share_of_races * is_declared.sum(axis=1)
        return np.arange(STALLS) == victim.astype(int)[:, None]

    def _bookings(self, in_hand: np.ndarray, is_declared: np.ndarray) -> np.ndarray:
        """Better jockeys ride more often, and tend to get the horses that are ahead of their rating."""
        riders = np.argsort(self.rng.normal(-self.jockey_skill, 8, (len(in_hand), len(JOCKEYS))), axis=1)
        choice = ranks(np.where(is_declared, self.rng.normal(-in_hand, 15), np.inf))
        return np.take_along_axis(riders, choice, axis=1)

    def _move_on(self, box: np.ndarray, rank: np.ndarray, number: int) -> None:
        rng, horses, horse = self.rng, self.horses, self.in_training[box]
        age = horses.age_at_import[horse] + self.seasons[number] - horses.import_season[horse]
        horses.starts[horse] += 1
        horses.rating[horse] = np.clip(horses.rating[horse] + RATING_CHANGE_BY_RANK[rank], 5, 135)
        horses.ability[horse] += rng.normal(0.3 * (PEAK_AGE - age), 1.8)
        risk = 0.01 + 0.07 * (rank > 6) + 0.04 * np.maximum(age - 6, 0) + 0.25 * (horses.rating[horse] < 20)
        vacant = box[(horses.starts[horse] >= FEWEST_STARTS) & (rng.random(len(box)) < risk)]
        arrivals = np.arange(self.imported, self.imported + len(vacant))
        self.imported += len(vacant)
        horses.import_season[arrivals] = self.seasons[number]
        self.in_training[vacant] = arrivals
