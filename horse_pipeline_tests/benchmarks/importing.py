"""Times an import into a new home, and the same again: python -m horse_pipeline_tests.benchmarks.importing PATH"""

import resource
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

from horse_pipeline.home import Home
from horse_pipeline.sources.importing import import_path


def main():
    print("| Import | Races | Seconds | CPU seconds | Peak MB |\n|---|---:|---:|---:|---:|")
    with TemporaryDirectory() as folder:
        for label in ("Into a new home", "The same again"):
            wall, cpu = time.perf_counter(), time.process_time()
            races = import_path(Home.at(folder), Path(sys.argv[1])).tables["races"].total
            seconds = f"{time.perf_counter() - wall:.1f} | {time.process_time() - cpu:.1f}"
            print(f"| {label} | {races:,} | {seconds} | {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1024} |")


if __name__ == "__main__":
    main()
