"""Saved pages among a user's files. The crawler's parsers read them."""

from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

from horse_pipeline.sources.files.documents import Document
from horse_pipeline.sources.files.findings import Findings, listed
from horse_pipeline.warehouse.history import History


def read_pages(pages: Sequence[Document], findings: Findings) -> History:
    from horse_pipeline.sources.archive.saved import read_saved_pages

    with TemporaryDirectory() as folder:
        files = {}
        for number, page in enumerate(pages):
            path = page.origin
            if isinstance(path, bytes):
                path = Path(folder, f"{number}.html")
                path.write_bytes(page.origin)  # type: ignore[arg-type]
            files[path] = page
        saved = read_saved_pages(list(files))
    findings.problems += [f"{files[path].name}: {why}" for path, why in saved.problems.items()]
    findings.remarks += saved.notes
    if saved.passed_over:
        findings.remarks.append(
            f"Pages with nothing to store: {listed(files[path].file_name for path in saved.passed_over)}."
        )
    return saved.history
