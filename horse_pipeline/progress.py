"""Progress on the terminal: a bar where it can be redrawn, and plain lines in a log."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import Progress

_console = Console(stderr=True, markup=False, highlight=False, soft_wrap=True)


def say(line: str) -> None:
    _console.print(line)


@contextmanager
def progress(title: str, total: int | None = None) -> Iterator[Callable[[], None]]:
    """Yields the function to call after each of `total` steps."""
    started = time.monotonic()
    with Progress(console=_console, transient=True, disable=not _console.is_terminal) as bar:
        task = bar.add_task(title, total=total)
        yield lambda: bar.advance(task)
    say(f"  {title}: {time.monotonic() - started:.0f} s")
