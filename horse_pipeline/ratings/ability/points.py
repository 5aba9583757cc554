"""The filter's scores in official rating points. Importing this loads no compiler."""

POINTS_PER_UNIT = 7.0
"""Points for one unit of the filter's strength. On this scale, a horse that is one point well in is raised by about one
point over its next five runs."""

PARTS = {
    "part_ability": "ability",
    "part_form": "current form",
    "part_aptitude": "course and distance",
    "part_weight": "weight",
    "part_jockey": "rider",
    "part_trainer": "stable",
    "part_draw": "draw",
    "part_trial": "trials",
    "part_trip": "last run's comment",
    "part_other": "rest, pace and background",
}
"""The columns that add up to a runner's strength against its field, with their labels."""
