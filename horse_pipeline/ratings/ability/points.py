"""The filter's scores in official rating points. Importing this loads no compiler."""

POINTS_PER_UNIT = 7.0
"""Points for one unit of the filter's strength. On this scale, a horse that is one point well in is raised by about one
point over its next five runs."""
