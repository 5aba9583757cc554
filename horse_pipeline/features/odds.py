"""The odds of the race being predicted, as inputs. They are not in the feature table: a model has to ask for them."""

import polars as pl

from horse_pipeline.betting.scores import HAS_ALL_ODDS, MARKET_PROBABILITY

ODDS = "odds"

CHANCE = pl.when(HAS_ALL_ODDS).then(MARKET_PROBABILITY)
"""The market's probability, in races where every runner has odds."""


def with_odds(features: pl.DataFrame) -> pl.DataFrame:
    return features.with_columns(
        CHANCE.cast(pl.Float32).alias(f"{ODDS}.chance"), CHANCE.log().cast(pl.Float32).alias(f"{ODDS}.log_chance")
    )
