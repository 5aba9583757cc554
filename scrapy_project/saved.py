"""Results pages that a user has saved, under any names."""

import gzip
import zlib
from pathlib import Path

from horse_pipeline.errors import UserError
from horse_pipeline.warehouse.history import History
from horse_pipeline.warehouse.tables import TABLES
from scrapy_project.errors import Missing, PageError
from scrapy_project.pages import LARGEST_PAGE, Page
from scrapy_project.parsers.content import Content
from scrapy_project.parsers.result import parse_result

PROBLEMS_SHOWN = 5


def read_saved_pages(paths: list[Path]) -> History:
    """Each page says which race it is. One that says `No information` is passed over; a race saved twice must agree."""
    races: dict[Page, tuple[Path, Content]] = {}
    problems = []
    for path in paths:
        try:
            content = parse_result(_body(path))
        except Missing:
            continue
        except (PageError, OSError, EOFError, zlib.error) as error:
            problems.append(f"{path}: {error}")
            continue
        earlier_path, earlier = races.setdefault(content.page, (path, content))
        if earlier.tables() != content.tables():
            problems.append(f"{path}: the same race as {earlier_path}, with other values; keep the later one")
    if problems:
        lead = f"{len(problems):,} of {len(paths):,} files cannot be read as the Club's English results pages:"
        raise UserError("\n  ".join([lead, *problems[:PROBLEMS_SHOWN]]))
    if not races:
        raise UserError("None of the pages holds a result.")
    contents = [races[page][1] for page in sorted(races)]
    tables = {name: [row for content in contents for row in content.tables()[name]] for name in TABLES}
    tables["horses"] = list({horse["horse_id"]: horse for horse in tables["horses"]}.values())
    return History.of(**tables)


def _body(path: Path) -> bytes:
    with gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb") as file:
        body = file.read(LARGEST_PAGE + 1)
    if len(body) > LARGEST_PAGE:
        raise PageError(f"it is over {LARGEST_PAGE // 2**20} MB, far more than any page")
    return body
