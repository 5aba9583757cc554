"""Saved pages among a user's files. The crawler's parsers read them."""

from collections.abc import Sequence

from horse_pipeline.sources.files.documents import Document
from horse_pipeline.sources.files.findings import Findings, listed
from horse_pipeline.warehouse.history import History


def read_pages(pages: Sequence[Document], findings: Findings) -> History:
    from horse_pipeline.sources.archive.saved import read_saved_pages

    files = {page.origin: page for page in pages}
    saved = read_saved_pages(files)
    findings.problems += [f"{files[origin].name}: {why}" for origin, why in saved.problems.items()]
    findings.remarks += saved.notes
    if saved.passed_over:
        names = listed(files[origin].file_name for origin in saved.passed_over)
        findings.remarks.append(f"Pages with nothing to store: {names}.")
    return saved.history
