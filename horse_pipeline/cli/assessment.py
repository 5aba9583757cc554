"""The command `assess`."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from horse_pipeline.cli.options import HomeOption, home_at

commands = typer.Typer()


@commands.command()
def assess(
    file: Annotated[Path, Argument(help="A date and a horse on each row, and your numbers, categories or text.")],
    seasons: Annotated[int, Option(min=1, help="How many of the file's latest seasons to use.")] = 5,
    home: HomeOption = None,
) -> None:
    """Measure what your own columns add to `form` and to the market.

    It stores none of them: `import FILE --keep` does that.
    """
    from horse_pipeline.assets.commands import fresh_features
    from horse_pipeline.sources.files.own_columns import read_own_columns
    from horse_pipeline.studies.assessment import assess as assessing
    from horse_pipeline.studies.assessment.terminal import lines
    from horse_pipeline.warehouse.store import kind_of, read_history

    at = home_at(home)
    given = read_own_columns(file, read_history(at))
    for note in given.notes:
        print(note)
    assessment = assessing.assess(at, fresh_features(at), given.rows, seasons)
    print("\n".join(lines(assessment, kind_of(at) == "simulated")))
