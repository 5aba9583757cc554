"""The command-line door. Each command imports what it needs, so that `--help` is instant."""

import atexit
import gc
import sys
from datetime import date
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer
from typer import Argument, Option

from horse_pipeline.errors import UserError

if TYPE_CHECKING:
    from horse_pipeline.home import Home

app = typer.Typer(
    help="Predicts Hong Kong horse races, and says honestly how well. Start with `horse-pipeline demo`.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)


def _day(text: str) -> date:
    try:
        return date.fromisoformat(text)
    except ValueError:
        raise typer.BadParameter(f"{text!r} is not a day. Write it like 2024-07-14.") from None


def _day_option(name: str, meaning: str) -> typer.models.OptionInfo:
    return Option(name, parser=_day, metavar="DATE", help=meaning)


HomeOption = Annotated[
    Path | None,
    Option(
        "--home",
        metavar="DIR",
        file_okay=False,
        help="Where everything is stored. Default: HORSE_PIPELINE_HOME, else ~/.horse-pipeline.",
    ),
]


def _home(folder: Path | None) -> "Home":
    from horse_pipeline.home import Home

    return Home.at(folder)


@app.command()
def demo(
    seasons: Annotated[int, Option(min=2, help="Seasons to simulate. The last is the test period.")] = 4,
    meetings: Annotated[int, Option(min=14, help="Meetings in a season. Hong Kong has 88.")] = 44,
    seed: Annotated[int, Option(min=0, help="The same seed gives the same seasons.")] = 0,
    home: Annotated[Path | None, Option(metavar="DIR", help="Default: the folder `demo` in the usual home.")] = None,
) -> None:
    """Run the whole pipeline on simulated seasons, in a home of its own."""
    from horse_pipeline.assets.commands import run_demo

    run_demo(_home(home or _home(None).root / "demo"), seasons, meetings, seed)


@app.command("import")
def import_(
    path: Annotated[Path, Argument(help="History tables, a Kaggle set, saved results pages or Observatory CSVs.")],
    home: HomeOption = None,
) -> None:
    """Add a folder, zip or file of history: all of it, or nothing."""
    from horse_pipeline.sources.importing import import_path

    print(import_path(_home(home), path))


@app.command()
def crawl(
    first: Annotated[date | None, _day_option("--from", "First race day. Default: what is new.")] = None,
    last: Annotated[date | None, _day_option("--to", "Last race day. Default: up to the upcoming cards.")] = None,
    site: Annotated[str | None, Option(metavar="URL", help="Default: the home's own site, else the Club's.")] = None,
    home: HomeOption = None,
) -> None:
    """Fetch results, horses, cards and weather."""
    from horse_pipeline.assets.commands import run_crawl

    run_crawl(_home(home), first, last, site)


@app.command()
def run(
    test_from: Annotated[date | None, _day_option("--test-from", "Default: the last three seasons.")] = None,
    test_to: Annotated[date | None, _day_option("--test-to", "Default: the latest result.")] = None,
    model: Annotated[list[str] | None, Option(metavar="NAME", help="Repeatable. Default: form and blend.")] = None,
    rating: Annotated[
        list[str] | None, Option(metavar="NAME", help="A rating system, or none. Repeatable. Default: the model's own.")
    ] = None,
    seed: Annotated[int, Option(min=0, max=10**9, help="The same seed gives the same models.")] = 0,
    home: HomeOption = None,
) -> None:
    """Rate, build features, train, predict and backtest.

    Each test season is predicted by models trained on earlier races only.
    """
    from horse_pipeline.assets.commands import run_pipeline

    run_pipeline(_home(home), model or [], rating or [], test_from, test_to, seed)


@app.command()
def study(
    name: Annotated[str, Argument(help="ratings-transformer, rank-network or ablation.")], home: HomeOption = None
) -> None:
    """Train a grid of models and write its report.

    It goes on from where it stopped. Set HORSE_PIPELINE_DASK to a scheduler's address to use a cluster.
    """
    from horse_pipeline.assets.studies import run_study

    run_study(_home(home), name)


@app.command()
def predict(
    day: Annotated[date | None, Argument(parser=_day, metavar="[DATE]", help="Default: the next meeting.")] = None,
    card: Annotated[Path | None, Option(metavar="FILE", help="A race card. Default: the crawled one.")] = None,
    odds: Annotated[Path | None, Option(metavar="FILE", help="Race, horse number and current odds, or SCR.")] = None,
    csv: Annotated[Path | None, Option(metavar="FILE", help="Write the prices here too.")] = None,
    double: Annotated[list[str] | None, Option(metavar="LEGS", help="Price a Double, such as 3:7,4:1.")] = None,
    treble: Annotated[list[str] | None, Option(metavar="LEGS", help="Price a Treble, such as 3:7,4:1,5:2.")] = None,
    stake: Annotated[Literal["flat", "kelly"] | None, Option(help="Size bets even with no proven edge.")] = None,
    pool: Annotated[list[str] | None, Option(metavar="NAME", help="For --stake. Repeatable. Default: WIN.")] = None,
    bankroll: Annotated[float, Option(metavar="HKD", help="Money set aside for betting.")] = 10_000,
    flat_stake: Annotated[int, Option(metavar="HKD", help="A multiple of 10.")] = 10,
    kelly_fraction: Annotated[float, Option(metavar="SHARE", help="Of the full Kelly stake.")] = 0.25,
    race_cap: Annotated[float | None, Option(metavar="HKD", help="Default: 2% of the bankroll.")] = None,
    day_cap: Annotated[float | None, Option(metavar="HKD", help="Default: 10% of the bankroll.")] = None,
    pool_size: Annotated[float | None, Option(metavar="HKD", help="Allow for a bet's own effect on the odds.")] = None,
    rebate: Annotated[bool, Option("--rebate", help="Count the rebate on losing tickets from HK$10,000.")] = False,
    home: HomeOption = None,
) -> None:
    """Price an upcoming meeting.

    Nothing is staked unless the backtest has proven an edge, or --stake asks for it.
    """
    from horse_pipeline.betting.staking import Staking
    from horse_pipeline.raceday.predict import predict as price_meeting
    from horse_pipeline.raceday.terminal import show

    if pool and not stake:
        raise UserError("--pool says where to stake, so it needs --stake. The page prices every pool without it.")
    staking = Staking(
        bankroll_hkd=bankroll,
        flat_hkd=flat_stake,
        kelly_fraction=kelly_fraction,
        race_cap_hkd=race_cap,
        day_cap_hkd=day_cap,
        has_rebate=rebate,
        pool_hkd=pool_size,
    )
    meeting = price_meeting(
        _home(home),
        day,
        card,
        odds,
        csv,
        stake=stake,
        pools=pool or ["WIN"],
        staking=staking,
        doubles=double or (),
        trebles=treble or (),
    )
    show(meeting)


@app.command()
def ui(
    host: Annotated[str, Option(help="Neither UI has a password, so change this only in a container.")] = "127.0.0.1",
    dagster_port: Annotated[int, Option(metavar="PORT", min=1, max=65535)] = 3000,
    mlflow_port: Annotated[int, Option(metavar="PORT", min=1, max=65535)] = 5000,
    home: HomeOption = None,
) -> None:
    """Serve the Dagster and MLflow web UIs, and run the schedules."""
    from horse_pipeline.assets.serving import serve

    serve(_home(home), host, dagster_port, mlflow_port)


def main() -> None:
    # Searching the libraries' objects for garbage, as they load and again at exit, would take seconds.
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)
    try:
        app()
    except UserError as error:
        sys.exit(f"Error: {error}")
    except OSError as error:
        sys.exit(f"Error: {error}. Nothing stored was lost.")
