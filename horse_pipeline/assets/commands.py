"""The commands that run jobs, for the command line and for Python."""

from collections.abc import Sequence
from datetime import date

import polars as pl

from horse_pipeline.assets.crawl import crawl_config
from horse_pipeline.assets.keeping import read_kept
from horse_pipeline.assets.running import run_job
from horse_pipeline.betting import gate
from horse_pipeline.errors import UserError
from horse_pipeline.files import write_text
from horse_pipeline.home import Home
from horse_pipeline.models.mlflow_store import tracking_uri
from horse_pipeline.models.plan import Plan
from horse_pipeline.models.walk_forward import periods_to_test
from horse_pipeline.progress import say
from horse_pipeline.reports.terminal import show_backtest
from horse_pipeline.seasons import season_of, season_start
from horse_pipeline.versions import ALL_CODE, code_version, fingerprint
from horse_pipeline.warehouse.schema import HAS_RUN, RUNNER_KEY
from horse_pipeline.warehouse.store import add_history, data_version, has_history, kind_of, read_history


def run_pipeline(
    home: Home,
    models: Sequence[str] = (),
    ratings: Sequence[str] = (),
    test_from: date | None = None,
    test_to: date | None = None,
    seed: int = 0,
) -> pl.DataFrame:
    """What `horse-pipeline run` does. Returns the backtest's main figures."""
    plan = Plan.of(models, ratings, test_from, test_to, seed)
    experiment = {
        "architectures": [architecture.name for architecture in plan.architectures],
        "rating_systems": list(ratings),
        "test_from": str(test_from or ""),
        "test_to": str(test_to or ""),
        "seed": seed,
    }
    receipt = home.work / "last-run.txt"
    with home.lock("run"):
        periods_to_test(read_history(home).runners.with_columns(has_run=HAS_RUN), test_from, test_to)  # fails early
        if receipt.exists() and receipt.read_text(encoding="utf-8") == _state(home, plan):
            say("Nothing has changed since the last run.")
        else:
            run_job(home, "run", {"resources": {"experiment": {"config": experiment}}})
            write_text(receipt, _state(home, plan))
        summary = read_kept(home, "backtest_report")
    show_backtest(summary, kind_of(home) == "simulated")
    print(f"Report: {home.reports / 'backtest.html'}")
    print(gate.summary(read_kept(home, "strategy_backtest")))
    print(f"Strategies: {home.reports / 'strategies.html'}")
    return summary


def run_crawl(home: Home, first: date | None = None, last: date | None = None, site: str | None = None) -> None:
    """What `horse-pipeline crawl` does."""
    result = run_job(home, "crawl", crawl_config(first, last, site))
    print(result.asset_materializations_for_node("crawled_history")[0].metadata["stored"].value)


def run_demo(home: Home, seasons: int = 4, meetings: int = 44, seed: int = 0) -> None:
    """What `horse-pipeline demo` does: its last meeting is left as a card, to be priced."""
    from horse_pipeline.sources.simulator import as_card, simulate

    whole = simulate(seasons, meetings, seed=seed)
    last_day = whole.races["date"][-1]
    history = as_card(whole, last_day)
    if has_history(home) and kind_of(home) == "simulated":
        stored, wanted = (each.runners.select(RUNNER_KEY) for each in (read_history(home), history))
        if not stored.equals(wanted):
            raise UserError(f"{home.root} holds other simulated seasons. Delete it, or give another with `--home DIR`.")
    add_history(home, history, "simulated")
    say(f"Simulated {history.races.height:,} races in {home.root}")
    run_pipeline(home, test_from=season_start(season_of(last_day)))
    run_job(home, "race_day")
    print(f"The other pages are beside it. To look around: horse-pipeline ui --home {home.root}")


def _state(home: Home, plan: Plan) -> str:
    """What a run depends on, and when each thing that it leaves was written."""
    left = [home.work / f"{name}.parquet" for name in ("predictions", "backtest_report", "strategy_backtest")]
    left += [home.reports / f"{name}.html" for name in ("backtest", "strategies", "analysis")]
    written = [path.exists() and path.stat().st_mtime_ns for path in left]
    return fingerprint(
        data_version(home), plan, code_version(*ALL_CODE), tracking_uri(home), home.mlflow.exists(), written
    )
