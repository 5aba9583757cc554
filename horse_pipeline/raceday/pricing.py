"""A card's probabilities, from the live models, by the same features as in training and in the backtest."""

from dataclasses import dataclass
from datetime import date

import polars as pl

from horse_pipeline.errors import UserError
from horse_pipeline.features.table import features_of
from horse_pipeline.home import Home
from horse_pipeline.models.architecture import Architecture
from horse_pipeline.models.catalogue import BLEND, FORM
from horse_pipeline.models.explanation import reasons
from horse_pipeline.models.live import has_champion, live_model, renew
from horse_pipeline.models.predictor import Predictor
from horse_pipeline.progress import say
from horse_pipeline.raceday.card import Card
from horse_pipeline.warehouse.history import History
from horse_pipeline.warehouse.schema import HAS_RUN, RACE_KEY, RUNNER_KEY
from horse_pipeline.warehouse.tables.predictions import PREDICTIONS

MOST_UNLEARNT_RACES = 100


@dataclass(frozen=True)
class Pricing:
    predictions: pl.DataFrame
    """Rows of PREDICTIONS: `form` for every race, and `blend` for those with odds."""
    evidence: pl.DataFrame
    """Each runner's `reasons`, and a column `system.rating` for each rating system that `form` reads."""
    notes: list[str]


def price(home: Home, stored: History, card: Card) -> Pricing:
    wanted = [FORM, BLEND] if card.runners["win_odds"].count() else [FORM]
    models = [_model_for(home, stored, card, architecture) for architecture in wanted]
    form = models[0]
    features = features_of(card.history, sorted({name for model in models for name in model.ratings}))
    rows = features.drop("win_odds").join(card.runners.select(*RUNNER_KEY, "win_odds"), on=RUNNER_KEY)
    ratings = rows.select(*RUNNER_KEY, *(f"{name}.rating" for name in form.ratings))
    return Pricing(
        PREDICTIONS.conform(pl.concat(model.predict(rows) for model in models)),
        ratings.join(reasons(form, rows), on=RUNNER_KEY),
        [note for model in models for note in _staleness(model, card)],
    )


def _model_for(home: Home, stored: History, card: Card, architecture: Architecture) -> Predictor:
    if not has_champion(home, architecture.name):
        _require_unseen(card, stored.runners.filter(HAS_RUN).select(pl.max("date")).item(), "would be")
        say(f"There is no trained `{architecture.name}` model yet, so one is trained now. This is done once.")
        with home.lock("run"):
            renew(home, features_of(stored, architecture.ratings), architecture)
    model = live_model(home, architecture.name)
    _require_unseen(card, model.trained_through, "was")
    return model


def _require_unseen(card: Card, trained_through: date, verb: str) -> None:
    """A day's later races are unseen even if its first ones have been learnt."""
    if card.day < trained_through or (card.day == trained_through and card.is_replay):
        raise UserError(
            f"This would be no forecast: the model {verb} trained on races up to {trained_through}, and the card is "
            f"of {card.day}. For honest prices of past races, use `horse-pipeline run --test-from {card.day}` and "
            "read the `predictions` table."
        )


def _staleness(model: Predictor, card: Card) -> list[str]:
    unlearnt = card.history.runners.filter(HAS_RUN, pl.col("date") > model.trained_through).n_unique(RACE_KEY)
    if unlearnt <= MOST_UNLEARNT_RACES:
        return []
    return [
        f"`{model.name}` was trained on races up to {model.trained_through}. The {unlearnt:,} since then count in "
        "each horse's form, but the model has not learnt from them: `horse-pipeline run` retrains it."
    ]
