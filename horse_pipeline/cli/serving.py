"""The command `ui`."""

from typing import Annotated

import typer
from typer import Option

from horse_pipeline.cli.options import HomeOption, home_at

commands = typer.Typer()


@commands.command()
def ui(
    host: Annotated[str, Option(help="Neither UI has a password, so change this only in a container.")] = "127.0.0.1",
    dagster_port: Annotated[int, Option(metavar="PORT", min=1, max=65535)] = 3000,
    mlflow_port: Annotated[int, Option(metavar="PORT", min=1, max=65535)] = 5000,
    home: HomeOption = None,
) -> None:
    """Serve the Dagster and MLflow web UIs, and run the schedules."""
    from horse_pipeline.assets.serving import serve

    serve(home_at(home), host, dagster_port, mlflow_port)
