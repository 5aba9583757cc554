"""Every page as it was sent, compressed, with the day on which it was read; and the pages to go without."""

import gzip
import zlib
from collections.abc import Mapping
from datetime import date, datetime
from fnmatch import fnmatch
from pathlib import Path

from horse_pipeline.errors import UserError
from horse_pipeline.files import replacing, write_text
from horse_pipeline.home import Home
from horse_pipeline.seasons import HONG_KONG
from scrapy_project.errors import Garbled
from scrapy_project.pages import PAGE_NAME, Page

PROBLEMS_SHOWN = 5


class Archive:
    def __init__(self, home: Home) -> None:
        self.root = home.pages
        self.skip_list = self.root / "skip.txt"
        self.problem_list = self.root / "problems.txt"
        self._skipped = _names_in(self.skip_list)
        self._patterns = [name for name in self._skipped if "*" in name]

    def path(self, page: Page) -> Path:
        return self.root / f"{page}.{'json' if page.is_weather else 'html'}.gz"

    def pages(self, kind: str = "*") -> list[Page]:
        names = (f"{path.parent.name}/{path.name.split('.')[0]}" for path in self.root.glob(f"{kind}/*.gz"))
        return sorted({Page(*name.split("/")) for name in names if PAGE_NAME.fullmatch(name) and not self.skips(name)})

    def doubted(self) -> list[Page]:
        """The archived pages that the last refusal named."""
        named = _names_in(self.problem_list)
        return [page for page in self.pages() if str(page) in named] if named else []

    def skips(self, page: Page | str) -> bool:
        return str(page) in self._skipped or any(fnmatch(str(page), pattern) for pattern in self._patterns)

    def save(self, page: Page, body: bytes, read_at: datetime) -> None:
        # The time goes in gzip's own header, where it survives a copy of the folder.
        with replacing(self.path(page)) as draft:
            draft.write_bytes(gzip.compress(body, compresslevel=6, mtime=read_at.timestamp()))

    def read_on(self, page: Page) -> date | None:
        try:
            with self.path(page).open("rb") as file:
                return datetime.fromtimestamp(int.from_bytes(file.read(8)[4:], "little"), HONG_KONG).date()
        except FileNotFoundError:
            return None

    def body(self, page: Page) -> bytes:
        try:
            return gzip.decompress(self.path(page).read_bytes())
        except (gzip.BadGzipFile, EOFError, zlib.error) as error:
            raise Garbled(f"{self.path(page)} is damaged; the next crawl will fetch it again") from error

    def refusal(self, summary: str, problems: Mapping[str, str]) -> UserError:
        """An error that names the pages at fault and the way forward. They are all listed in a file."""
        lines = [f"{page}  # {' '.join(problem.split())}" for page, problem in problems.items()]
        listing = write_text(self.problem_list, "\n".join(lines) + "\n")
        more = [f"and {len(lines) - PROBLEMS_SHOWN:,} more"] if len(lines) > PROBLEMS_SHOWN else []
        return UserError(
            "\n  ".join([summary, *lines[:PROBLEMS_SHOWN], *more])
            + f"\nTo go on without a page, copy its line from {listing} to {self.skip_list}."
        )


def _names_in(listing: Path) -> set[str]:
    lines = listing.read_text(encoding="utf-8-sig", errors="replace").splitlines() if listing.exists() else []
    return {line.split("#")[0].strip() for line in lines}
