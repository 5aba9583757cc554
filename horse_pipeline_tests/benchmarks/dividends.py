"""How near the prices estimated from the final win odds come to the dividends, for the winning tickets of a book.

python -m horse_pipeline_tests.benchmarks.dividends [FOLDER of the history]
"""

import sys
from datetime import date
from pathlib import Path

import polars as pl

from horse_pipeline.betting.book import market_exponents, open_book
from horse_pipeline.betting.scores import MARKET_PROBABILITY
from horse_pipeline.betting.settlement import settle
from horse_pipeline.sources.files.layout import read_layout
from horse_pipeline.warehouse.schema import RACE_KEY

FIRST, LAST = date(2018, 8, 1), date(2021, 7, 31)


def main():
    history = read_layout(Path(sys.argv[1] if len(sys.argv) > 1 else "../shared/data/hkjc"))
    exponents = market_exponents(history, before=FIRST)
    runners = history.where(pl.col("date").is_between(FIRST, LAST)).fields()
    runners = runners.filter(pl.col("win_odds").is_not_null().all().over(RACE_KEY))
    public = runners.with_columns(win_probability=MARKET_PROBABILITY, order_exponents=pl.lit(exponents))
    print("| Pool | Winning tickets | Dividend / estimate, median | Middle 80% |\n|---|---|---|---|")
    for pool, tickets in open_book(public, exponents).tickets.items():
        won = settle(tickets.with_columns(stake_hkd=1), history).filter(pl.col("payout_hkd") > 0)
        low, median, high = (won["payout_hkd"] / won["price"]).quantile([0.1, 0.5, 0.9])
        print(f"| {pool} | {won.height:,} | {median:.2f} | {low:.2f} to {high:.2f} |")


if __name__ == "__main__":
    main()
