"""The command `import`."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument

from horse_pipeline.cli.options import HomeOption, home_at

commands = typer.Typer()


@commands.command("import")
def import_(
    path: Annotated[Path, Argument(help="History tables, a Kaggle set, saved results pages or Observatory CSVs.")],
    home: HomeOption = None,
) -> None:
    """Add a folder, zip or file of history: all of it, or nothing."""
    from horse_pipeline.sources.importing import import_path

    print(import_path(home_at(home), path))
