import ipaddress
import socket
from contextlib import ExitStack
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from horse_pipeline.home import HOME_VARIABLE, Home

settings.register_profile(
    "quick", max_examples=30, derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("quick")

REPOSITORY = Path(__file__).resolve().parent.parent
SHARED = REPOSITORY.parent / "shared"


@pytest.fixture(autouse=True)
def only_loopback_and_no_real_home(monkeypatch, tmp_path):
    connect = socket.socket.connect

    def guarded(self, address):
        if self.family in (socket.AF_INET, socket.AF_INET6):
            assert address[0] == "localhost" or ipaddress.ip_address(address[0]).is_loopback, f"called {address}"
        return connect(self, address)

    monkeypatch.setattr(socket.socket, "connect", guarded)
    monkeypatch.setenv(HOME_VARIABLE, str(tmp_path / "home"))


@pytest.fixture
def home(tmp_path):
    return Home.at(tmp_path / "home")


@pytest.fixture(scope="session")
def shared():
    if not SHARED.is_dir():
        pytest.skip("needs the Club's data in ../shared, which may not be redistributed")
    return SHARED


@pytest.fixture(scope="session")
def real_history(shared):
    from horse_pipeline_tests.files import read_layout

    return read_layout(shared / "data/hkjc")


@pytest.fixture(scope="session")
def simulated():
    """Three short simulated seasons."""
    from horse_pipeline.sources.simulator import simulate

    return simulate(seasons=3, meetings_per_season=20, seed=1)


@pytest.fixture(scope="session")
def simulated_features(simulated):
    from horse_pipeline.features.table import features_of

    return features_of(simulated, ["ability", "elo_mmr"])


@pytest.fixture
def serve(monkeypatch):
    """Starts a replica. It is also the proxy of the crawls, so that a mistake could reach no other host."""
    from horse_pipeline_tests.crawling.support import settled
    from horse_pipeline_tests.replica import Replica

    with ExitStack() as stack:

        def start(history, today=None, **options):
            replica = stack.enter_context(Replica(history, today or settled(history), **options))
            for variable in ("http_proxy", "https_proxy"):
                monkeypatch.setenv(variable, replica.url)
            return replica

        yield start
