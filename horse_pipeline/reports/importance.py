"""Which feature groups a model leans on, alone and in pairs."""

from typing import Any

import polars as pl

from horse_pipeline.reports import charts

THOUSANDTHS = 1000


def importance_section(importance: pl.DataFrame) -> list[dict[str, Any]]:
    """Each model's charts, from rows of model, group, other_group and r2_loss. A group's own row has no other_group."""
    section = []
    for (model,), rows in importance.sort("model").group_by("model", maintain_order=True):
        alone = rows.filter(pl.col("other_group").is_null()).sort("r2_loss", "group", descending=[True, False])
        pairs = {
            frozenset((group, other)): loss * THOUSANDTHS
            for group, other, loss in rows.select("group", "other_group", "r2_loss").drop_nulls().iter_rows()
        }
        paired = set().union(*pairs)
        groups = [group for group in alone["group"] if group in paired] + sorted(paired - set(alone["group"]))
        matrix = [[pairs.get(frozenset((row, column))) for column in groups] for row in groups]
        section.append(
            {
                "model": model,
                "bars": charts.bars(alone["group"].to_list(), {"": alone["r2_loss"].to_list()}, "R² lost"),
                "heat_map": charts.heat_map(groups, groups, matrix, value_format=".1f") if pairs else None,
                "is_wide": len(groups) > 7,
            }
        )
    return section
