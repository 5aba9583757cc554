"""Each change that a user can make to a meeting, checked and turned into journal entries."""

import re
from collections.abc import Collection, Mapping, Sequence
from datetime import datetime, timedelta
from difflib import get_close_matches
from pathlib import Path

import polars as pl

from horse_pipeline.betting.pools import pool_named
from horse_pipeline.errors import UserError
from horse_pipeline.notation import dates, pools
from horse_pipeline.notation import races as race_notation
from horse_pipeline.notation.text import is_chinese
from horse_pipeline.raceday.journal import Entry, Kind, local_time, standing
from horse_pipeline.raceday.state import MeetingState, RaceState, Row, as_json, race_list
from horse_pipeline.sources.files.cards import CardFile
from horse_pipeline.sources.files.documents import Document
from horse_pipeline.sources.files.matching import check_card
from horse_pipeline.sources.files.notices import Notice
from horse_pipeline.sources.files.odds import read_odds
from horse_pipeline.warehouse import names
from horse_pipeline.warehouse.history import History
from horse_pipeline.warehouse.schema import HAS_RUN
from horse_pipeline.warehouse.tables.horses import HORSES
from horse_pipeline.warehouse.tables.odds import ODDS
from horse_pipeline.warehouse.tables.runners import RUNNERS

AWT_DISTANCES_M = [1200, 1650, 1800, 2000, 2400]
HIGHEST_ODDS = 1e9
LONGEST_NAME = 60
CLOCK_ERROR = timedelta(minutes=10)


def card(meeting: MeetingState, file: CardFile, stored: History) -> list[Entry]:
    """An entry for each of the day's races in the file that differs from the one last given."""
    given = file.history.where(pl.col("date") == meeting.day)
    # The check against the history is repeated at each pricing, so that a corrected rider clears its warning.
    repeated = {notice.text for notice in check_card(file.history, stored)}
    notices = [each for each in file.notices if each.day in (None, meeting.day) and each.text not in repeated]
    entries = []
    for race in _with_surfaces(given.races, meeting, stored).to_dicts():
        n = race["race_no"]
        runners = given.runners.filter(race_no=n)
        details = {
            "race": as_json(race),
            "runners": [as_json(runner) for runner in runners.to_dicts()],
            "horses": [as_json(horse) for horse in _horses(given, stored, runners["horse_id"])],
            "notices": _notices_of(n, notices),
            "stored_key": meeting.stored_keys.get(n),
        }
        last = meeting.races[n].latest("card") if n in meeting.races else None
        if last is None or last.details != details:
            entries.append(Entry("card", meeting.day, n, f"Card of {runners.height} runners", details))
    return entries


def odds_from(
    meeting: MeetingState, source: Path | Document, race_no: int | None = None, skips_unchanged: bool = False
) -> tuple[list[Entry], list[int]]:
    """The entries for an odds file or a pasted table, and the races that it names.

    With `skips_unchanged`, a pool whose prices are undated and all as before keeps its age: the file was not refreshed.
    """
    file = read_odds(source, meeting.card(), meeting.day, race_no)
    numbers = sorted({*file.prices["race_no"], *file.withdrawn["race_no"]})
    entries = []
    for n in numbers:
        race, prices = meeting.race(n), file.prices.filter(race_no=n)
        entries += [scratch(race, no) for no in file.withdrawn.filter(race_no=n)["horse_no"] if no in race.numbers]
        notices, last = _notices_of(n, file.notices), race.latest("odds")
        if skips_unchanged and last and last.details["notices"] == notices:
            known = race.prices.unique(["pool", "combination"], keep="last").select("pool", "combination", old="odds")
            is_same = (pl.col("odds").eq_missing(pl.col("old")) & pl.col("seen_at").is_null()).all().over("pool")
            prices = prices.join(known, on=["pool", "combination"], how="left").filter(~is_same)
        entries += odds(race, prices, notices)
    return entries, numbers


def typed_odds(
    race: RaceState, board: Mapping[str, Mapping[str, float]], seen_at: datetime | None = None
) -> list[Entry]:
    """`board` has prices by pool, and then by ticket."""
    rows, declared = [], {str(runner["horse_no"]) for runner in race.runners}
    for name, prices in board.items():
        pool = pool_named(name)
        for text, price in prices.items():
            try:
                combination = pools.combination(pool.name, text)
            except ValueError:
                combination = ""
            numbers = combination.split()
            if not len(numbers) == len(set(numbers) & declared) == pool.picks:
                raise UserError(f"{text!r} is no {pool.name.title()} ticket of race {race.number}.")
            if not 1 <= price <= HIGHEST_ODDS:
                raise UserError(f"The {pool.name.title()} odds of {text} cannot be {price:g}: odds are from 1 up.")
            rows.append((pool.name, combination, price))
    given = pl.DataFrame(rows, ["pool", "combination", "odds"], orient="row")
    return odds(race, given.with_columns(seen_at=seen_at)) if rows else []


def odds(race: RaceState, prices: pl.DataFrame, notices: Sequence[Row] = ()) -> list[Entry]:
    """From rows of the table `odds`. Those with no `seen_at` were seen now, and any already known are skipped."""
    moment = local_time()
    rows = ODDS.conform(prices.with_columns(date=race.day, race_no=race.number))
    rows = rows.with_columns(pl.col("seen_at").fill_null(moment)).join(race.prices, on=rows.columns, how="anti")
    if rows.is_empty():
        return []
    last: datetime = rows.select(pl.max("seen_at")).item()
    if last > moment + CLOCK_ERROR:
        raise UserError(
            f"The odds of race {race.number} are said to be seen at {last:%Y-%m-%d %H:%M}, but it is only "
            f"{moment:%Y-%m-%d %H:%M} in Hong Kong. Give `seen_at` in Hong Kong time, or leave it out."
        )
    counts = ", ".join(
        f"{count} {pool.title()}" for pool, count in rows.group_by("pool", maintain_order=True).len().rows()
    )
    listed = [[at.isoformat(), *rest] for at, *rest in rows["seen_at", "pool", "combination", "odds"].rows()]
    summary = f"Odds of {last:%H:%M}: {counts}"
    return [_entry("odds", race, summary, prices=listed, notices=list(notices), brands=race.brands)]


def scratch(race: RaceState, horse_no: int) -> Entry:
    runner = race.starter(horse_no)
    return _entry("scratch", race, f"No. {horse_no} {race.name_of(runner)} scratched", horse_id=runner["horse_id"])


def rider(
    race: RaceState, horse_no: int, name: str, stored: History, claim_lb: int | None = None, may_be_new: bool = False
) -> Entry:
    """The weight carried follows the new rider's claim, which by default is the one that they last had."""
    runner, jockey = race.starter(horse_no), known_person(name, "jockey", stored, race, may_be_new)
    others = [each for each in race.starters if each["jockey"] == jockey and each is not runner]
    if others:
        raise UserError(f"{jockey} already rides no. {others[0]['horse_no']} in this race. Change that horse first.")
    claim_lb = _last_claim(jockey, stored) if claim_lb is None else _within("claim_lb", claim_lb)
    weight = runner["carried_weight_lb"] and runner["carried_weight_lb"] + (runner["claim_lb"] or 0) - (claim_lb or 0)
    summary = f"{jockey} rides no. {horse_no} {race.name_of(runner)}" + (f", carrying {weight} lb" if weight else "")
    earlier = [entry for entry in race.entries if entry.details.get("horse_id") == runner["horse_id"]]
    return _entry(
        "rider",
        race,
        summary,
        horse_id=runner["horse_id"],
        runner={"jockey": jockey, "claim_lb": claim_lb, "carried_weight_lb": weight},
        replaces=[runner["jockey"], *(old for entry in earlier for old in entry.details.get("replaces", ()))],
    )


def reserve(
    race: RaceState,
    horse_no: int,
    horse: str,
    given: Mapping[str, int | str | None],
    stored: History,
    newcomers: Collection[str] = (),
) -> Entry:
    """A reserve takes a scratched horse's number. `given` has its `jockey` and `carried_weight_lb`, and may have its
    `draw`, `trainer` and `official_rating`; by default it takes the stall, and the rest is as at its last run.

    `newcomers` says which of `horse`, `jockey` and `trainer` may have no record.
    """
    replaced = next((runner for runner in race.withdrawn if runner["horse_no"] == horse_no), None)
    if replaced is None or horse_no in race.numbers:
        raise UserError(f"A reserve takes the number of a scratched horse. Scratch no. {horse_no} first.")
    profile = _known_horse(horse, stored, "horse" in newcomers)
    if any(runner["horse_id"] == profile["horse_id"] for runner in race.runners):
        raise UserError(f"{horse} is already on the card of race {race.number}.")
    last = next(iter(stored.runners.filter(HAS_RUN, horse_id=profile["horse_id"]).tail(1).to_dicts()), {})
    runner = {name: last.get(name) for name in ("trainer", "official_rating")} | {"draw": replaced["draw"]}
    for name, value in given.items():
        if value and name in ("jockey", "trainer"):
            runner[name] = known_person(str(value), name, stored, race, name in newcomers)
        elif value:
            runner[name] = _within(name, int(value))
    if not (runner.get("jockey") and runner.get("carried_weight_lb")):
        raise UserError("Give the reserve's jockey and the weight that it carries.")
    if not (last or runner["trainer"]):
        raise UserError("Give the trainer too, since the reserve has no run on record.")
    for name, words in (("draw", "stall"), ("jockey", "jockey")):
        if runner[name] and any(each[name] == runner[name] for each in race.starters):
            raise UserError(f"Another runner has that {words}: {runner[name]}.")
    runner |= {"date": race.day, "race_no": race.number, "horse_id": profile["horse_id"], "horse_no": horse_no}
    summary = f"Reserve {profile['name'] or profile['name_zh'] or horse} runs as no. {horse_no}"
    return _entry(
        "reserve", race, summary, horse_id=profile["horse_id"], runner=as_json(runner), horse=as_json(profile)
    )


def going(meeting: MeetingState, race_no: int, text: str) -> list[Entry]:
    """For this race and the later ones on the same surface."""
    try:
        value = race_notation.going(text)
    except ValueError:
        raise UserError(f"{text!r} is not a going. Write it like GOOD TO FIRM.") from None
    surface = meeting.race(race_no).race["surface"]
    races = [race for n, race in meeting.races.items() if n >= race_no and race.race["surface"] == surface]
    return [_corrected(race, "going", value, f"Going {value.lower()}") for race in races if race.race["going"] != value]


def post_time(meeting: MeetingState, race_no: int, text: str, moves_later_races: bool = True) -> list[Entry]:
    try:
        start = dates.post_time(text)
    except ValueError:
        raise UserError(f"{text!r} is not a time. Write it like 19:15, in Hong Kong time.") from None
    delay = datetime.combine(meeting.day, start) - meeting.race(race_no).starts_at
    races = [race for n, race in meeting.races.items() if n == race_no or (moves_later_races and n > race_no)]
    starts = {race.number: (race.starts_at + delay).time() for race in races}
    return [
        _corrected(race, "post_time", starts[race.number].isoformat(), f"Post time {starts[race.number]:%H:%M}")
        for race in races
        if race.race["post_time"] != starts[race.number]
    ]


def undo(meeting: MeetingState, entry_id: int) -> Entry:
    entries = [entry for entry in standing(meeting.log) if entry.kind != "bet"]
    entry = next((entry for entry in entries if entry.id == entry_id), None)
    if entry is None:
        raise UserError(f"The meeting of {meeting.day} has no change no. {entry_id} to take back.")
    if entry.kind == "scratch" and (race := meeting.races.get(entry.race_no or 0)):
        numbers = [runner["horse_no"] for runner in race.withdrawn if runner["horse_id"] == entry.details["horse_id"]]
        if set(numbers) & set(race.numbers):
            raise UserError(f"A reserve now runs as no. {numbers[0]}. Take that back first.")
    return Entry(
        "undo", entry.day, entry.race_no, f"Taken back: {entry.summary}", {"entry": entry_id}, f"undo {entry.key}"
    )


def known_person(text: str, role: str, stored: History, race: RaceState, may_be_new: bool = False) -> str:
    """The name under which the history knows a jockey or trainer, since any other would lose their record."""
    on_card = [runner[role] for runner in race.runners if runner[role]]
    known = [*stored.runners[role].drop_nulls().unique(), *on_card]
    spellings = {_letters(zh): name for name, zh in names.chinese_names(stored, role).items()}
    spellings |= {_letters(name): name for name in known}
    if _letters(text) in spellings:
        return spellings[_letters(text)]
    if may_be_new:
        return _new_name(text)
    near = [spellings[each] for each in get_close_matches(_letters(text), spellings, 3, 0.5)]
    raise _not_on_record(role, text, near)


def _new_name(text: str) -> str:
    name = " ".join(text.split())
    if not (any(map(str.isalpha, name)) and name.isprintable() and len(name) <= LONGEST_NAME):
        raise UserError(f"A name has from 1 to {LONGEST_NAME} characters, with a letter among them.")
    return name


def _not_on_record(role: str, text: str, near: Sequence[str]) -> UserError:
    guess = f"Did you mean {' or '.join(near)}? " if near else ""
    return UserError(f"No {role} called {text!r} is on record. {guess}If the name is right, mark it as a newcomer's.")


def _notices_of(race_no: int, notices: Sequence[Notice]) -> list[Row]:
    kept = ("text", "stops_stakes", "horse_no", "jockey")
    return [{name: vars(each)[name] for name in kept} for each in notices if each.race_no in (None, race_no)]


def _letters(name: str) -> str:
    return "".join(filter(str.isalnum, name.casefold()))


def _known_horse(text: str, stored: History, may_be_new: bool) -> Row:
    found = names.search(stored, text).filter(kind="horse").to_dicts()
    spelt = [
        horse
        for horse in found
        if _letters(text) in map(_letters, (horse["name"], horse["name_zh"] or "", horse["key"], horse["key"][-4:]))
    ]
    if not _letters(text) or not spelt:
        if not may_be_new:
            raise _not_on_record("horse", text, [horse["name"] for horse in found[:3]])
        if re.fullmatch(r"(HK_\d{4}_)?[A-Z]\d{3}", name := _new_name(text).upper()):
            raise UserError("Give a newcomer's name, and not its brand.")
        # As on a card with no brands, it goes under its name until a result gives its id.
        profile = {"horse_id": name, "name_zh" if is_chinese(name) else "name": name}
        return HORSES.conform([profile]).row(0, named=True)
    # Names and brands are used again after some years, and ids sort by year.
    return stored.horses.filter(horse_id=max(horse["key"] for horse in spelt)).row(0, named=True)


def _last_claim(jockey: str, stored: History) -> int | None:
    return next(iter(stored.runners.filter(jockey=jockey)["claim_lb"].tail(1)), None)


def _within(name: str, value: int) -> int:
    column = next(column for column in RUNNERS.columns if column.name == name)
    if column.bounds and not column.bounds[0] <= value <= column.bounds[1]:
        raise UserError(f"{column.meaning.partition(';')[0]}: {value} is not within {column.allowed}.")
    return value


def _entry(kind: Kind, race: RaceState, summary: str, **details: object) -> Entry:
    return Entry(kind, race.day, race.number, summary, details)


def _corrected(race: RaceState, kind: Kind, value: str, summary: str) -> Entry:
    earlier = [old for entry in race.entries if entry.kind == kind for old in entry.details["replaces"]]
    return _entry(kind, race, summary, value=value, replaces=[as_json(race.race)[kind], *earlier])


def _horses(given: History, stored: History, ids: pl.Series) -> list[Row]:
    """The history's profile of each horse, with its gaps filled from the card."""
    known, new = (each.horses.filter(pl.col("horse_id").is_in(ids.implode())) for each in (stored, given))
    return new.update(known, on="horse_id").update(new["horse_id", "name"], on="horse_id").to_dicts()


def _with_surfaces(races: pl.DataFrame, meeting: MeetingState, stored: History) -> pl.DataFrame:
    """Form is kept by surface, so a card that gave it otherwise than the history does would lose much of it."""
    surface = pl.col("surface")
    if stored.races["surface"].is_null().all():
        return races.with_columns(surface=pl.lit(None, pl.String))
    known = {n: race.race["surface"] for n, race in meeting.races.items()}
    is_turf = (pl.col("venue") == "HV") | pl.col("course").is_not_null() | ~pl.col("distance_m").is_in(AWT_DISTANCES_M)
    as_before = pl.Series([known.get(n) for n in races["race_no"]], dtype=pl.String)
    races = races.with_columns(surface.fill_null(pl.when(is_turf).then(pl.lit("TURF"))).fill_null(as_before))
    if unknown := races.filter(surface.is_null())["race_no"].to_list():
        raise UserError(
            f"The card does not say whether {race_list(unknown)} will be on turf or on the all-weather track, and the "
            "prices depend on it. Add the column `surface`, with TURF or AWT."
        )
    return races
