import pytest


@pytest.fixture(scope="session")
def pages(shared):
    return shared / "data/pages"
