"""A user's error as Dagster shows it: the reason first, in the UI's own words."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

import dagster as dg

from horse_pipeline.errors import UserError

LAUNCHPAD_FIELDS = {
    "--test-from": "test_from",
    "--test-to": "test_to",
    "--model": "architectures",
    "--rating": "rating_systems",
    "--seed": "seed",
    "--set": "settings",
    "--tuned": "tuned",
    "--trials": "trials",
    "--from": "first",
    "--to": "last",
    "--site": "site",
}
COMMAND = re.compile(r"`horse-pipeline [^`]*`")
JOB_COMMAND = re.compile(r"`horse-pipeline (run|crawl|tune|study [\w-]+)`")
OPTION = re.compile(rf"`?({'|'.join(LAUNCHPAD_FIELDS)})(?![\w-])`?")


class ExplainedFailure(dg.Failure):
    def __init__(self, error: UserError, description: str) -> None:
        super().__init__(description, allow_retries=False)
        self.error = error


@contextmanager
def explaining_failures() -> Iterator[None]:
    """Without this, Dagster leads with "Error occurred while executing op" and a traceback."""
    try:
        yield
    except UserError as error:
        raise ExplainedFailure(error, in_ui_words(str(error))) from None


def in_ui_words(message: str) -> str:
    """Options become the launchpad's fields, and commands become jobs. A command that has no job stays as it is."""
    message = JOB_COMMAND.sub(lambda match: f"the job `{re.sub('[ -]', '_', match[1])}`", message)
    pattern = re.compile(f"{COMMAND.pattern}|{OPTION.pattern}")
    return pattern.sub(lambda match: f"`{LAUNCHPAD_FIELDS[match[1]]}`" if match[1] else match[0], message)
