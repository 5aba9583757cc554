"""Times the simulator: python -m horse_pipeline_tests.benchmarks.simulator"""

import time

from horse_pipeline.sources.simulator import simulate

SIZES = [(3, 20, 9), (16, 88, 9), (160, 88, 9), (20, 318, 20)]


def main():
    print("| Seasons | Meetings a season | Races a meeting | Races | Runners | Horses | CPU seconds |")
    print("|---:" * 7 + "|")
    for size in SIZES:
        start = time.process_time()
        history = simulate(*size)
        counts = (*size, history.races.height, history.runners.height, history.horses.height)
        print("|", " | ".join(f"{count:,}" for count in counts), f"| {time.process_time() - start:.1f} |")


if __name__ == "__main__":
    main()
