"""Forecasts of the upcoming cards, and the record of earlier ones."""

from horse_pipeline.home import Home
from horse_pipeline.orchestration.pipeline_asset import Built, pipeline_asset
from horse_pipeline.progress import say
from horse_pipeline.warehouse.history import History
from horse_pipeline.warehouse.store import kind_of


@pipeline_asset("race_day", deps=["live_models", "strategy_backtest"], cache=False)
def forecast(home: Home, history: History) -> Built:
    """Each upcoming card priced by the live `form` model, with its page. The forecast is stored if it has changed."""
    from horse_pipeline.raceday.card import upcoming_days
    from horse_pipeline.raceday.record import has_odds_today

    # A page that the user has just made with odds is worth more than a fresh one without.
    days = [day for day in upcoming_days(history) if not has_odds_today(home, day)]
    if not days:
        return Built(metadata={"outcome": "There is no upcoming card to price."})

    from horse_pipeline.models.live import has_champion
    from horse_pipeline.raceday.predict import predict

    if not has_champion(home, "form"):
        return Built(metadata={"outcome": "There is no trained model yet. Run the job `run` first."})
    meetings = [predict(home, day) for day in days]
    for meeting in meetings:
        say(f"Priced {meeting.title}: {meeting.page}")
    pages = {str(meeting.day): meeting.page for meeting in meetings}
    outcome = " ".join(f"{each.title}: {each.races.height} races. {' '.join(each.notes)}" for each in meetings)
    return Built(metadata={"outcome": outcome.strip(), **pages})


@pipeline_asset("race_day", deps=["forecast", "forecasts", "bets"])
def track_record(home: Home, history: History) -> Built:
    """For each model, how the last forecasts stored before their races did against the market, and how its bets did."""
    from horse_pipeline.raceday import track_record as report
    from horse_pipeline.raceday.record import read_record

    html, figures = report.track_record(*read_record(home), history, kind_of(home) == "simulated")
    return Built(figures, pages={"track-record.html": html})
