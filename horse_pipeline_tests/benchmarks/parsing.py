"""Times the results parser against two stock readers: python -m horse_pipeline_tests.benchmarks.parsing [PAGES]

PAGES is a folder of the Club's results pages. The stock readers only extract text, and check nothing.
"""

import io
import sys
import time
from pathlib import Path

import pandas as pd
from bs4 import BeautifulSoup

from horse_pipeline_tests.conftest import SHARED
from scrapy_project import markup
from scrapy_project.pages.result import RESULT

ROUNDS = 3


def with_pandas(body):
    return pd.read_html(io.StringIO(body.decode()), flavor="lxml")


def with_soup(body):
    tables = BeautifulSoup(body.decode(), "lxml").select("div.race_tab, table.draggable, div.dividend_tab")
    return [[cell.get_text(" ", strip=True) for cell in table.find_all("td")] for table in tables]


def without_menus(body):
    """The part of the page that the parser reads."""
    start = body.index(b'<div class="localResults commContent')
    return body[start:].partition(b"<footer")[0]


def milliseconds_a_page(read, bodies):
    def once():
        markup.value.cache_clear()
        start = time.process_time()
        for body in bodies:
            read(body)
        return time.process_time() - start

    return 1000 * min(once() for _ in range(ROUNDS)) / len(bodies)


def main():
    folder = Path(sys.argv[1]) if sys.argv[1:] else SHARED / "data/pages/results"
    if not (bodies := [path.read_bytes() for path in sorted(folder.glob("*.html"))]):
        sys.exit(f"There are no pages in {folder}. Give a folder of saved results pages.")
    trimmed = [without_menus(body) for body in bodies]
    times = {
        "The results parser": milliseconds_a_page(lambda body: RESULT.parse(body, None), bodies),
        "`pandas.read_html`": milliseconds_a_page(with_pandas, bodies),
        "`pandas.read_html`, menus cut off": milliseconds_a_page(with_pandas, trimmed),
        "BeautifulSoup on lxml": milliseconds_a_page(with_soup, bodies),
        "BeautifulSoup on lxml, menus cut off": milliseconds_a_page(with_soup, trimmed),
    }
    print(
        f"{len(bodies)} pages, best of {ROUNDS} rounds\n\n| Reader | CPU ms a page | Times as long |\n|---|---:|---:|"
    )
    for name, taken in times.items():
        print(f"| {name} | {taken:.1f} | {taken / times['The results parser']:.1f} |")


if __name__ == "__main__":
    main()
