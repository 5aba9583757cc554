"""The Club's card hides brands by default, so a pasted card knows a debutant only by name."""

from datetime import date, datetime

import polars as pl
import pytest

from horse_pipeline.raceday.track_record import last_forecasts
from horse_pipeline.warehouse.history import History
from horse_pipeline.warehouse.tables.forecasts import FORECASTS

RACE = {"date": date(2024, 7, 14), "race_no": 1}
IDS = ["HK_2021_H901", "HK_2023_J902"]


@pytest.mark.parametrize(
    ("on_card", "scored"), [("NEW COMER", IDS), ("新星", IDS), ("HK_2022_J902", IDS), ("SPARE WHEEL", [])]
)
def test_a_forecast_is_scored_once_the_result_gives_the_debutants_id(on_card, scored):
    history = History.of(
        runners=[RACE | {"horse_id": IDS[at], "horse_no": at + 1, "status": "FINISHED"} for at in (0, 1)],
        horses=[{"horse_id": IDS[1], "name": "NEW COMER", "name_zh": "新星"}],
    )
    made = RACE | {"model": "form", "made_at": datetime(2024, 7, 14), "win_probability": 0.5}
    forecasts = FORECASTS.conform([made | {"horse_id": id_, "horse_no": no} for no, id_ in ((1, IDS[0]), (2, on_card))])
    found = last_forecasts(forecasts, history.where(pl.col("date") == RACE["date"]))
    assert sorted(found["horse_id"]) == scored
