"""The error that users are meant to read."""


class UserError(Exception):
    """Something the user can mend. The message names the cause and what to do, and is shown without a traceback."""
