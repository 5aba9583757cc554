"""Tables as CSV that is safe to open in a spreadsheet."""

import polars as pl

FORMULA_START = r"^(\s*[=+\-@]|[\t\r])"


def safe_csv(rows: pl.DataFrame) -> str:
    """A spreadsheet runs a cell that starts like a formula, unless an apostrophe comes first."""
    rows = rows.with_columns(pl.col(pl.String).str.replace(FORMULA_START, "'$1"))
    return rows.write_csv(datetime_format="%Y-%m-%d %H:%M:%S")
