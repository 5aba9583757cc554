"""A stand-in for the Club's site and Open-Meteo, on loopback: simulated seasons, and the real site's misbehaviour."""

from horse_pipeline_tests.replica.server import Replica

__all__ = ["Replica"]
