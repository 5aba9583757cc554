"""What the command `record` does."""

from collections.abc import Sequence
from datetime import date
from pathlib import Path

from horse_pipeline.errors import UserError
from horse_pipeline.home import Home
from horse_pipeline.raceday import bets
from horse_pipeline.raceday.bet_files import add_bets
from horse_pipeline.raceday.desk import Desk
from horse_pipeline.raceday.journal import Entry
from horse_pipeline.raceday.predict import chosen_day, require_sound_paths, write_files
from horse_pipeline.raceday.record import FORECAST_KEY, latest, publish
from horse_pipeline.raceday.terminal import Screen, show_record
from horse_pipeline.raceday.track_record import sections, track_record
from horse_pipeline.warehouse.tables.forecasts import FORECAST_BETS, FORECASTS


def update_record(
    home: Home,
    day: date | None = None,
    bets_file: Path | None = None,
    confirm: Sequence[int] = (),
    void: Sequence[str] = (),
    csv: Path | None = None,
) -> None:
    require_sound_paths([bets_file], [csv])
    if day and not confirm:
        raise UserError("A day says which meeting `--confirm RACE` means. Without it, the whole record is shown.")
    desk, screen = Desk(home), Screen()
    publish(desk.journal)
    if bets_file:
        screen.line(add_bets(desk, bets_file))

    def entries() -> list[Entry]:
        placed = [entry for n in dict.fromkeys(confirm) for entry in _confirmed(desk, chosen_day(desk, day), n)]
        return placed + [entry for bet_id in void for entry in bets.corrected(desk.bets(), bet_id, is_void=True)]

    saved = desk.save(entries)
    for summary in [entry.summary for entry in saved] or ["That is in the ledger already."] * bool(confirm or void):
        screen.line(summary)
    publish(desk.journal)
    page = home.reports / "track-record.html"
    write_files({page: track_record(desk)[0]} | ({csv: desk.ledger().as_csv()} if csv else {}))
    show_record(desk.ledger(), sections(desk), desk.is_simulated)
    screen.line(f"The whole record: {page}")


def _confirmed(desk: Desk, day: date, race_no: int) -> list[Entry]:
    """The suggestions that were last shown for a race, unless they have been confirmed since."""
    race, key = desk.meeting(day).race(race_no), {"date": day, "race_no": race_no}
    placed = [bet for bet in desk.bets().values() if (bet.date, bet.race_no) == (day, race_no)]
    shown = desk.rows(FORECAST_BETS).join(latest(desk.rows(FORECASTS).filter(**key)), on=FORECAST_KEY, how="semi")
    if shown.is_empty() and not any(bet.is_suggested for bet in placed):
        raise UserError(f"The last forecast of race {race_no} on {day} suggested no stake to confirm.")
    since = [bet for bet in placed if bet.is_suggested and (shown["made_at"] < bet.placed_at).all()]
    done = {(bet.pool, bet.combination) for bet in since}
    return [
        bets.confirmed(race, row, placed) for row in shown.to_dicts() if (row["pool"], row["combination"]) not in done
    ]
