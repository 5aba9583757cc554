"""The backtest of betting strategies, whose verdicts decide whether race day advises a stake."""

import dagster as dg
import polars as pl
from pydantic import Field

from horse_pipeline.betting.backtest import BACKTEST_STAKING, backtest
from horse_pipeline.betting.gate import summary
from horse_pipeline.betting.staking import Staking
from horse_pipeline.betting.strategies import DEFAULT_STRATEGIES, Strategy
from horse_pipeline.home import Home
from horse_pipeline.models.plan import Experiment
from horse_pipeline.orchestration.pipeline_asset import Built, pipeline_asset
from horse_pipeline.warehouse import store
from horse_pipeline.warehouse.history import History

TRIAL_TABLE = "strategy_trials"


class StrategyConfig(Strategy, dg.Config, frozen=True):
    """One way of choosing tickets in one pool."""


class BacktestConfig(Staking, dg.Config, frozen=True):
    bankroll_hkd: float = Field(default=BACKTEST_STAKING.bankroll_hkd, description="Money set aside for betting.")
    flat_hkd: int = Field(default=BACKTEST_STAKING.flat_hkd, description="A flat stake: a multiple of 10.")
    strategies: list[StrategyConfig] = Field(default=[], description="Empty for every rule in every pool.")


@pipeline_asset("backtest", kinds={"duckdb"}, published=True)
def strategy_backtest(
    config: BacktestConfig, home: Home, history: History, experiment: Experiment, predictions: pl.DataFrame
) -> Built:
    """One verdict for each model, pool and strategy: its return with its interval, and whether an edge is proven."""
    from horse_pipeline.reports.strategies import strategy_report

    staking, before = Staking(**config.model_dump(exclude={"strategies"})), store.read_table(home, TRIAL_TABLE)
    strategies, kind = config.strategies or DEFAULT_STRATEGIES, store.kind_of(home)
    result = backtest(predictions, history, strategies, staking, before, experiment.variant, kind == "real")
    new = result.trials if before is None else result.trials.join(before, on=before.columns, how="anti")
    if new.height:
        store.append_rows(home, TRIAL_TABLE, new)
    verdicts = result.verdicts.with_columns(is_live=experiment.is_default)
    page = strategy_report(result, kind == "simulated")
    return Built(verdicts, pages={"strategies.html": page}, metadata={"outcome": summary(verdicts)})
