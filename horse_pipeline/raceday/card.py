"""Which races to price, and the history as it stands on their morning."""

from dataclasses import dataclass, replace
from datetime import date, timedelta
from typing import Self

import polars as pl

from horse_pipeline.betting.scores import HAS_ALL_ODDS
from horse_pipeline.errors import UserError
from horse_pipeline.seasons import now
from horse_pipeline.warehouse.history import History
from horse_pipeline.warehouse.merge import merge
from horse_pipeline.warehouse.schema import HAS_RUN, IS_IN_FIELD, RACE_KEY, RUNNER_KEY
from horse_pipeline.warehouse.tables.runners import RUNNERS

LONGEST_GAP_DAYS = 10
"""In season there are two meetings a week, and a holiday or a typhoon takes out one of them."""
AWT_DISTANCES_M = [1200, 1650, 1800, 2000, 2400]
SUMMER_BREAK = ((7, 15), (9, 6))
ARE_POOL_ODDS = pl.col("win_odds").pow(-1).sum().over(RACE_KEY).is_between(1.1, 1.35)
"""Whether a race's odds could be those of a Win pool, in which 1/odds sum to about 1.22."""


@dataclass(frozen=True)
class Card:
    day: date
    history: History
    """Earlier results, and the day's fields with no results."""
    runners: pl.DataFrame
    """Those to be priced, with the current odds as `win_odds` in races where every runner has them."""
    is_replay: bool
    """Whether these races' results are already stored."""
    notes: tuple[str, ...] = ()

    @classmethod
    def of(cls, stored: History, day: date | None = None, given: History | None = None) -> Self:
        """A day's races, from a `given` card file or else from the stored ones. By default it is the next day's."""
        day = _chosen_day(stored, day, given)
        history = _on_the_morning(stored, day)
        if given is not None:
            given = given.where(pl.col("date") == day)
            history = _with_surfaces(merge(history, given), day)
        runners = history.where(pl.col("date") == day).fields()
        runners = runners.join((history if given is None else given).races, on=RACE_KEY, how="semi")
        to_come = runners.join(stored.runners.filter(HAS_RUN, date=day), on=RACE_KEY, how="anti")
        notes = [] if to_come.height else ["These races have been run. This is a replay, and is not recorded."]
        if 0 < to_come.height < runners.height:
            notes.append(f"Already run, and left out: {race_list(runners.join(to_come, on=RACE_KEY, how='anti'))}.")
        if to_come.height and day < now().date():
            notes.append("The day of this card has passed, so the track record counts these prices as a rehearsal.")
        chosen = to_come if to_come.height else runners
        notes += _gaps(stored, day)
        strangers = chosen.join(history.runners.filter(HAS_RUN), on="horse_id", how="anti").height
        if strangers > chosen.height / 2:
            notes.append(
                f"{strangers} of the {chosen.height} runners have no run on record, and are priced as debutants. "
                "If they are not, check that the card's horse ids are those of the history."
            )
        return cls(day, history, chosen, to_come.is_empty(), tuple(notes))._with_contests_only()

    def with_odds(self, odds: pl.DataFrame, source: str) -> Self:
        """With the rows of an odds file: prices where it gives them, and without the horses that it withdraws."""
        odds = odds.filter(date=self.day) if "date" in odds else odds.with_columns(date=self.day)
        if odds.is_empty():
            raise UserError(f"{source} gives no odds for {self.day}, the day being priced.")
        number = [*RACE_KEY, "horse_no"]
        strangers = odds.drop_nulls("win_odds").join(self.history.runners.filter(IS_IN_FIELD), on=number, how="anti")
        for race_no, horse_no in strangers["race_no", "horse_no"].head(1).rows():
            raise UserError(
                f"{source} has odds for no. {horse_no} in race {race_no}, but the card of {self.day} has no such "
                "runner. Check that both are of the same meeting and up to date; write SCR for a withdrawn horse."
            )
        withdrawn = self.runners.join(odds.filter(pl.col("win_odds").is_null()), on=number, how="semi")
        marks = RUNNERS.conform(withdrawn.select(*RUNNER_KEY, status=pl.lit("W")))
        history = self.history.replace(runners=self.history.runners.update(marks, on=RUNNER_KEY))
        runners = self.runners.join(withdrawn, on=RUNNER_KEY, how="anti").drop("win_odds")
        runners = runners.join(odds, on=number, how="left")
        notes = (*self.notes, *_doubts_about_odds(runners))
        runners = runners.with_columns(pl.when(HAS_ALL_ODDS).then("win_odds"))
        return replace(self, history=history, runners=runners, notes=notes)._with_contests_only()

    def _with_contests_only(self) -> Self:
        is_contest = (pl.len().over(RACE_KEY) > 1) & pl.col("horse_no").is_not_null().all().over(RACE_KEY)
        runners, others = self.runners.filter(is_contest).sort(RUNNER_KEY), self.runners.filter(~is_contest)
        if runners.is_empty():
            raise UserError(f"No race of {self.day} has two or more runners, all numbered. There is nothing to price.")
        notes = [f"Left out for want of a numbered field of two or more: {race_list(others)}."] if others.height else []
        return replace(self, runners=runners, notes=(*self.notes, *notes))


def upcoming_days(history: History) -> list[date]:
    """The days with a race still to be run. A card from before the latest result is not waited for."""
    fields = history.fields().filter(pl.col("date") >= pl.col("date").filter(HAS_RUN).max().fill_null(date.min))
    return fields.filter(~HAS_RUN.any().over(RACE_KEY))["date"].unique().sort().to_list()


def race_list(rows: pl.DataFrame) -> str:
    numbers = rows["race_no"].unique().sort().to_list()
    return f"race{'s' * (len(numbers) > 1)} {', '.join(map(str, numbers))}"


def _chosen_day(stored: History, day: date | None, given: History | None) -> date:
    days = upcoming_days(stored) if given is None else given.races["date"].unique().sort().to_list()
    if day is None:
        if not days:
            raise UserError(
                "There is no upcoming race card. Cards come out a few days ahead: fetch one with "
                "`horse-pipeline crawl`, or give a file with `--card FILE`."
            )
        return next((day for day in days if day >= now().date()), days[0])
    if day not in (stored if given is None else given).races["date"]:
        others = f"It has a card for {', '.join(map(str, days))}." if days else "Crawl it, or give `--card FILE`."
        raise UserError(f"{'This home' if given is None else 'The card file'} has no races on {day}. {others}")
    return day


def _on_the_morning(stored: History, day: date) -> History:
    """Nothing later than `day`, and none of its results. Its withdrawals stay."""
    known, is_past = stored.where(pl.col("date") <= day), pl.col("date") < day
    runners = known.runners.filter(~is_past | HAS_RUN.any().over(RACE_KEY))
    return known.replace(
        runners=runners.with_columns(pl.when(is_past | ~IS_IN_FIELD).then(pl.col(RUNNERS.results))),
        dividends=known.dividends.filter(is_past),
    )


def _with_surfaces(history: History, day: date) -> History:
    """Form is kept by surface, so a card that gave it otherwise than the history does would lose much of it."""
    is_today, surface = pl.col("date") == day, pl.col("surface")
    if history.races.filter(~is_today)["surface"].is_null().all():
        return history.replace(races=history.races.with_columns(surface=pl.lit(None, pl.String)))
    is_turf = (pl.col("venue") == "HV") | pl.col("course").is_not_null() | ~pl.col("distance_m").is_in(AWT_DISTANCES_M)
    races = history.races.with_columns(surface.fill_null(pl.when(is_today & is_turf).then(pl.lit("TURF"))))
    if (unknown := races.filter(is_today, surface.is_null())).height:
        raise UserError(
            f"The card does not say whether {race_list(unknown)} will be on turf or on the all-weather track, and the "
            "prices depend on it. Add the column `surface`, with TURF or AWT."
        )
    return history.replace(races=races)


def _gaps(stored: History, day: date) -> list[str]:
    """What is missing between the latest result and the card."""
    latest = stored.runners.filter(HAS_RUN, pl.col("date") < day).select(pl.max("date")).item()
    if latest is None:
        raise UserError(f"There are no results before {day} to go on. Import or crawl earlier races first.")
    between = (latest + timedelta(n) for n in range((day - latest).days))
    if sum(not SUMMER_BREAK[0] <= (d.month, d.day) <= SUMMER_BREAK[1] for d in between) > LONGEST_GAP_DAYS:
        return [
            f"The history stops on {latest}, {(day - latest).days:,} days before this card. Runs since then are "
            "unknown to the models, so these prices may be badly wrong. Fetch them with `horse-pipeline crawl`."
        ]
    awaited = [other for other in upcoming_days(stored) if other < day]
    return [f"The results of {awaited[0]} are not in yet. Price this card again once they are."] if awaited else []


def _doubts_about_odds(runners: pl.DataFrame) -> list[str]:
    is_given = pl.col("win_odds").is_not_null()
    doubts = {
        "Some runners have no odds in {}: priced by `form` alone, with no stake.": is_given & ~HAS_ALL_ODDS,
        "The odds of {} do not add up to a Win pool's, so no stake is advised there. If they are mistyped, or date "
        "from before a withdrawal, the edges are wrong.": HAS_ALL_ODDS & ~ARE_POOL_ODDS,
    }
    return [text.format(race_list(found)) for text, test in doubts.items() if (found := runners.filter(test)).height]
