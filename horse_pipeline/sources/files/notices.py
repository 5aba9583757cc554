"""What the user must be told about a card or odds."""

from dataclasses import dataclass
from datetime import date


@dataclass(frozen=True)
class Notice:
    text: str
    race_no: int | None = None
    """None if it is about the whole file."""
    stops_stakes: bool = False
    """Whether the prices may be of the wrong horse or rider, so that nothing should be staked on them."""
    day: date | None = None
    horse_no: int | None = None
    """For odds that disagree with the card: the runner that they show."""
    jockey: str | None = None
    """The rider that they show, if that is the disagreement."""
