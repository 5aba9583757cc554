"""Facts about a runner, read from its row of the feature table, to give as reasons.

A fact is given as the reason for a better chance only where it speaks for the horse, and for a worse one only where it
speaks against it. Each group's facts are in order of preference.
"""

from typing import NamedTuple

import polars as pl

from horse_pipeline.features.odds import CHANCE
from horse_pipeline.racing import centred
from horse_pipeline.warehouse.schema import RACE_KEY

NEVER = pl.lit(False)


class Fact(NamedTuple):
    text: pl.Expr
    is_for: pl.Expr = NEVER
    is_against: pl.Expr = NEVER


def _whole(value: pl.Expr) -> pl.Expr:
    return value.round().cast(pl.Int64)


def _count(value: pl.Expr, unit: str) -> pl.Expr:
    """Such as "1 point" and "6 points", without the sign."""
    size = _whole(value).abs()
    return pl.format(f"{{}} {unit}{{}}", size, _word(size == 1, "", "s"))


def _percent(chance: pl.Expr) -> pl.Expr:
    return pl.when(chance < 0.01).then(pl.lit("under 1%")).otherwise(pl.format("{}%", _whole(100 * chance)))


def _word(condition: pl.Expr, then: str, otherwise: str) -> pl.Expr:
    return pl.when(condition).then(pl.lit(then)).otherwise(pl.lit(otherwise))


def _ordinal(value: pl.Expr) -> pl.Expr:
    number = _whole(value)
    last_digit = pl.when(number // 10 != 1).then(number % 10)
    return pl.format("{}{}", number, last_digit.replace_strict({1: "st", 2: "nd", 3: "rd"}, default="th"))


def _signed(text: pl.Expr, value: pl.Expr, least: int = 1) -> Fact:
    """A fact that speaks for the horse if a rounded value is positive, and against it if that is negative."""
    return Fact(text, _whole(value) >= least, _whole(value) <= -least)


def _either_way(text: pl.Expr, is_notable: pl.Expr) -> Fact:
    """A fact that suits one horse and not another."""
    return Fact(text, is_notable, is_notable)


def _worth(subject: str | pl.Expr, part: str) -> Fact:
    points, subject = pl.col(f"ability.part_{part}"), pl.lit(subject) if isinstance(subject, str) else subject
    text = pl.format(
        "{}: {} {} than average here", subject, _count(points, "point"), _word(points > 0, "better", "worse")
    )
    return _signed(text, points)


def _ranked(subject: str, column: str) -> Fact:
    """A place in the top or the bottom third of the runners that have a value."""
    value = pl.col(column)
    rank, worst_rank = (value.rank(ties, descending=True).over(RACE_KEY) for ties in ("min", "max"))
    size = value.count().over(RACE_KEY)
    return Fact(
        pl.format(f"{subject}: {{}} of {{}} here", _ordinal(rank), size), worst_rank <= size / 3, rank > size * 2 / 3
    )


def rated_by(title: str, system: str) -> tuple[Fact, ...]:
    return (_ranked(f"{title} rating", f"{system}.rating"),)


_STARTS, _WINS = pl.col("career.starts"), pl.col("career.wins")
_RATING, _OFFICIAL = _whole(pl.col("ability.rating_points")), _whole(pl.col("official.rating"))
_WELL_IN, _ABOVE_FIELD = _RATING - _OFFICIAL, centred(pl.col("ability.rating_points"))
ABILITY = (
    _signed(
        pl.format(
            "{} {} in: rated {}, runs off {}",
            *(_count(_WELL_IN, "point"), _word(_WELL_IN > 0, "well", "badly"), _RATING, _OFFICIAL),
        ),
        # Where a horse stands much further from its field than from its own official rating, that says more.
        pl.when((_ABOVE_FIELD / _WELL_IN) < 2).then(_WELL_IN),
    ),
    _signed(
        pl.format(
            "Rated {}, {} {} this field's average",
            *(_RATING, _count(_ABOVE_FIELD, "point"), _word(_ABOVE_FIELD > 0, "above", "below")),
        ),
        _ABOVE_FIELD,
    ),
)
ODDS = (
    Fact(pl.format("The market gives it {}", _percent(CHANCE)), centred(CHANCE.log()) > 0, centred(CHANCE.log()) < 0),
)

_LIGHTER, _RAISED = -centred(pl.col("handicap.carried_weight_lb")), pl.col("official.raised")
_ABOVE_WIN = pl.col("official.above_last_win")
HANDICAP = (
    _signed(
        pl.format("Carries {} lb {} than average here", _whole(_LIGHTER).abs(), _word(_LIGHTER > 0, "less", "more")),
        _LIGHTER,
        least=3,
    ),
    Fact(
        pl.format("{} below the rating of its last win", _count(_ABOVE_WIN, "point")),
        is_for=_ABOVE_WIN < 0,
    ),
    Fact(pl.format("Raised {} since its last run", _count(_RAISED, "point")), is_against=_RAISED >= 3),
)

_SEASONS = pl.col("profile.seasons_here")
PROFILE = (Fact(pl.format("In its {} season here", _ordinal(_SEASONS + 1)), _SEASONS <= 1, _SEASONS.is_between(3, 7)),)

_SINCE_WIN = pl.col("career.log_days_since_win").exp()
CAREER = (
    Fact(pl.lit("First start on record"), is_against=_STARTS == 0),
    Fact(pl.format("Won {} of {}", _whole(_WINS), _count(_STARTS, "start")), is_for=_WINS > _STARTS / 7),
    Fact(pl.format("Lightly raced: {}", _count(_STARTS, "start")), is_for=_STARTS.is_between(1, 8)),
    Fact(pl.format("No win in {}", _count(_STARTS, "start")), is_against=(_WINS == 0) & (_STARTS >= 5)),
    Fact(pl.format("No win for {}", _count(_SINCE_WIN, "day")), is_against=_SINCE_WIN > 300),
    Fact(pl.format("Exposed: {}", _count(_STARTS, "start")), is_against=_STARTS >= 25),
)

_REST, _GAINED = pl.col("fitness.rest_days"), pl.col("fitness.body_weight_change")
FITNESS = (
    _either_way(pl.format("First run for {}", _count(_REST, "day")), _REST > 45),
    _either_way(
        pl.format("Body weight {} {} lb", _word(_GAINED > 0, "up", "down"), _whole(_GAINED).abs()),
        _GAINED.abs().is_between(15, 59),
    ),
    _either_way(pl.format("Back after {}", _count(_REST, "day")), _REST <= 10),
)

_PIECES = pl.col("gear.pieces")
GEAR = (
    _either_way(pl.lit("Blinkers or a visor go on"), pl.col("gear.new_blinkers") == 1),
    _either_way(pl.format("Wears {} of gear", _count(_PIECES, "piece")), _PIECES > 0),
    _either_way(pl.lit("Wears no gear"), _PIECES == 0),
)

_PLACE, _FIELD = pl.col("form.place_1"), pl.col("form.field_size_1")
_IN_FORM = _worth("Current form", "form")
FORM = (
    Fact(
        pl.format("{} of {} last time", _ordinal(_PLACE), _whole(_FIELD)),
        (_PLACE <= 3) & (_PLACE < _FIELD / 2),
        (_FIELD / 2).clip(3) < _PLACE,
    ),
    _IN_FORM._replace(is_against=_IN_FORM.is_against & (_PLACE > 3)),
)
SPEED = (_ranked("Usual times", "speed.usual_speed"),)

_LAST_CHANCE = pl.col("past_odds.chance_1")
PAST_ODDS = (
    Fact(
        pl.format("The market gave it {} last time", _percent(_LAST_CHANCE)),
        _LAST_CHANCE > 0.12,
        _LAST_CHANCE < 0.05,
    ),
)

_EARLY, _SIZE = pl.col("pace.expected_early").rank("min").over(RACE_KEY), pl.len().over(RACE_KEY)
PACE = (_either_way(pl.format("Expected to settle {} of {}", _ordinal(_EARLY), _SIZE), _STARTS > 0),)
TRIP = (_ranked("Widest draws in recent runs", "trip.recent_outside"),)

_TRIES, _TRACK_WINS = pl.col("suitability.track_runs"), pl.col("suitability.track_wins")
SUITABILITY = (
    Fact(
        pl.format("Won {} of {} over this course and distance", _whole(_TRACK_WINS), _whole(_TRIES)),
        _TRACK_WINS > _TRIES / 7,
        (_TRACK_WINS == 0) & (_TRIES >= 4),
    ),
    Fact(pl.lit("First run over this course and distance"), is_against=(_TRIES == 0) & (_STARTS > 0)),
    _worth("Liking for this course and distance", "aptitude"),
)

JOCKEY = (_worth(pl.format("Rider {}", "names.jockey"), "jockey"),)
TRAINER = (
    _worth(pl.format("Stable of {}", "names.trainer"), "trainer"),
    _ranked("Stable's recent results against the odds", "trainer.lately_win_surprise"),
)
PEDIGREE = (_ranked("Record of its sire and import type", "ability.background"),)

_STALL = pl.format("Stall {}", _whole(pl.col("draw.stall")))
DRAW = (
    _worth(_STALL, "draw"),
    _either_way(pl.format("{} in a field of {}", _STALL, _SIZE), pl.col("draw.outside").abs() > 0.25),
)

_TRIAL_PLACE, _BATCH = pl.col("trials.place"), pl.col("trials.size")
TRIALS = (
    Fact(
        pl.format(
            "{} of {} in a trial {} ago", _ordinal(_TRIAL_PLACE), _whole(_BATCH), _count(pl.col("trials.days"), "day")
        ),
        _TRIAL_PLACE <= _BATCH / 2,
        _TRIAL_PLACE > _BATCH / 2,
    ),
    Fact(pl.lit("No recent trial on record"), is_against=_TRIAL_PLACE.is_null() & (pl.col("trials.has_trial") < -0.4)),
    _worth(pl.when(_BATCH.is_not_null()).then(pl.lit("Recent trials")), "trial"),
)
COMMENTS = (
    Fact(pl.lit("Short of room last time"), is_for=pl.col("comments.blocked") == 1),
    Fact(pl.lit("Raced wide last time"), is_for=pl.col("comments.wide") == 1),
    _either_way(pl.lit("A vet's finding after its last run"), pl.col("comments.vet") == 1),
)
