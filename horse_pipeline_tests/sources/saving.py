"""The ways in which people save a table, each a change to its rows of text."""

import csv
import gzip
import io
import re

import xlsxwriter
from hypothesis import strategies as st


def rows_of(path):
    return list(csv.reader(io.StringIO(path.read_text(encoding="utf-8-sig"))))


def _cells(change):
    return lambda rows: [[change(cell) for cell in row] for row in rows]


HABITS = {
    "columns in another order": lambda rows: [row[::-1] for row in rows],
    "rows in another order": lambda rows: [rows[0], *rows[:0:-1]],
    "headers in words": lambda rows: [[cell.replace("_", " ").title() for cell in rows[0]], *rows[1:]],
    "an unknown column": lambda rows: [[*row, "remark"] for row in rows],
    "decimal commas": _cells(lambda cell: re.sub(r"^(\d+)\.(\d+)$", r"\1,\2", cell)),
    "dates in words": _cells(lambda cell: re.sub(r"^(\d{4})-09-(\d\d)$", r"\2 Sep \1", cell)),
    "venues in words": _cells(lambda cell: {"ST": "Sha Tin", "HV": "happy valley"}.get(cell, cell)),
    "small letters": _cells(lambda cell: cell.lower() if cell.isupper() else cell),
    "stray spaces": _cells(lambda cell: f" {cell}  "),
    "empty rows": lambda rows: [*rows[:2], [], [""] * len(rows[0]), *rows[2:], []],
    "a title": lambda rows: [["Racing, as I keep it; 2024"], [], *rows],
    "a note below": lambda rows: [*rows, [], ["Copied on Sunday"]],
}


def _delimited(delimiter, encoding="utf-8", **dialect):
    def write(rows):
        text = io.StringIO()
        csv.writer(text, delimiter=delimiter, **dialect).writerows(rows)
        return text.getvalue().encode(encoding)

    return write


def workbook(**sheets):
    content = io.BytesIO()
    with xlsxwriter.Workbook(content, {"in_memory": True, "strings_to_formulas": False}) as book:
        for name, rows in sheets.items():
            sheet = book.add_worksheet(name)
            for at, row in enumerate(rows):
                sheet.write_row(at, 0, row)
    return content.getvalue()


FORMATS = {
    "csv": _delimited(",", lineterminator="\n"),
    "semicolons with a byte-order mark": _delimited(";", "utf-8-sig"),
    "tabs": _delimited("\t"),
    "all quoted": _delimited(",", quoting=csv.QUOTE_ALL, lineterminator="\r"),
    "gzip": lambda rows: gzip.compress(_delimited(",")(rows), mtime=0),
    "xlsx": lambda rows: workbook(Sheet1=rows),
}
WAYS = st.tuples(st.sampled_from(list(FORMATS)), st.sets(st.sampled_from(list(HABITS))))


def save_again(path, form, habits=()):
    rows = rows_of(path)
    for name, change in HABITS.items():
        if name in habits:
            rows = change(rows)
    path.write_bytes(FORMATS[form](rows))
    return path
