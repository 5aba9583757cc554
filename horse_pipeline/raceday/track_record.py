"""How the stored forecasts fared: the last one before each race against the market, and its bets at the dividends."""

from typing import Any

import polars as pl

from horse_pipeline.betting.scores import MARKET, bootstrap, r2, r2_gain, race_scores, with_results
from horse_pipeline.betting.settlement import PROFIT, settle
from horse_pipeline.raceday.record import latest, standing_bets
from horse_pipeline.reports.page import render
from horse_pipeline.warehouse.history import History
from horse_pipeline.warehouse.schema import HAS_RUN, RACE_KEY

IS_IN_TIME = pl.col("made_at") < pl.col("starts_at")
SUMMARY = pl.Schema(
    {"is_in_time": pl.Boolean, "model": pl.String, "races": pl.Int64}
    | dict.fromkeys(("r2", "r2_gain", "top_pick_wins"), pl.Float64)
    | {"bets": pl.Int64, "staked_hkd": pl.Int64, "profit_hkd": pl.Float64}
)
Row = dict[str, Any]


def track_record(
    forecasts: pl.DataFrame, bets: pl.DataFrame, history: History, simulated: bool
) -> tuple[str, pl.DataFrame]:
    """The page, and a row of SUMMARY for each model.

    Races forecast only after their start, though before their result was stored, are rehearsals and are scored apart.
    """
    in_time = forecasts.filter(IS_IN_TIME)
    late = forecasts.join(in_time, on=RACE_KEY, how="anti")
    parts = {True: _section(in_time, bets, history), False: _section(late, bets, history)}
    rows = [
        {name: getattr(row[name], "value", row[name]) for name in SUMMARY.names()[1:]} | {"is_in_time": is_in_time}
        for is_in_time, part in parts.items()
        for row in part["models"]
    ]
    page = render("track_record.html", simulated, record=parts[True], rehearsals=parts[False])
    return page, pl.DataFrame(rows, SUMMARY).fill_nan(None)


def last_forecasts(forecasts: pl.DataFrame, history: History) -> pl.DataFrame:
    """Each model's last forecast of each race that has been run, rescaled to the horses that started.

    A forecast that lacks a starter, such as a standby that got in, is left out.
    """
    # A debutant's id on a card file may be a guess from its brand code, so a horse is known by number and brand.
    brand = pl.col("horse_id").str.tail(4).alias("brand")
    starters = history.runners.filter(HAS_RUN).select(
        *RACE_KEY, "horse_no", "horse_id", brand, starters=pl.len().over(RACE_KEY)
    )
    chance, forecast = pl.col("win_probability"), ["model", *RACE_KEY]
    return (
        latest(forecasts, "model")
        .with_columns(brand)
        .drop("horse_id")
        .join(starters, on=[*RACE_KEY, "horse_no", "brand"])
        .filter(pl.len().over(forecast) == pl.col("starters"))
        .with_columns(chance / chance.sum().over(forecast))
    )


def _section(forecasts: pl.DataFrame, bets: pl.DataFrame, history: History) -> Row:
    scored = last_forecasts(forecasts, history)
    scores = race_scores(with_results(scored, history))
    placed = standing_bets(forecasts, bets)
    settled = settle(placed, history).with_columns(profit_hkd=PROFIT).sort(RACE_KEY, maintain_order=True)
    races = forecasts.select(RACE_KEY).unique()
    decided = [history.runners.filter(HAS_RUN), history.races.drop_nulls("cancellation")]
    awaited = races.join(pl.concat(rows.select(RACE_KEY) for rows in decided), on=RACE_KEY, how="anti").height
    return {
        "races": races.height,
        "scored": scores.n_unique(RACE_KEY),
        "awaited": awaited,
        "models": [_model_row(model, scores, settled) for model in scores["model"].unique().sort()],
        "meetings": _meetings(scored, scores),
        "bets": settled.reverse().to_dicts(),
        "unsettled": placed.height - settled.height,
        "returns": [
            {"kind": kind} | _returns(own)
            for kind, is_proven in (("Advised", True), ("Asked for", False))
            if (own := settled.filter(is_proven=is_proven)).height
        ],
        "chart": _profit_chart(settled) if settled["date"].n_unique() > 1 else None,
    }


def _model_row(model: str, scores: pl.DataFrame, settled: pl.DataFrame) -> Row:
    own = scores.filter(model=model)
    market = scores.filter(model=MARKET).join(own, on=RACE_KEY, how="semi", maintain_order="left")
    return _returns(settled.filter(model=model)) | {
        "model": model,
        "races": own.height,
        "r2": r2(own),
        "market_r2": r2(market),
        "r2_gain": None if model == MARKET else r2_gain(own, market),
        "top_pick_wins": bootstrap(own["hit"]),
    }


def _returns(settled: pl.DataFrame) -> Row:
    races = settled.group_by(RACE_KEY, maintain_order=True).agg(pl.sum("stake_hkd", "profit_hkd"))
    return {
        "bets": settled.height,
        "staked_hkd": races["stake_hkd"].sum(),
        "profit_hkd": races["profit_hkd"].sum(),
        "return": bootstrap(races["profit_hkd"], races["stake_hkd"]),
    }


def _meetings(scored: pl.DataFrame, scores: pl.DataFrame) -> list[Row]:
    made = scored.group_by("date", "model").agg(
        pl.max("made_at"), version=pl.col("model_version").str.head(8).unique().sort().str.join(", ")
    )
    totals = scores.group_by("date", "model").agg(
        races=pl.len(), hits=pl.sum("hit"), r2=1 - pl.sum("log_loss") / pl.sum("uniform_loss")
    )
    return (
        totals.join(made, on=["date", "model"], how="left").sort("date", "model", descending=[True, False]).to_dicts()
    )


def _profit_chart(settled: pl.DataFrame) -> str:
    from horse_pipeline.reports import charts

    days = settled.group_by("date", maintain_order=True).agg(pl.sum("profit_hkd"))
    curve = {"": (days["date"], days["profit_hkd"].cum_sum())}
    return charts.lines(curve, y_label="Profit, HK$", y_format=",.0f", level=0)
