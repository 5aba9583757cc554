"""The app in a process of its own, on a clock that the test sets, and with the test's models if it has saved any."""

import subprocess
import sys
import time
from datetime import datetime, timedelta
from pathlib import Path

from horse_pipeline import seasons
from horse_pipeline_tests.processes import free_port, is_listening, wait_until


class Server:
    def __init__(self, home, models=None, *options):
        self.home, self.port, self.options = home, free_port(), options
        self.url = f"http://127.0.0.1:{self.port}"
        for name, predictor in (models or {}).items():
            (folder := home.root / "test-models" / name).mkdir(parents=True)
            predictor.save(folder)

    def set_clock(self, moment):
        (draft := self.home.root / "clock.draft").write_text(moment.isoformat(), encoding="utf-8")
        draft.replace(self.home.root / "clock")

    def start(self):
        command = [sys.executable, "-m", __name__, "--home", str(self.home.root), "--port", str(self.port)]
        self.process = subprocess.Popen([*command, *self.options], stdin=subprocess.DEVNULL)
        wait_until(lambda: self.process.poll() is not None or is_listening(self.port))
        assert self.process.poll() is None, "The app did not start"
        return self

    def kill(self):
        self.process.kill()
        self.process.wait()

    def __enter__(self):
        return self.start()

    def __exit__(self, *_):
        self.kill()


def _main():
    from horse_pipeline.app.__main__ import main
    from horse_pipeline.models.predictor import Predictor
    from horse_pipeline_tests.raceday.support import serve_models

    root = Path(sys.argv[2])

    class Clock(datetime):
        @classmethod
        def now(cls, zone):
            since = timedelta(seconds=time.time() - (root / "clock").stat().st_mtime)
            return datetime.fromisoformat((root / "clock").read_text(encoding="utf-8")) + since

    if (root / "clock").exists():
        seasons.datetime = Clock
    if saved := {folder.name: Predictor.load(folder) for folder in root.glob("test-models/*")}:
        serve_models(setattr, saved)
    main()


if __name__ == "__main__":
    _main()
