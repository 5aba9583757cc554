"""The table `runners`, and how cards, results and corrections replace one another."""

import polars as pl

from horse_pipeline.warehouse.rows import among, cleared, except_, one_spelling, overlay, races_with
from horse_pipeline.warehouse.rules import broken_where, reference
from horse_pipeline.warehouse.schema import (
    DATE,
    FINISHED,
    HAS_RUN,
    HORSE_ID,
    IS_DECIDED,
    IS_IN_FIELD,
    LOSING_STATUSES,
    RACE_KEY,
    RACE_NO,
    RUNNER_KEY,
    VOID,
    WITHDRAWN_STATUSES,
    Column,
    Merging,
    Rule,
    Table,
    Tables,
)

DEAD_HEAT_TOLERANCE_S = 0.1
STATUS, PLACE = pl.col("status"), pl.col("place")
OUTCOMES = ["place", "lengths_behind", "finish_time_s", "running_positions", "sectional_times_s", "win_odds"]
HAS_OUTCOME = IS_DECIDED | pl.any_horizontal(pl.col(OUTCOMES).is_not_null())
SKIPS_NO_PLACE = (PLACE.rank("dense") == PLACE).all()


def cards_in(tables: Tables) -> pl.DataFrame:
    """The races given with numbered runners and no result. Anything less is a correction of some cells."""
    declared = races_with(tables["runners"], STATUS.is_null() & pl.col("horse_no").is_not_null())
    return except_(among(declared, tables["races"]), races_with(tables["runners"], HAS_OUTCOME))


def _complete(rows: pl.DataFrame) -> pl.DataFrame:
    """A horse with a place finished."""
    return rows.with_columns(STATUS.fill_null(pl.when(PLACE.is_not_null()).then(pl.lit(FINISHED))))


def _merge(merging: Merging) -> pl.DataFrame:
    old, new, races = merging.old["runners"], merging.new["runners"], merging.new["races"]
    was_run, is_run, cards = races_with(old, IS_DECIDED), races_with(new, HAS_RUN), cards_in(merging.new)
    late_cards = among(cards, was_run)

    # After the result, a card can only fill in what is unknown about the horses that the result lists.
    late = among(among(new, late_cards), old, RUNNER_KEY)
    given = except_(new, late_cards)
    abandoned = races_with(races, pl.col("cancellation").is_not_null())
    runners = _still_in_field(old, given, except_(cards, late_cards), abandoned)
    runners = overlay(RUNNERS, overlay(RUNNERS, late, _without_contradicted(runners, given)), given)

    # A stray detail about a horse that a stored result does not list adds no runner.
    strays = among(runners.filter(STATUS.is_null(), pl.col("horse_no").is_null()), except_(was_run, is_run))
    voided = except_(races_with(races, pl.col("cancellation") == VOID), is_run)
    return one_spelling(_voided(except_(runners, strays, RUNNER_KEY), voided), "jockey", "trainer")


def _still_in_field(old: pl.DataFrame, new: pl.DataFrame, cards: pl.DataFrame, abandoned: pl.DataFrame) -> pl.DataFrame:
    """The stored runners, less those whom a newer card, an outcome or a whole corrected field leaves out."""
    left_out = except_(old, new, RUNNER_KEY).filter(IS_IN_FIELD)
    results = races_with(new, IS_DECIDED)
    undeclared = among(left_out.filter(STATUS.is_null()), pl.concat([cards, results, abandoned]))
    not_covered = except_(among(old.filter(HAS_RUN), left_out), new, [*RACE_KEY, "horse_no"])
    misnamed = except_(among(left_out.filter(HAS_RUN), results), not_covered)
    kept = except_(old, pl.concat([undeclared, misnamed]), RUNNER_KEY)
    # On a card an empty status means declared, so the newer card has the say on withdrawals too.
    return cleared(kept, ["status"], among(new, cards))


def _without_contradicted(old: pl.DataFrame, new: pl.DataFrame) -> pl.DataFrame:
    """The stored runners, less the values that cannot stand beside a corrected status or rider."""
    before = old.select(*RUNNER_KEY, old_status="status", old_jockey="jockey")
    both = new.join(before, on=RUNNER_KEY)
    changed = both.filter(pl.col("old_status") != STATUS)
    old = cleared(old, ["place", "lengths_behind"], changed.filter(STATUS != FINISHED))
    old = cleared(old, ["finish_time_s"], changed.filter(~STATUS.is_in([FINISHED, "DISQ"])))
    old = cleared(old, OUTCOMES, changed.filter(~HAS_RUN))
    has_new_rider = pl.col("jockey").str.to_lowercase() != pl.col("old_jockey").str.to_lowercase()
    return cleared(old, ["claim_lb"], both.filter(has_new_rider))


def _voided(runners: pl.DataFrame, races: pl.DataFrame) -> pl.DataFrame:
    """A race declared void loses its stored result."""
    starters = among(runners.filter(HAS_RUN), races)
    marks = RUNNERS.conform(starters.select(*RUNNER_KEY, status=pl.lit(VOID)))
    return overlay(RUNNERS, cleared(runners, OUTCOMES, starters), marks)


def _unique_in_field(column: str) -> pl.Expr:
    """A withdrawn horse does not count, since a reserve takes its number and stall."""
    return IS_IN_FIELD & pl.col(column).is_not_null() & (IS_IN_FIELD.sum().over(*RACE_KEY, column) > 1)


def _misplaced() -> pl.Expr:
    """The real results include one race that skips no place after a shared one, and one that lacks a finisher."""
    skipped = PLACE - PLACE.rank("min").cast(pl.Int32)
    return (~skipped.is_between(0, 1) & ~SKIPS_NO_PLACE).over(RACE_KEY)


def _false_dead_heat() -> pl.Expr:
    time = pl.col("finish_time_s")
    is_apart = (time.max() - time.min() > DEAD_HEAT_TOLERANCE_S).over(*RACE_KEY, "place")
    return PLACE.is_not_null() & is_apart & ~SKIPS_NO_PLACE.over(RACE_KEY)


def _results_of_cancelled_races(table: Table, tables: Tables) -> pl.DataFrame:
    cancelled = tables["races"].select(*RACE_KEY, "cancellation").drop_nulls()
    starters = tables[table.name].filter(HAS_RUN).join(cancelled, on=RACE_KEY, maintain_order="left")
    return starters.select(*table.key, "status", "cancellation")


_RULES = (
    reference("race_exists", "Each runner's race is in races", "races", RACE_KEY),
    reference("horse_exists", "Each runner's horse is in horses", "horses", ["horse_id"]),
    Rule("cancelled", "An abandoned or void race has no result", _results_of_cancelled_races),
    broken_where("numbers", "No two horses in a field have one number", _unique_in_field("horse_no"), "horse_no"),
    broken_where("draws", "No two horses in a field have one stall", _unique_in_field("draw"), "draw"),
    broken_where(
        "one_start", "A horse starts once a day", HAS_RUN & (HAS_RUN.sum().over("date", "horse_id") > 1), "status"
    ),
    broken_where(
        "finishers",
        "Every finisher has a place, and no other horse has",
        STATUS.eq_missing(FINISHED) != PLACE.is_not_null(),
        "status",
        "place",
    ),
    broken_where(
        "whole_result",
        "In a race with a result every horse has a place or a status, and either all starters are VOID or none",
        (STATUS.is_null() | (STATUS == VOID)) & HAS_RUN.any().over(RACE_KEY),
        "status",
    ),
    broken_where(
        "winner", "A race with a result has a winner", HAS_RUN & ~(PLACE == 1).any().over(RACE_KEY), "status", "place"
    ),
    broken_where("placings", "Places count up from 1, and skip one after a dead heat", _misplaced(), "place"),
    broken_where(
        "dead_heats", "Horses in a dead heat have the same time", _false_dead_heat(), "place", "finish_time_s"
    ),
)

RUNNERS = Table(
    "runners",
    "One horse declared for one race",
    ("date", "race_no", "horse_id"),
    (
        DATE,
        RACE_NO,
        HORSE_ID,
        Column("horse_no", pl.Int32, "Saddlecloth number; often empty for a withdrawn horse", bounds=(1, 30)),
        Column("jockey", pl.String, "Rider"),
        Column("trainer", pl.String, "Trainer"),
        Column("carried_weight_lb", pl.Int32, "Weight carried, after any claim", "carried_weight", (80, 170)),
        Column("claim_lb", pl.Int32, "Apprentice's claim, from the card", "claim", (0, 15)),
        Column("body_weight_lb", pl.Int32, "Declared weight of the horse", "body_weight", (600, 1600)),
        Column("draw", pl.Int32, "Starting stall; 1 is nearest the rail", bounds=(1, 30)),
        Column("official_rating", pl.Int32, "The handicapper's rating", "rating", (0, 150)),
        Column("gear", pl.String, "Equipment: `--` is none, `B1` first time, `B-` removed"),
        Column(
            "status",
            pl.String,
            "FINISHED, a starter that lost, a withdrawal (W...) or VOID; empty until the race is run",
            values=(FINISHED, *LOSING_STATUSES, *WITHDRAWN_STATUSES, VOID),
            is_result=True,
        ),
        Column("place", pl.Int32, "Finishing place; dead heats share one", bounds=(1, 30), is_result=True),
        Column("lengths_behind", pl.Float64, "Distance behind the winner", bounds=(0, 999), is_result=True),
        Column("finish_time_s", pl.Float64, "Finishing time", "finish_time", (40, 600), is_result=True),
        Column("running_positions", pl.String, "Position at each section, such as `6 4 6 10`", is_result=True),
        Column("sectional_times_s", pl.String, "Time for each section, spaced", "sectional_times", is_result=True),
        Column("win_odds", pl.Float64, "Final win odds, truncated, stake included", bounds=(1, 9999), is_result=True),
    ),
    rules=_RULES,
    has_happened=HAS_OUTCOME,
    complete=_complete,
    merge=_merge,
    follows=("races",),
    rank=2,
)
