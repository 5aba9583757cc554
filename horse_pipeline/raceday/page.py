"""A meeting as one self-contained page, laid out for a phone."""

from typing import Any

import polars as pl

from horse_pipeline.betting.pools import POOLS
from horse_pipeline.betting.staking import MIN_EDGE
from horse_pipeline.raceday.meeting import Meeting
from horse_pipeline.ratings.systems import SYSTEMS
from horse_pipeline.reports.page import render


def meeting_page(meeting: Meeting) -> str:
    return render(
        "meeting.html",
        meeting.is_simulated,
        meeting=meeting,
        races=[race | _details(meeting, race["race_no"]) for race in meeting.races.to_dicts()],
        min_edge=MIN_EDGE,
    )


def _details(meeting: Meeting, race_no: int) -> dict[str, Any]:
    field, tickets = meeting.field(race_no), meeting.tickets.filter(race_no=race_no)
    systems = {name: system.title for name, system in SYSTEMS.items() if f"{name}.rating" in field}
    ranks = field.with_columns(pl.col(f"{name}.rating").rank("min", descending=True).alias(name) for name in systems)
    return {
        "runners": ranks.to_dicts(),
        "systems": systems,
        "has_odds": field["win_odds"].count() > 0,
        "bets": meeting.bets.filter(race_no=race_no).to_dicts(),
        "pools": {name: rows.to_dicts() for name in POOLS if (rows := tickets.filter(pool=name)).height},
    }
