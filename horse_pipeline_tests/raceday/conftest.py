from datetime import date, datetime, timedelta

import pytest

from horse_pipeline import seasons
from horse_pipeline_tests.raceday.support import DAY, before, moment, quick


@pytest.fixture(autouse=True)
def clock(monkeypatch):
    """Hong Kong's time, which ticks each time it is read. Set `clock.time` to move it."""

    class Clock(datetime):
        time = moment(DAY, 9)

        @classmethod
        def now(cls, zone):
            cls.time += timedelta(seconds=1)
            return cls.time

    monkeypatch.setattr(seasons, "datetime", Clock)
    return Clock


@pytest.fixture(scope="session")
def predictors():
    from horse_pipeline.features.table import features_of
    from horse_pipeline.models.catalogue import BLEND, FORM
    from horse_pipeline.models.fitting import fit
    from horse_pipeline.models.training_set import TrainingSet

    features = features_of(before(), FORM.ratings)
    return {each.name: fit(TrainingSet.before(features, date.max, quick(each))).predictor for each in (FORM, BLEND)}


@pytest.fixture
def champions(monkeypatch, predictors):
    """The live models, without the seconds that a registry takes to set up."""
    live = dict(predictors)
    monkeypatch.setattr("horse_pipeline.raceday.pricing.has_champion", lambda home, name: name in live)
    monkeypatch.setattr("horse_pipeline.raceday.pricing.live_model", lambda home, name: live[name])
    return live
