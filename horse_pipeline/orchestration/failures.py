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
    "--through": "through",
    "--from": "first",
    "--to": "last",
    "--site": "site",
}
JOB_COMMAND = re.compile(r"`horse-pipeline (run|crawl|study [\w-]+|tune)(?: \w+)?`")
_OPTION = rf"({'|'.join(LAUNCHPAD_FIELDS)})(?![\w-])"
OPTION = re.compile(rf"`horse-pipeline [^`]*`|`{_OPTION} ?([^`]*)`|{_OPTION}")
"""The first branch passes over the options of a whole command."""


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
    return OPTION.sub(_field, message)


def _field(match: re.Match[str]) -> str:
    option = match[1] or match[3]
    return f"`{': '.join(filter(None, [LAUNCHPAD_FIELDS[option], match[2]]))}`" if option else match[0]
