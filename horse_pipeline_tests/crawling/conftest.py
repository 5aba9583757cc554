from contextlib import ExitStack

import pytest

from horse_pipeline_tests.crawling.support import settled
from horse_pipeline_tests.replica import Replica


@pytest.fixture(scope="session")
def pages(shared):
    return shared / "data/pages"


@pytest.fixture
def serve(monkeypatch):
    """Starts a replica. It is also the proxy of the crawls, so that a mistake could reach no other host."""
    with ExitStack() as stack:

        def start(history, today=None, **options):
            replica = stack.enter_context(Replica(history, today or settled(history), **options))
            for variable in ("http_proxy", "https_proxy"):
                monkeypatch.setenv(variable, replica.url)
            return replica

        yield start
