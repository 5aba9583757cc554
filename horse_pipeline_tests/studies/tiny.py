"""Studies small enough to test."""

from dataclasses import replace

from horse_pipeline.studies.catalogue import STUDIES


def tiny(study, seeds=1, cells=None):
    """The study, or the named cells of it, with one short epoch each."""
    kept = [
        replace(cell, seeds=seeds, architecture=replace(cell.architecture, epochs=1, least_steps=0, finishing_epochs=0))
        for cell in study.cells
        if cells is None or cell.name in cells
    ]
    return replace(study, name="tiny", cells=tuple(kept))


CELLS = ("whole", "without_form", "with_weather", "rating_unrated", "rating_glicko")
TINY_ABLATION = tiny(STUDIES["ablation"], 2, CELLS)
