import pytest

from horse_pipeline import seasons
from horse_pipeline.raceday.desk import Desk
from horse_pipeline.sources.simulator import as_card
from horse_pipeline.warehouse.store import add_history
from horse_pipeline_tests.raceday.support import DAY, moment, predictors, season, serve_models, ticking_clock


@pytest.fixture(autouse=True)
def clock(monkeypatch):
    monkeypatch.setattr(seasons, "datetime", clock := ticking_clock(moment(DAY, 9)))
    return clock


@pytest.fixture
def champions(monkeypatch):
    serve_models(monkeypatch.setattr, served := dict(predictors()))
    return served


@pytest.fixture
def desk(home):
    """Of a home that holds the card of DAY, and all the results before it."""
    add_history(home, as_card(season(), DAY), "simulated")
    return Desk(home)
