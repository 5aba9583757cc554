"""Serve simulated seasons until interrupted, to try `horse-pipeline crawl --site URL` offline."""

import argparse
import threading
from contextlib import suppress
from datetime import date

from horse_pipeline.sources.simulator import simulate
from horse_pipeline_tests.replica import Replica


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seasons", type=int, default=3)
    parser.add_argument("--meetings", type=int, default=20, help="in each season")
    parser.add_argument("--today", type=date.fromisoformat, help="the last meeting's day unless given")
    parser.add_argument("--faults", type=float, default=0, help="the share of pages that fail once")
    parser.add_argument("--port", type=int, default=0, help="any free one unless given")
    asked = parser.parse_args()
    with Replica(simulate(asked.seasons, asked.meetings), asked.today, asked.faults, asked.port) as replica:
        print(replica.url, flush=True)
        with suppress(KeyboardInterrupt):
            threading.Event().wait()


if __name__ == "__main__":
    main()
