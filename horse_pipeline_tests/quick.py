"""Models small enough to train in a test."""

from dataclasses import replace

from horse_pipeline.models.catalogue import BLEND, FORM

QUICK_FORM = replace(FORM, epochs=3, least_steps=0, members=2, options={"width": 16})
QUICK_BLEND = replace(BLEND, epochs=3, least_steps=0, members=1, options={"width": 16})
