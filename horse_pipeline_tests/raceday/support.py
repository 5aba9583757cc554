"""A short history whose last meeting is yet to be run, and models quick enough to train in a test."""

from dataclasses import replace
from datetime import datetime, time
from functools import cache

import polars as pl

from horse_pipeline.seasons import HONG_KONG
from horse_pipeline.sources.simulator import simulate


@cache
def season():
    return simulate(1, 28, 5, seed=3)


DAYS = season().races["date"].unique().sort().to_list()
DAY = DAYS[-1]


def before(day=DAY, history=None):
    return (history or season()).where(pl.col("date") < day)


def quick(architecture):
    return replace(architecture, members=1, epochs=1, least_steps=12, finishing_epochs=0)


def moment(day, hour, minute=0):
    return datetime.combine(day, time(hour, minute), HONG_KONG)
