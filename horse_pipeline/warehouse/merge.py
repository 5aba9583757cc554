"""How new rows join the stored ones: a value replaces a value, an empty cell erases nothing, and races stay whole."""

from dataclasses import replace

import polars as pl

from horse_pipeline.errors import UserError
from horse_pipeline.seasons import now
from horse_pipeline.warehouse.schema import (
    DIVIDENDS,
    FINISHED,
    HAS_RUN,
    HORSES,
    IS_IN_FIELD,
    RACE_KEY,
    RACES,
    RUNNER_KEY,
    RUNNERS,
    VOID,
    WEATHER,
    History,
    Table,
)

STATUS = pl.col("status")
IS_DECIDED = HAS_RUN | STATUS.eq_missing(VOID)
"""A runner whose race is over."""
OUTCOMES = [name for name in RUNNERS.results if name != "status"]


def merge(old: History, new: History) -> History:
    """`old` with the rows of `new`, which may be partial: a key and any other columns."""
    new = completed(new)
    races, runners = _merge_races(old, new)
    history = History.of(
        races=races,
        runners=runners,
        horses=_merge_horses(old.horses, new.horses, runners),
        dividends=_merge_dividends(old, new),
        weather=_merge_weather(old.weather, new.weather),
    )
    return with_one_spelling(history)


def completed(history: History) -> History:
    """With what its rows imply: a horse with a place finished, and an age with no date is known from today."""
    status = STATUS.fill_null(pl.when(pl.col("place").is_not_null()).then(pl.lit(FINISHED)))
    seen_on = pl.when(pl.col("age").is_not_null()).then(pl.col("age_seen_on").fill_null(now().date()))
    return replace(
        history, runners=history.runners.with_columns(status), horses=history.horses.with_columns(age_seen_on=seen_on)
    )


def with_one_spelling(history: History) -> History:
    """Each person and parent under one of the spellings that differ only in case: the commonest, mixed case first."""
    runners = _one_spelling(history.runners, "jockey", "trainer")
    return replace(history, runners=runners, horses=_one_spelling(history.horses, "sire", "dam", "dam_sire"))


def _one_spelling(rows: pl.DataFrame, *roles: str) -> pl.DataFrame:
    for role in roles:
        name = pl.col(role)
        is_shouted = (name == name.str.to_uppercase()) | (name == name.str.to_lowercase())
        spellings = (
            rows.group_by(role)
            .len()
            .sort(is_shouted, -pl.col("len").cast(pl.Int64), name)
            .with_columns(usual=name.first().over(name.str.to_lowercase()))
            .filter(name != pl.col("usual"))
        )
        if spellings.height:
            rows = rows.with_columns(name.replace(spellings[role], spellings["usual"]))
    return rows


def overlay(table: Table, below: pl.DataFrame, above: pl.DataFrame) -> pl.DataFrame:
    """The rows of both. Where both have a value in a cell, the one from `above`."""
    if above.is_empty() or below.is_empty():
        return pl.concat([below, above])
    both = above.join(below, on=table.key, how="full", coalesce=True, suffix="_below")
    return both.select(name if name in table.key else pl.coalesce(name, f"{name}_below") for name in table.schema)


def _races_with(rows: pl.DataFrame, condition: pl.Expr) -> pl.DataFrame:
    return rows.filter(condition).select(RACE_KEY).unique()


def _among(rows: pl.DataFrame, others: pl.DataFrame, key: list[str] = RACE_KEY) -> pl.DataFrame:
    return rows.join(others, on=key, how="semi")


def _except(rows: pl.DataFrame, others: pl.DataFrame, key: list[str] = RACE_KEY) -> pl.DataFrame:
    return rows.join(others, on=key, how="anti")


def _cleared(rows: pl.DataFrame, columns: list[str], where: pl.DataFrame, key: list[str] = RUNNER_KEY) -> pl.DataFrame:
    """`rows` with these columns emptied in the rows whose key is in `where`."""
    if where.is_empty() or rows.is_empty():
        return rows
    marked = rows.join(where.select(*key, is_marked=True).unique(), on=key, how="left")
    return marked.with_columns(pl.when(pl.col("is_marked").is_null()).then(c) for c in columns).drop("is_marked")


def _merge_races(old: History, new: History) -> tuple[pl.DataFrame, pl.DataFrame]:
    was_run = _races_with(old.runners, IS_DECIDED)
    is_run = _races_with(new.runners, HAS_RUN)
    with_outcomes = _races_with(new.runners, IS_DECIDED | pl.any_horizontal(pl.col(OUTCOMES).is_not_null()))
    # A card is a race given with numbered runners and no result; anything less is a correction of some cells.
    declared = _races_with(new.runners, STATUS.is_null() & pl.col("horse_no").is_not_null())
    cards = _except(_among(declared, new.races), with_outcomes)
    late_cards = _among(cards, was_run)

    races = _cleared(old.races, ["cancellation"], is_run, RACE_KEY)
    races = _cleared(races, ["course"], new.races.filter(pl.col("surface") == "AWT"), RACE_KEY)
    races = overlay(RACES, overlay(RACES, _among(new.races, late_cards), races), _except(new.races, late_cards))

    # After the result, a card can only fill in what is unknown about the horses that the result lists.
    late = _among(_among(new.runners, late_cards), old.runners, RUNNER_KEY)
    given = _except(new.runners, late_cards)
    abandoned = _races_with(new.races, pl.col("cancellation").is_not_null())
    runners = _still_in_field(old.runners, given, _except(cards, late_cards), abandoned)
    runners = overlay(RUNNERS, overlay(RUNNERS, late, _without_contradicted(runners, given)), given)

    # A stray detail about a horse that a stored result does not list adds no runner.
    strays = _among(runners.filter(STATUS.is_null(), pl.col("horse_no").is_null()), _except(was_run, is_run))
    return _with_void_races(races, _except(runners, strays, RUNNER_KEY), new)


def _still_in_field(old: pl.DataFrame, new: pl.DataFrame, cards: pl.DataFrame, abandoned: pl.DataFrame) -> pl.DataFrame:
    """The stored runners, less those whom a newer card, an outcome or a whole corrected field leaves out."""
    left_out = _except(old, new, RUNNER_KEY).filter(IS_IN_FIELD)
    results = _races_with(new, IS_DECIDED)
    undeclared = _among(left_out.filter(STATUS.is_null()), pl.concat([cards, results, abandoned]))
    not_covered = _except(_among(old.filter(HAS_RUN), left_out), new, [*RACE_KEY, "horse_no"])
    misnamed = _except(_among(left_out.filter(HAS_RUN), results), not_covered)
    kept = _except(old, pl.concat([undeclared, misnamed]), RUNNER_KEY)
    # On a card an empty status means declared, so the newer card has the say on withdrawals too.
    return _cleared(kept, ["status"], _among(new, cards))


def _without_contradicted(old: pl.DataFrame, new: pl.DataFrame) -> pl.DataFrame:
    """The stored runners, less the values that cannot stand beside a corrected status or rider."""
    before = old.select(*RUNNER_KEY, old_status="status", old_jockey="jockey")
    both = new.join(before, on=RUNNER_KEY)
    changed = both.filter(pl.col("old_status") != STATUS)
    old = _cleared(old, ["place", "lengths_behind"], changed.filter(STATUS != FINISHED))
    old = _cleared(old, ["finish_time_s"], changed.filter(~STATUS.is_in([FINISHED, "DISQ"])))
    old = _cleared(old, OUTCOMES, changed.filter(~HAS_RUN))
    has_new_rider = pl.col("jockey").str.to_lowercase() != pl.col("old_jockey").str.to_lowercase()
    return _cleared(old, ["claim_lb"], both.filter(has_new_rider))


def _with_void_races(races: pl.DataFrame, runners: pl.DataFrame, new: History) -> tuple[pl.DataFrame, pl.DataFrame]:
    """A race declared void takes its stored result with it, and a race whose runners are all void is void."""
    voided = _except(_races_with(new.races, pl.col("cancellation") == VOID), _races_with(new.runners, HAS_RUN))
    starters = _among(runners.filter(HAS_RUN), voided)
    marks = RUNNERS.conform(starters.select(*RUNNER_KEY, status=pl.lit(VOID)))
    runners = overlay(RUNNERS, _cleared(runners, OUTCOMES, starters), marks)
    void = _except(_among(_races_with(runners, STATUS == VOID), races), _races_with(runners, HAS_RUN))
    return overlay(RACES, RACES.conform(void.with_columns(cancellation=pl.lit(VOID))), races), runners


def _merge_horses(old: pl.DataFrame, new: pl.DataFrame, runners: pl.DataFrame) -> pl.DataFrame:
    # An age tells the future unless it is dated by its first sighting, so a later sighting never replaces it.
    seen = old.select("horse_id", first_seen_on="age_seen_on")
    later = new.join(seen, on="horse_id").filter(pl.col("age_seen_on") > pl.col("first_seen_on"))
    horses = overlay(HORSES, old, _cleared(new, ["age", "age_seen_on"], later, ["horse_id"]))
    unlisted = _except(runners.select(pl.col("horse_id").drop_nulls().unique()), horses, ["horse_id"])
    return pl.concat([horses, HORSES.conform(unlisted)])


def _merge_dividends(old: History, new: History) -> pl.DataFrame:
    """A pool given with another combination, or together with its race's whole result, replaces the stored pool."""
    key, pool = list(DIVIDENDS.key), [*RACE_KEY, "pool"]
    left_out = _among(_except(old.dividends, new.dividends, key), new.dividends, pool)
    if left_out.height:
        results = _except(_races_with(new.runners, HAS_RUN), _with_fewer(new.runners, old.runners.filter(HAS_RUN)))
        altered = _among(left_out, _except(new.dividends, old.dividends, key), pool)
        doubtful = _among(_except(altered, results), _with_fewer(new.dividends, old.dividends, pool), pool)
        for day, race_no, name in doubtful.select(pool).head(1).rows():
            raise UserError(
                f"The {name} dividends given for race {race_no} of {day} have a new combination and leave out stored "
                "ones, so there is no telling which it replaces. Give all the dividends of that pool."
            )
        left_out = pl.concat([altered, _among(left_out, results)])
    return overlay(DIVIDENDS, _except(old.dividends, left_out, key), new.dividends)


def _with_fewer(rows: pl.DataFrame, others: pl.DataFrame, key: list[str] = RACE_KEY) -> pl.DataFrame:
    """The keys that have some rows, but fewer than in `others`."""
    counts = rows.group_by(key).len().join(others.group_by(key).len(), on=key)
    return counts.filter(pl.col("len") < pl.col("len_right")).select(key)


def _merge_weather(old: pl.DataFrame, new: pl.DataFrame) -> pl.DataFrame:
    """A forecast never replaces a reading."""
    key = list(WEATHER.key)
    outdated = _among(new.filter("is_forecast"), old.filter(~pl.col("is_forecast")), key)
    return overlay(WEATHER, old, _except(new, outdated, key))
