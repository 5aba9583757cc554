"""docs/data-dictionary.md follows the schema. Renew it: python -m horse_pipeline_tests.warehouse.test_dictionary"""

from pathlib import Path

import duckdb

from horse_pipeline.warehouse.checks import CHECKS
from horse_pipeline.warehouse.tables import DECLARED, TABLES

PAGE = Path(__file__).parents[2] / "docs/data-dictionary.md"
MARK = "<!-- The rest is written by `python -m horse_pipeline_tests.warehouse.test_dictionary`. -->\n"


def section(table):
    with duckdb.connect() as database:
        database.register("empty_rows", table.conform().to_arrow())
        types = {name: kind for name, kind, *_ in database.execute("describe empty_rows").fetchall()}
    lines = [f"\n## {table.name}\n\n{table.meaning}. Key: {', '.join(f'`{name}`' for name in table.key)}.\n"]
    heads = ["Column", "Type", "Meaning", *(["Allowed", "Other headers in files"] if table.name in TABLES else [])]
    rows = [heads, ["---"] * len(heads)]
    for column in table.columns:
        others = ", ".join(f"`{text}`" for text in (column.header, *column.aliases) if text)
        name = f"`{column.name}`{' †' * column.is_result}"
        rows.append([name, types[column.name], column.meaning, column.allowed, others][: len(heads)])
    lines += [f"| {' | '.join(row)} |" for row in rows]
    if rules := [rule for rule in CHECKS if rule.table == table.name]:
        lines += ["\nChecks:\n", *(f"- `{rule.name}`: {rule.meaning}." for rule in rules)]
    return "\n".join(lines) + "\n"


def renewed():
    lead = PAGE.read_text(encoding="utf-8").partition(MARK)[0]
    return lead + MARK + "".join(map(section, DECLARED.values()))


def test_the_dictionary_is_true_to_the_schema():
    assert PAGE.read_text(encoding="utf-8") == renewed(), __doc__


if __name__ == "__main__":
    PAGE.write_text(renewed(), encoding="utf-8")
