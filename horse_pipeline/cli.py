"""The command-line door. Each command imports what it needs, so that `--help` is instant."""

import sys
from datetime import date
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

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


def main() -> None:
    try:
        app()
    except UserError as error:
        sys.exit(f"Error: {error}")
    except OSError as error:
        sys.exit(f"Error: {error}. Nothing stored was lost.")
