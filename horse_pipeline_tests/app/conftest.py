import pytest
from fastapi.testclient import TestClient

from horse_pipeline.app.factory import create_app
from horse_pipeline_tests.raceday.conftest import champions, clock, desk

__all__ = ["champions", "clock", "desk"]


@pytest.fixture
def client(desk, champions):
    """Without the app's background work, which a test runs by `client.app.state.site.upkeep.catch_up()`."""
    return TestClient(create_app(desk.home, tools={"Dagster": "http://127.0.0.1:3000"}), "http://127.0.0.1:8000")
