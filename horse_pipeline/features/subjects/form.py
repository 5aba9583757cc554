"""What the horse has done before."""

import polars as pl

from horse_pipeline.features.past import Features, Key, Past, named
from horse_pipeline.features.scales import CLASS_LEVEL, GOING_SOFTNESS
from horse_pipeline.racing import centred
from horse_pipeline.warehouse.schema import RACE_KEY

HORSE = ["horse_id"]


def _history(past: Past, measures: list[str], lags: int = 2) -> Features:
    """The last runs one by one, then a short and a long weighted average."""
    return {
        **{f"{name}_{back}": past.last(name, back) for name in measures for back in range(1, lags + 1)},
        **named("recent", past.average(HORSE, measures, runs=2, days=300)),
        **named("usual", past.average(HORSE, measures, runs=7, days=700)),
    }


def form(past: Past) -> Features:
    today = pl.coalesce(pl.col("official_rating").mean().over(RACE_KEY), CLASS_LEVEL) + centred(
        pl.col("carried_weight_lb")
    )
    easier = {name: (value - today).clip(-25, 25) for name, value in _history(past, ["strength"]).items()}
    return {
        **_history(past, ["finish", "margin"], lags=3),
        **_history(past, ["beaten", "won"], lags=1),
        **easier,
        "consistency": past.average(HORSE, [pl.col("surprise").abs()], runs=7)["surprise"],
        "best_runs": past.average(HORSE, [pl.col("margin").clip(0) ** 2], runs=4)["margin"].sqrt(),
    }


def speed(past: Past) -> Features:
    figures = {name: value - (CLASS_LEVEL - 60) * 0.022 for name, value in _history(past, ["speed"]).items()}
    return figures | _history(past, ["kick", "race_speed"])


def past_odds(past: Past) -> Features:
    """How the market priced the horse's earlier runs, and how it ran against that price."""
    return _history(past, ["price"], lags=3) | _history(past, ["surprise"]) | _history(past, ["chance"], lags=1)


def pace(past: Past) -> Features:
    """The horse's running style, and who else wants the lead."""
    style = past.average(HORSE, ["early", "led"], runs=3, shrink=0.3)
    leads = pl.col("led")
    rivals = leads.sum().over(RACE_KEY) - leads
    field = past.card.with_columns(**style).select(
        leads=leads,
        rivals_leading=rivals,
        lone_leader=leads / (0.3 + rivals),
        early_rank=pl.col("early").rank(descending=True).over(RACE_KEY),
        speed_inside=(leads.cum_sum() - leads).over(RACE_KEY, order_by="draw"),
    )
    rail: list[Key] = ["venue", "surface", pl.col("course").fill_null("")]
    bias = past.average(rail, [pl.col("surprise") * pl.col("early")], days=120, shrink=300)["surprise"]
    return {
        **_history(past, ["early", "turn", "dash", "start"], lags=1),
        **{column.name: pl.lit(column) for column in field},
        "front_bias": style["early"] * bias,
    }


def trip(past: Past) -> Features:
    """Excuses: a wide draw, a hostile pace, a blocked run."""
    excuses = ["outside", "wide", "trouble", "gain", "pace", "pace_against", "day_front_bias"]
    return {
        **{f"{name}_1": past.last(name) for name in excuses},
        **named("recent", past.average(HORSE, excuses, runs=2)),
    }


def suitability(past: Past) -> Features:
    """Whether today's track, distance and going have suited the horse."""
    measures = ["margin", "price", "surprise"]
    conditions: dict[str, list[Key]] = {
        "track": ["venue", "surface", "distance_m"],
        "course": ["venue", "surface"],
        "distance": ["distance_m"],
    }
    features: Features = {}
    for name, by in conditions.items():
        features |= named(name, past.average([*HORSE, *by], measures, days=400, shrink=1))
        features[f"{name}_runs"] = past.total([*HORSE, *by]).log1p()
    distance = pl.col("distance_m").log()
    good_at = past.average(HORSE, [pl.when(pl.col("placed") == 1).then(distance)], runs=8)["distance_m"]
    return features | {
        "track_wins": past.total([*HORSE, *conditions["track"]], "won", days=700),
        "going_surprise": past.average([*HORSE, GOING_SOFTNESS.sign()], ["surprise"], shrink=2)["surprise"],
        "distance_change": distance - past.last(distance),
        "distance_against_usual": distance - past.average(HORSE, [distance], runs=3)["distance_m"],
        "distance_against_best": distance - good_at,
        "venue_changed": pl.col("venue") != past.last("venue"),
        "surface_changed": pl.col("surface") != past.last("surface"),
    }
