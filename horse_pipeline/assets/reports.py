"""The backtest report and the data analysis."""

import dagster as dg
import polars as pl

from horse_pipeline.assets.history import HISTORY
from horse_pipeline.assets.keeping import kept_report
from horse_pipeline.assets.resources import HomeResource
from horse_pipeline.warehouse.store import data_version, kind_of, read_history


@dg.asset(deps=HISTORY, group_name="backtest")
def backtest_report(
    home: HomeResource, predictions: pl.DataFrame, feature_importance: pl.DataFrame
) -> dg.Output[pl.DataFrame]:
    """A page that sets each model beside the market on the test races, and settles its top picks from dividends."""
    at = home.get()

    def build() -> tuple[str, pl.DataFrame]:
        from horse_pipeline.reports import backtest

        return backtest.backtest_report(read_history(at), predictions, kind_of(at) == "simulated", feature_importance)

    page = at.reports / "backtest.html"
    return kept_report(at, "backtest_report", page, build, data_version(at), predictions, feature_importance)


@dg.asset(deps=HISTORY, group_name="analysis")
def data_analysis(home: HomeResource) -> dg.Output[pl.DataFrame]:
    """A page on who wins, by age, origin, colour, sex and draw, and on what goes with a good run."""
    at = home.get()

    def build() -> tuple[str, pl.DataFrame]:
        from horse_pipeline.reports.analysis import analysis_report

        history = read_history(at)
        covered = history.races.select(races=pl.len(), first_day=pl.min("date"), last_day=pl.max("date"))
        return analysis_report(history, kind_of(at) == "simulated"), covered

    return kept_report(at, "data_analysis", at.reports / "analysis.html", build, data_version(at))
