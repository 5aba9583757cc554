"""A priced meeting, as the terminal, the page and the CSV show it."""

from dataclasses import dataclass
from datetime import date, datetime
from pathlib import Path
from typing import Any

import polars as pl

from horse_pipeline.betting.settlement import UNIT_HKD
from horse_pipeline.betting.staking import MIN_EDGE
from horse_pipeline.models.catalogue import BLEND, FORM
from horse_pipeline.raceday.card import Card
from horse_pipeline.raceday.pricing import Pricing
from horse_pipeline.warehouse.schema import HAS_RUN, IS_IN_FIELD, RACE_KEY, RUNNER_KEY

VENUES = {"ST": "Sha Tin", "HV": "Happy Valley", "CH": "Conghua"}
RECENT_RUNS = 6
LIKELIEST = 5
"""Tickets shown for each pool."""


@dataclass(frozen=True)
class Meeting:
    day: date
    made_at: datetime
    """Hong Kong time."""
    is_simulated: bool
    races: pl.DataFrame
    """The priced races, with their `withdrawn` horses."""
    runners: pl.DataFrame
    """One row per runner and model: see `runner_rows`."""
    tickets: pl.DataFrame
    """The likeliest tickets of each race and pool, with their fair and estimated dividends."""
    multiples: list[dict[str, Any]]
    bets: pl.DataFrame
    advice: str
    notes: list[str]
    page: Path

    @property
    def title(self) -> str:
        venues = " and ".join(VENUES[code] for code in self.races["venue"].drop_nulls().unique().sort())
        return f"{venues or 'Meeting'}, {self.day:%A} {self.day.day} {self.day:%B %Y}"

    @property
    def models(self) -> list[dict[str, Any]]:
        return self.runners["model", "trained_through", "model_version"].unique().sort("model").to_dicts()

    def field(self, race_no: int) -> pl.DataFrame:
        """A race's runners by its best model, likeliest first."""
        rows = leading(self.runners).filter(race_no=race_no)
        return rows.sort("win_probability", "horse_no", descending=[True, False])


def leading(rows: pl.DataFrame) -> pl.DataFrame:
    """The rows of `blend` in races that have them, and of `form` in the others."""
    is_blend = pl.col("model") == BLEND.name
    return rows.filter(is_blend == is_blend.any().over(RACE_KEY))


def runner_rows(card: Card, pricing: Pricing) -> pl.DataFrame:
    """Each prediction with its runner's card, prices and recent form. The forecast odds are always those of `form`."""
    forecast = "^forecast_odds.*$"
    by_form = pricing.predictions.filter(model=FORM.name).select(
        *RUNNER_KEY, forecast, form_probability="win_probability"
    )
    past = card.history.runners.filter(HAS_RUN)
    finish = pl.coalesce(pl.col("place").cast(pl.String), "status")
    recent = past.join(card.runners, on="horse_id", how="semi").sort("date", descending=True).group_by("horse_id")
    chance = pl.col("win_probability")
    return (
        pricing.predictions.drop(forecast)
        .join(by_form, on=RUNNER_KEY)
        .join(card.runners, on=RUNNER_KEY)
        .join(pricing.evidence, on=RUNNER_KEY)
        .join(card.history.horses["horse_id", "name"], on="horse_id", how="left")
        .join(recent.agg(recent_form=finish.head(RECENT_RUNS).str.join("/")), on="horse_id", how="left")
        .with_columns(
            name=pl.coalesce("name", "horse_id"),
            recent_form=pl.col("recent_form").fill_null("debut"),
            is_new_jockey=~pl.col("jockey").is_in(past["jockey"].drop_nulls().unique().implode()).fill_null(True),
            fair_odds=1 / chance,
            lowest_odds=((1 + MIN_EDGE) / chance * 10).ceil() / 10,
            edge=chance * pl.col("win_odds") - 1,
        )
        .sort(*RACE_KEY, "horse_no", "model")
    )


def race_rows(card: Card) -> pl.DataFrame:
    today = card.history.where(pl.col("date") == card.day)
    withdrawn = (
        today.runners.filter(~IS_IN_FIELD)
        .join(today.horses, on="horse_id", how="left", maintain_order="left")
        .group_by(RACE_KEY)
        .agg(withdrawn=pl.coalesce("name", "horse_id").str.join(", "))
    )
    parts = [
        pl.col("post_time").dt.strftime("%H:%M"),
        pl.col("race_class"),
        pl.format("{} m", "distance_m"),
        pl.concat_str("surface", "course", separator=" ", ignore_nulls=True).replace("", None),
        pl.col("going").str.to_lowercase().fill_null("going not declared"),
    ]
    return (
        today.races.join(card.runners, on=RACE_KEY, how="semi")
        .join(withdrawn, on=RACE_KEY, how="left")
        .with_columns(conditions=pl.concat_str(parts, separator=" · ", ignore_nulls=True))
        .sort(RACE_KEY)
    )


def ticket_rows(tickets: pl.DataFrame) -> pl.DataFrame:
    """From every model's rows of a book, with `model`."""
    likeliest = leading(tickets).filter(pl.col("rank") <= LIKELIEST)
    return likeliest.with_columns(
        fair_dividend_hkd=UNIT_HKD / pl.col("probability"), estimated_dividend_hkd=UNIT_HKD * pl.col("price")
    )
