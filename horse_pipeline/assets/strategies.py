"""The backtest of betting strategies, whose verdicts decide whether race day advises a stake."""

import dagster as dg
import polars as pl
from pydantic import Field

from horse_pipeline.assets.history import HISTORY
from horse_pipeline.assets.keeping import PUBLISHED, kept_report, with_metadata
from horse_pipeline.assets.resources import Experiment, HomeResource
from horse_pipeline.betting.backtest import BACKTEST_STAKING, backtest
from horse_pipeline.betting.gate import summary
from horse_pipeline.betting.staking import Staking
from horse_pipeline.betting.strategies import DEFAULT_STRATEGIES, Strategy
from horse_pipeline.models.catalogue import LIVE
from horse_pipeline.warehouse import store

TRIAL_TABLE = "strategy_trials"


class StrategyConfig(Strategy, dg.Config, frozen=True):
    """One way of choosing tickets in one pool."""


class BacktestConfig(Staking, dg.Config, frozen=True):
    bankroll_hkd: float = Field(default=BACKTEST_STAKING.bankroll_hkd, description="Money set aside for betting.")
    flat_hkd: int = Field(default=BACKTEST_STAKING.flat_hkd, description="A flat stake: a multiple of 10.")
    strategies: list[StrategyConfig] = Field(default=[], description="Empty for every rule in every pool.")


@dg.asset(deps=HISTORY, group_name="backtest", kinds={"duckdb"}, metadata=PUBLISHED)
def strategy_backtest(
    config: BacktestConfig, home: HomeResource, experiment: Experiment, predictions: pl.DataFrame
) -> dg.Output[pl.DataFrame]:
    """One verdict for each model, pool and strategy: its return with its interval, and whether an edge is proven."""
    from horse_pipeline.reports.strategies import strategy_report

    at, staking = home.get(), Staking(**config.model_dump(exclude={"strategies"}))
    variant = f"seed {experiment.seed}, ratings {[each.value for each in experiment.rating_systems] or 'own'}"
    # A verdict on changed settings, a chosen seed or a test cut short says nothing of the model that race day uses.
    own = [each.name for each in experiment.plan().architectures if each in LIVE]
    is_live = pl.col("model").is_in([] if experiment.seed or experiment.test_to else own)

    def build() -> tuple[str, pl.DataFrame]:
        before = store.read_table(at, TRIAL_TABLE)
        strategies, kind = config.strategies or DEFAULT_STRATEGIES, store.kind_of(at)
        result = backtest(predictions, store.read_history(at), strategies, staking, before, variant, kind == "real")
        new = result.trials if before is None else result.trials.join(before, on=before.columns, how="anti")
        if new.height:
            store.append_rows(at, TRIAL_TABLE, new)
        return strategy_report(result, kind == "simulated"), result.verdicts.with_columns(is_live=is_live)

    page = at.reports / "strategies.html"
    output = kept_report(
        at, "strategy_backtest", page, build, store.data_version(at), predictions, config, variant, experiment.test_to
    )
    return with_metadata(output, outcome=summary(output.value))
