"""The command `import`."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from horse_pipeline.cli.options import HomeOption, home_at

commands = typer.Typer()


@commands.command("import")
def import_(
    path: Annotated[
        Path | None, Argument(help="An archive or tables of history, saved pages, a Kaggle set or Observatory CSVs.")
    ] = None,
    mapping: Annotated[
        list[str] | None,
        Option("--map", metavar="HEADER=COLUMN", help="Read a header as this column, as in RunNo=race_no. Repeatable."),
    ] = None,
    skip_bad: Annotated[
        bool, Option("--skip-bad", help="Leave out the files, cells and races that have a problem, and store the rest.")
    ] = False,
    undo: Annotated[bool, Option("--undo", help="Take back the latest import.")] = False,
    home: HomeOption = None,
) -> None:
    """Add a folder, zip or file of history: all of it, or nothing."""
    if undo == (path is not None):
        raise typer.BadParameter("Give either a PATH to import, or --undo.")
    from horse_pipeline.sources.files.importing import import_path
    from horse_pipeline.warehouse.store import undo_import

    print(import_path(home_at(home), path, mapping or (), skip_bad) if path else undo_import(home_at(home)))
