"""Price a meeting, store the forecast, and write its page and CSV."""

from collections.abc import Sequence
from datetime import date
from pathlib import Path

import polars as pl

from horse_pipeline.betting.book import market_exponents, open_book
from horse_pipeline.betting.multiples import Multiple
from horse_pipeline.betting.settlement import UNIT_HKD
from horse_pipeline.betting.staking import Staking
from horse_pipeline.errors import UserError
from horse_pipeline.files import write_text
from horse_pipeline.home import Home
from horse_pipeline.raceday.advice import Stake, advise, bets_for
from horse_pipeline.raceday.card import Card
from horse_pipeline.raceday.meeting import Meeting, leading, race_rows, runner_rows, ticket_rows
from horse_pipeline.raceday.page import meeting_page
from horse_pipeline.raceday.pricing import price
from horse_pipeline.raceday.record import record, staked_elsewhere
from horse_pipeline.raceday.spreadsheet import as_csv
from horse_pipeline.seasons import now
from horse_pipeline.sources.cards import read_card, read_odds
from horse_pipeline.warehouse import store

DEFAULT_STAKING = Staking()


def predict(
    home: Home,
    day: date | None = None,
    card: Path | None = None,
    odds: Path | None = None,
    csv: Path | None = None,
    *,
    stake: Stake | None = None,
    pools: Sequence[str] = ("WIN",),
    staking: Staking = DEFAULT_STAKING,
    doubles: Sequence[str] = (),
    trebles: Sequence[str] = (),
) -> Meeting:
    """Price the next meeting, or `day`'s, or that of a `card` file.

    `stake` asks for bets in `pools` though no edge is proven. A Double or Treble is text such as `3:7,4:1`.
    """
    _require_sound_request(card, odds, csv, stake)
    chosen = [
        Multiple.parse(pool, text) for pool, texts in (("Double", doubles), ("Treble", trebles)) for text in texts
    ]
    stored = store.read_history(home)
    advice = advise(store.read_table(home, "strategy_backtest"), stake, pools, staking)
    races = Card.of(stored, day, read_card(card, stored.horses) if card else None)
    if odds:
        races = races.with_odds(read_odds(odds), str(odds))

    pricing = price(home, stored, races)
    runners = runner_rows(races, pricing)
    priced = runners.drop_nulls("win_odds")["race_no"]
    public = market_exponents(stored, before=races.day) if priced.len() else [1.0]
    books = {str(model): open_book(rows, public) for (model,), rows in runners.group_by("model")}
    tickets = [rows.with_columns(model=pl.lit(model)) for model in books for rows in books[model].tickets.values()]
    bets = bets_for(advice.courses, books, runners, staking, staked_elsewhere(home, races.day, priced))
    chances = [(multiple, multiple.probability(leading(runners))) for multiple in chosen]
    meeting = Meeting(
        day=races.day,
        made_at=now().replace(tzinfo=None),
        is_simulated=store.kind_of(home) == "simulated",
        races=race_rows(races),
        runners=runners,
        tickets=ticket_rows(pl.concat(tickets)),
        multiples=[
            {"pool": multiple.pool, "legs": str(multiple), "probability": p, "fair_dividend_hkd": UNIT_HKD / p}
            for multiple, p in chances
        ],
        bets=bets,
        advice=f"{advice.verdict} {_stakes_in_words(bets, bool(advice.courses), bool(priced.len()))}",
        notes=[*races.notes, *pricing.notes],
        page=home.reports / "meetings" / f"{races.day}.html",
    )
    if not races.is_replay:
        record(home, *(rows.with_columns(made_at=meeting.made_at) for rows in (runners, bets)))
    _write(meeting, csv)
    return meeting


def _require_sound_request(card: Path | None, odds: Path | None, csv: Path | None, stake: Stake | None) -> None:
    if stake and not odds:
        raise UserError("A stake needs the current odds. Give them with `--odds FILE`.")
    if csv and csv.resolve() in [path.resolve() for path in (card, odds) if path]:
        raise UserError(f"{csv} is one of the files being read. Give `--csv` another name.")
    if csv and csv.is_dir():
        raise UserError(f"{csv} is a folder. Give `--csv` the name of a file.")


def _stakes_in_words(bets: pl.DataFrame, has_plan: bool, has_odds: bool) -> str:
    if bets.height:
        return f"HK${bets['stake_hkd'].sum():,} is staked on {bets.height} ticket{'s' * (bets.height > 1)}."
    if not has_plan:
        return "No bet."
    return "No bet: nothing qualifies at these odds and caps." if has_odds else "Give `--odds FILE` for the stakes."


def _write(meeting: Meeting, csv: Path | None) -> None:
    table = as_csv(meeting)
    texts = {meeting.page: meeting_page(meeting), meeting.page.with_suffix(".csv"): table} | (
        {csv: table} if csv else {}
    )
    for path, text in texts.items():
        try:
            write_text(path, text)
        except OSError as error:
            raise UserError(f"Cannot write {path}: {error.strerror}. Check the folder and its free space.") from error
