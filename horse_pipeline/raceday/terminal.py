"""A meeting on the terminal."""

from collections.abc import Sequence
from typing import Any

import polars as pl
from rich import box
from rich.console import Console
from rich.table import Table

from horse_pipeline.raceday.meeting import Meeting

Columns = Sequence[tuple[str, str, str | None]]
"""Each one's heading, key and format; text has no format."""

RUNNERS: Columns = [
    ("No", "horse_no", "d"),
    ("Horse", "name", None),
    ("Win", "win_probability", ".1%"),
    ("Place", "place_probability", ".0%"),
    ("Fair", "fair_odds", ".1f"),
    ("Take", "lowest_odds", ".1f"),
]
FORECAST: Columns = [("Expect", "forecast_odds", ".1f"), ("Rating", "official_rating", "d")]
ODDS: Columns = [("Odds", "win_odds", ".1f"), ("Edge", "edge", "+.0%")]
FORM: Columns = [("Last runs", "recent_form", None)]
REASONS: Columns = [("Main reason", "reason", None)]
FULL_WIDTH = 140
"""A narrower terminal leaves some columns to the page."""
BETS: Columns = [
    ("Race", "race_no", "d"),
    ("Pool", "pool", None),
    ("Ticket", "combination", None),
    ("Chance", "probability", ".1%"),
    ("Odds", "price", ",.1f"),
    ("Stake HK$", "stake_hkd", ",d"),
    ("Expected HK$", "expected_hkd", "+,.0f"),
]
MULTIPLES: Columns = [
    ("Pool", "pool", None),
    ("Race:horse", "legs", None),
    ("Chance", "probability", ".3%"),
    ("Fair dividend HK$", "fair_dividend_hkd", ",.0f"),
]


def show(meeting: Meeting) -> None:
    console = Console(markup=False, emoji=False, highlight=False)
    if not console.is_terminal:
        console.width = 2 * FULL_WIDTH

    def line(text: str, style: str = "") -> None:
        console.print(_printable(text), style=style, soft_wrap=True)

    line(meeting.title + (" (SIMULATED DATA)" if meeting.is_simulated else ""), "bold")
    for race in meeting.races.to_dicts():
        field = meeting.field(race["race_no"]).with_columns(reason=pl.col("reasons").list.first())
        odds = ODDS if field["win_odds"].count() else []
        more = [*FORECAST, *odds, *FORM, *REASONS] if console.width >= FULL_WIDTH else [*(odds or FORECAST), *FORM]
        console.print()
        line(f"Race {race['race_no']} · {race['conditions']} · by {field['model'][0]}", "bold")
        console.print(_table(field.to_dicts(), [*RUNNERS, *more]))
        if race["withdrawn"]:
            line(f"Withdrawn: {race['withdrawn']}")
    for rows, shown in ((meeting.multiples, MULTIPLES), (meeting.bets.to_dicts(), BETS)):
        if rows:
            console.print()
            console.print(_table(rows, shown))
    console.print()
    line("Fair: 1 / chance. Take: the lowest odds worth taking. Expect: the final odds forecast.", "dim")
    for note in meeting.notes:
        line(note, "yellow")
    line(meeting.advice, "bold")
    line(f"Ratings, reasons and every pool: {meeting.page}")


def _table(rows: list[dict[str, Any]], columns: Columns) -> Table:
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for heading, _, spec in columns:
        table.add_column(heading, justify="right" if spec else "left", no_wrap=bool(spec), overflow="fold")
    for row in rows:
        table.add_row(
            *("" if row[key] is None else _printable(format(row[key], spec or "")) for _, key, spec in columns)
        )
    return table


def _printable(text: str) -> str:
    """Without control characters, which a terminal would obey."""
    return "".join(character if character.isprintable() else " " for character in text)
