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
    keep: Annotated[
        bool, Option("--keep", help="Keep this file's columns as your own, for the models to read.")
    ] = False,
    undo: Annotated[bool, Option("--undo", help="Take back the latest import.")] = False,
    home: HomeOption = None,
) -> None:
    """Add a folder, zip or file of history: all of it, or nothing."""
    if undo == (path is not None):
        raise typer.BadParameter("Give either a PATH to import, or --undo.")
    if keep and (mapping or skip_bad):
        raise typer.BadParameter("--keep takes a file as it is, without --map or --skip-bad.")
    from horse_pipeline.sources.files.importing import import_path
    from horse_pipeline.sources.files.own_columns import import_own_columns
    from horse_pipeline.warehouse.store import undo_import

    if path is None:
        print(undo_import(home_at(home)))
    elif keep:
        print(import_own_columns(home_at(home), path))
    else:
        print(import_path(home_at(home), path, mapping or (), skip_bad))
