from horse_pipeline_tests.raceday.conftest import champions, clock, desk

__all__ = ["champions", "clock", "desk"]
