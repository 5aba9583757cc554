"""Models small enough to train in a test."""

from dataclasses import replace

from horse_pipeline.models.catalogue import BLEND, FORM

_QUICK = {"epochs": 3, "least_steps": 0, "batch_races": 64, "options": {"width": 16}}
QUICK_FORM = replace(FORM, members=2, **_QUICK)
QUICK_BLEND = replace(BLEND, members=1, **_QUICK)
