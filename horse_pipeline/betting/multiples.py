"""Doubles and Trebles: the winners of two or three races, which are taken to be independent."""

import re
from dataclasses import dataclass
from math import prod
from typing import Self

import polars as pl

from horse_pipeline.errors import UserError

LEGS = {"Double": 2, "Treble": 3}


@dataclass(frozen=True)
class Multiple:
    pool: str
    legs: tuple[tuple[int, int], ...]
    """Each leg's race and horse number."""

    @classmethod
    def parse(cls, pool: str, text: str) -> Self:
        """From text such as `3:7,4:1`, which is horse 7 in race 3 and horse 1 in race 4."""
        legs = [re.fullmatch(r"\s*([0-9]{1,2})\s*:\s*([0-9]{1,2})\s*", leg) for leg in text.split(",")]
        races = {int(leg[1]): int(leg[2]) for leg in legs if leg}
        if not len(legs) == len(races) == LEGS[pool]:
            example = ",".join(["3:7", "4:1", "5:12"][: LEGS[pool]])
            raise UserError(
                f"A {pool} is RACE:HORSE for each of {LEGS[pool]} different races, such as {example}, not {text!r}."
            )
        return cls(pool, tuple(sorted(races.items())))

    def __str__(self) -> str:
        return ", ".join(f"{race_no}:{horse_no}" for race_no, horse_no in self.legs)

    def probability(self, runners: pl.DataFrame) -> float:
        """From one meeting's `race_no`, `horse_no` and `win_probability`."""
        chances = {(race, horse): p for race, horse, p in runners["race_no", "horse_no", "win_probability"].rows()}
        for race_no, horse_no in self.legs:
            if (race_no, horse_no) not in chances:
                raise UserError(f"The {self.pool} names no. {horse_no} in race {race_no}, which has no such runner.")
        return prod(chances[leg] for leg in self.legs)
