"""Child processes that end with the command that started them, on any operating system."""

import os
import signal
import subprocess
import sys
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil

OWNER_VARIABLE = "HORSE_PIPELINE_OWNER"
"""Marks a process and, since they inherit it, all its descendants, even once their parent has died."""
PATIENCE_S = 20


def start(
    owner: str, module: Sequence[str], log: Path, environment: Mapping[str, str], has_terminal: bool = False
) -> subprocess.Popen:
    """Run `python -m` in the background, with its errors in `log`, and its output too unless it `has_terminal`."""
    with log.open("wb") as output:
        return subprocess.Popen(
            [sys.executable, "-m", *module],
            cwd=log.parent,
            env={**os.environ, **environment, OWNER_VARIABLE: owner},
            stdin=subprocess.DEVNULL,
            stdout=None if has_terminal else output,
            stderr=output,
            start_new_session=True,
        )


def stop_all(owner: str) -> int:
    """End every process started for `owner`, by this command or by one that was killed. Returns their number."""
    asked = _owned_by(owner)
    for process in asked:
        with suppress(psutil.NoSuchProcess):
            process.terminate()
    for _ in range(PATIENCE_S * 5):
        if not _owned_by(owner):
            break
        time.sleep(0.2)
    for process in _owned_by(owner):
        with suppress(psutil.NoSuchProcess):
            process.kill()
    return len(asked)


@contextmanager
def until_stopped() -> Iterator[None]:
    """Ends the block quietly on Ctrl-C, on `kill`, or when the terminal is closed, unless under `nohup`."""
    stops = [getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGHUP", "SIGBREAK") if hasattr(signal, name)]
    # Only `nohup` is obeyed. A background job ignores SIGINT, and Dagster would inherit that and ignore SIGTERM too.
    stops = [stop for stop in stops if stop.name != "SIGHUP" or signal.getsignal(stop) != signal.SIG_IGN]

    def interrupt(*_: object) -> None:
        for stop in stops:  # A second Ctrl-C must not cut the cleaning up short.
            signal.signal(stop, signal.SIG_IGN)
        raise KeyboardInterrupt

    before = {stop: signal.signal(stop, interrupt) for stop in stops}
    try:
        with suppress(KeyboardInterrupt):
            yield
    finally:
        for stop, handler in before.items():
            signal.signal(stop, handler)


def _owned_by(owner: str) -> list[psutil.Process]:
    processes = psutil.process_iter(["environ"])
    return [each for each in processes if (each.info["environ"] or {}).get(OWNER_VARIABLE) == owner]
