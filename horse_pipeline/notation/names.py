"""The readers under their former module's name, until the page parsers import them from their own modules."""
# ruff: noqa: F401

from horse_pipeline.notation.dates import post_time
from horse_pipeline.notation.people import rider
from horse_pipeline.notation.pools import UNORDERED_POOLS, combination, pool
from horse_pipeline.notation.races import course, going, race_class, rating_band, surface, venue
from horse_pipeline.notation.runs import NO_GEAR, gear, margin, placing, running_positions, seconds, sectional_times
from horse_pipeline.notation.text import is_blank, squeezed, tidy, upper
