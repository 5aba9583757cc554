"""The Dask cluster that a study's cells run on, if one is named."""

import os

from horse_pipeline.errors import UserError
from horse_pipeline.models.mlflow_store import SERVER_VARIABLE, server_url

DASK_VARIABLE = "HORSE_PIPELINE_DASK"


def scheduler_address() -> str | None:
    """None to run in this process. A cluster that could not give a right result is refused."""
    address = os.environ.get(DASK_VARIABLE)
    if not address:
        return None
    if not server_url():
        raise UserError(
            f"{DASK_VARIABLE} is set, and workers cannot share a SQLite file safely. Start `mlflow server`, and set "
            f"{SERVER_VARIABLE} to its URL."
        )
    from distributed import Client

    try:
        with Client(address, set_as_default=False) as client:
            threads = client.nthreads()
    except (OSError, ValueError) as error:
        raise UserError(f"No Dask scheduler answers at {address} ({error}). Mend or unset {DASK_VARIABLE}.") from error
    if set(threads.values()) != {1}:  # neither Dagster nor torch's seed can be shared between threads
        raise UserError(
            f"The cluster at {address} needs workers with one thread each: `dask worker {address} --nthreads 1`."
        )
    return address
