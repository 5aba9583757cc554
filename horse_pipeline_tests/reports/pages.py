"""Reading a report as its reader would, and predictions to report on."""

import numpy as np
import polars as pl
from bs4 import BeautifulSoup

from horse_pipeline.betting.scores import MARKET_PROBABILITY
from horse_pipeline.warehouse.schema import RACE_KEY, RUNNER_KEY

HOSTILE = "<script>alert(1)</script> $x^$ & _"


def parsed(html):
    return BeautifulSoup(html, "lxml")


def words(html):
    return " ".join(parsed(str(html)).get_text(" ").split())


def noisy_market(fields, model, noise, seed=0):
    """Predictions that are the market's, blurred."""
    blur = np.random.default_rng(seed).lognormal(0, noise, fields.height)
    rows = fields.select(*RUNNER_KEY, model=pl.lit(model), win_probability=MARKET_PROBABILITY * blur)
    return rows.with_columns(pl.col("win_probability") / pl.col("win_probability").sum().over(RACE_KEY))
