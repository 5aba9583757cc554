"""A meeting as one self-contained page, laid out for a phone."""

from horse_pipeline.betting.staking import MIN_EDGE
from horse_pipeline.raceday.meeting import Meeting
from horse_pipeline.reports.page import render


def meeting_page(meeting: Meeting) -> str:
    return render("meeting.html", meeting.is_simulated, meeting=meeting, people=meeting.people, min_edge=MIN_EDGE)
