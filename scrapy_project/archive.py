"""Every page as it was sent, compressed, with the day on which it was read; and the lists of pages at fault."""

import gzip
import zlib
from collections.abc import Mapping
from datetime import date, datetime
from fnmatch import fnmatch
from pathlib import Path

from horse_pipeline.files import replacing, write_text
from horse_pipeline.home import Home
from horse_pipeline.seasons import HONG_KONG
from scrapy_project.errors import Garbled
from scrapy_project.kinds import PageId
from scrapy_project.pages import KINDS, page_named


class Archive:
    def __init__(self, home: Home) -> None:
        self.root = home.pages
        self.skip_list = self.root / "skip.txt"
        self.problem_list = self.root / "problems.txt"
        self._skipped = _names_in(self.skip_list)
        self._patterns = [name for name in self._skipped if "*" in name]

    def path(self, page: PageId) -> Path:
        return self.root / f"{page}.{KINDS[page.kind].suffix}.gz"

    def pages(self, kind: str = "*") -> list[PageId]:
        names = (f"{path.parent.name}/{path.name.split('.')[0]}" for path in self.root.glob(f"{kind}/*.gz"))
        return sorted({page for name in names if (page := page_named(name)) and not self.skips(page)})

    def skips(self, page: PageId | str) -> bool:
        return str(page) in self._skipped or any(fnmatch(str(page), pattern) for pattern in self._patterns)

    def save(self, page: PageId, body: bytes, read_at: datetime) -> None:
        # The time goes in gzip's own header, where it survives a copy of the folder.
        with replacing(self.path(page)) as draft:
            draft.write_bytes(gzip.compress(body, compresslevel=6, mtime=read_at.timestamp()))

    def read_on(self, page: PageId) -> date | None:
        try:
            with self.path(page).open("rb") as file:
                return datetime.fromtimestamp(int.from_bytes(file.read(8)[4:], "little"), HONG_KONG).date()
        except FileNotFoundError:
            return None

    def body(self, page: PageId) -> bytes:
        try:
            return gzip.decompress(self.path(page).read_bytes())
        except (gzip.BadGzipFile, EOFError, zlib.error) as error:
            raise Garbled(f"{self.path(page)} is damaged") from error

    def problem_pages(self) -> set[PageId]:
        """The pages that were set aside when the archive was last stored."""
        return {page for name in _names_in(self.problem_list) if (page := page_named(name)) and not self.skips(page)}

    def list_problems(self, problems: Mapping[str, str]) -> list[str]:
        """Write a line for each page, in the form that the skip list takes, and return the lines."""
        lines = [f"{page}  # {' '.join(problem.split())}" for page, problem in problems.items()]
        if lines:
            write_text(self.problem_list, "\n".join(lines) + "\n")
        else:
            self.problem_list.unlink(missing_ok=True)
        return lines


def _names_in(listing: Path) -> set[str]:
    lines = listing.read_text(encoding="utf-8-sig", errors="replace").splitlines() if listing.exists() else []
    return {line.split("#")[0].strip() for line in lines}
