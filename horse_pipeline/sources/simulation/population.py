"""The simulated horses and people: what is hidden about them, and what their profiles show."""

from dataclasses import dataclass
from datetime import date
from itertools import product
from string import ascii_uppercase
from typing import Self

import numpy as np
import polars as pl

from horse_pipeline.seasons import SEASON, season_of

SURNAMES = (
    "Alder Birch Cedar Damson Elm Fern Gorse Hazel Ivy Juniper Kale Larch "
    "Maple Nettle Oak Pine Quince Rowan Sorrel Teasel Ulex Vetch Willow Yarrow"
)
JOCKEYS = [f"{ascii_uppercase[n * 7 % 26]} {surname}" for n, surname in enumerate(SURNAMES.split())]
TRAINERS = [f"{ascii_uppercase[n * 5 % 26]} K {surname}field" for n, surname in enumerate(SURNAMES.split()[:20])]
CLAIMS_LB = np.array([0] * (len(JOCKEYS) - 5) + [2, 3, 5, 7, 10])

QUALITIES = "Amber Bold Coral Dusky Eager Frosty Gallant Hidden Ivory Jade Keen Lunar Misty Nimble Opal Paper"
THINGS = "Anchor Banner Comet Drum Ember Ferry Gale Harbour Island Junk Kite Lantern Monsoon Nomad Orchid Peak"
NAMES = [" ".join(words) for words in product(QUALITIES.split(), THINGS.split())]
SIRES = 40
ORIGINS = {"AUS": 0.45, "NZ": 0.29, "IRE": 0.12, "GB": 0.07, "USA": 0.03, "FR": 0.02, "JPN": 0.02}
COLOURS = {"Bay": 0.67, "Chestnut": 0.17, "Brown": 0.11, "Grey": 0.04, "Black": 0.01}
SEXES = {"Gelding": 0.94, "Horse": 0.03, "Mare": 0.01, "Colt": 0.01, "Rig": 0.01}
BLANKS = {"origin": 0.01, "colour": 0.01, "sex": 0.02, "import_type": 0.01, "sire": 0.01, "dam": 0.01, "dam_sire": 0.03}


@dataclass
class Horses:
    """One entry per horse, in order of import. Abilities and effects are in rating points, which are pounds."""

    has_raced_abroad: np.ndarray
    age_at_import: np.ndarray
    sire: np.ndarray
    trainer: np.ndarray
    best_distance_m: np.ndarray
    early_speed: np.ndarray
    body_weight_lb: np.ndarray
    ability: np.ndarray
    rating: np.ndarray
    starts: np.ndarray
    import_season: np.ndarray

    @classmethod
    def bred(cls, rng: np.random.Generator, count: int, resident: int) -> Self:
        """Horses waiting to be imported, but for the first `resident`, which are in mid-career on the first day."""
        is_resident = np.arange(count) < resident
        has_raced_abroad = rng.random(count) < 0.4
        sire, trainer = rng.integers(SIRES, size=count), rng.integers(len(TRAINERS), size=count)
        rating = np.where(has_raced_abroad, rng.integers(58, 88, count), 52)
        rating = np.where(is_resident, 18 + rng.gamma(5, 8, count), rating).clip(max=125).astype(int)
        unseen = rng.normal(0, 2.5, SIRES)[sire] + rng.normal(0, 2.5, len(TRAINERS))[trainer] + rng.normal(0, 8, count)
        return cls(
            has_raced_abroad=has_raced_abroad,
            age_at_import=3 + has_raced_abroad + is_resident * rng.integers(4, size=count),
            sire=sire,
            trainer=trainer,
            best_distance_m=rng.lognormal(np.log(1400), 0.18, count),
            early_speed=rng.normal(0, 1, count),
            body_weight_lb=rng.normal(1120, 60, count).clip(900, 1350),
            ability=rating + unseen,
            rating=rating,
            starts=np.zeros(count, int),
            import_season=np.zeros(count, int),
        )

    def first(self, count: int) -> Self:
        return type(self)(**{name: values[:count] for name, values in vars(self).items()})


def profiles(rng: np.random.Generator, horses: Horses) -> pl.DataFrame:
    """One row per horse: its number `horse`, its id, the season it was `foaled`, and its profile with some blanks."""
    count = len(horses.sire)
    names = pl.Series(NAMES).gather(rng.permutation(len(NAMES)))

    def drawn(shares: dict[str, float]) -> pl.Series:
        return pl.Series(list(shares)).gather(rng.choice(len(shares), count, p=list(shares.values())))

    horse, arrival = pl.col("horse"), pl.int_range(1, pl.len() + 1).over("season")
    letter = ((pl.col("season") - 2015 + arrival // 1000) % 26).replace_strict(dict(enumerate(ascii_uppercase)))
    namesake = pl.when(horse >= len(NAMES)).then(horse // len(NAMES) + 1)
    return pl.DataFrame(
        {
            "horse": np.arange(count),
            "season": horses.import_season,
            "foaled": horses.import_season - horses.age_at_import,
            "name": names.gather(np.arange(count) % len(NAMES)).str.to_uppercase(),
            "origin": drawn(ORIGINS),
            "colour": drawn(COLOURS),
            "sex": drawn(SEXES),
            "import_type": pl.Series(["PPG", "PP"]).gather(horses.has_raced_abroad.astype(int)),
            "sire": "Lord " + names.gather(horses.sire),
            "dam": "Lady " + names.gather(rng.integers(len(NAMES), size=count)),
            "dam_sire": "Lord " + names.gather(rng.integers(2 * SIRES, size=count)),
        }
    ).with_columns(
        *(pl.when(pl.Series(rng.random(count) > share)).then(name) for name, share in BLANKS.items()),
        horse_id=pl.format("HK_{}_{}{}", "season", letter, (arrival % 1000).cast(pl.String).str.zfill(3)),
        name=pl.concat_str("name", namesake, separator=" ", ignore_nulls=True),
    )


def with_ages(
    rng: np.random.Generator, horses: pl.DataFrame, runs: pl.DataFrame, in_training: np.ndarray, last_day: date
) -> pl.DataFrame:
    """The horses that were ever declared, with ages as a crawl finds them.

    Some were seen on a race card. The rest show an age only if still in training on the last day, so, as in the real
    history, an age that was read after a race tells that the horse did well enough to be kept.
    """
    cards = runs.filter(rng.random(runs.height) < 0.02).group_by("horse").agg(pl.col("date").min())
    is_kept = pl.col("horse").is_in(in_training.tolist())
    return (
        horses.join(runs, on="horse", how="semi")
        .join(cards, on="horse", how="left")
        .with_columns(
            age=pl.coalesce(SEASON, pl.when(is_kept).then(season_of(last_day))) - pl.col("foaled"),
            age_seen_on=pl.coalesce("date", pl.when(is_kept).then(last_day)),
            profile_read_on=last_day,
        )
    )
