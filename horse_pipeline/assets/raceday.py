"""Forecasts of the upcoming cards, and the record of earlier ones."""

import dagster as dg
import polars as pl

from horse_pipeline.assets.history import HISTORY
from horse_pipeline.assets.keeping import kept_report
from horse_pipeline.assets.resources import HomeResource
from horse_pipeline.progress import say
from horse_pipeline.warehouse.store import data_version, kind_of, read_history


@dg.asset(deps=[*HISTORY, "live_models", "strategy_backtest"], group_name="race_day")
def forecast(home: HomeResource) -> dg.MaterializeResult:
    """Each upcoming card priced by the live `form` model, with its page. The forecast is stored if it has changed."""
    from horse_pipeline.raceday.card import upcoming_days
    from horse_pipeline.raceday.record import has_odds_today

    at = home.get()
    # A page that the user has just made with odds is worth more than a fresh one without.
    days = [day for day in upcoming_days(read_history(at)) if not has_odds_today(at, day)]
    if not days:
        return dg.MaterializeResult(metadata={"outcome": "There is no upcoming card to price."})

    from horse_pipeline.models.live import has_champion
    from horse_pipeline.raceday.predict import predict

    if not has_champion(at, "form"):
        return dg.MaterializeResult(metadata={"outcome": "There is no trained model yet. Run the job `run` first."})
    meetings = [predict(at, day) for day in days]
    for meeting in meetings:
        say(f"Priced {meeting.title}: {meeting.page}")
    pages = {str(meeting.day): dg.MetadataValue.path(meeting.page) for meeting in meetings}
    outcome = " ".join(f"{each.title}: {each.races.height} races. {' '.join(each.notes)}" for each in meetings)
    return dg.MaterializeResult(metadata={"outcome": outcome.strip(), **pages})


@dg.asset(deps=[*HISTORY, forecast], group_name="race_day")
def track_record(home: HomeResource) -> dg.Output[pl.DataFrame]:
    """For each model, how the last forecasts stored before their races did against the market, and how its bets did."""
    from horse_pipeline.raceday import track_record as report
    from horse_pipeline.raceday.record import read_record

    at = home.get()
    forecasts, bets = read_record(at)

    def build() -> tuple[str, pl.DataFrame]:
        return report.track_record(forecasts, bets, read_history(at), kind_of(at) == "simulated")

    return kept_report(at, "track_record", at.reports / "track-record.html", build, data_version(at), forecasts, bets)
