import pytest
from fastapi.testclient import TestClient

from horse_pipeline.app.factory import create_app
from horse_pipeline.app.security import LARGEST_REQUEST_BYTES, stored_secret
from horse_pipeline.raceday.journal import Journal

HERE, ON_THE_NETWORK = "http://127.0.0.1:8000", "http://computer.test:8000"
FORM = {"bankroll_hkd": "5000"}


@pytest.mark.parametrize(
    "headers",
    [
        {"Origin": "http://other.test"},
        {"Origin": "http://127.0.0.1:3000"},
        {"Origin": "null"},
        {"Sec-Fetch-Site": "cross-site"},
        {"Sec-Fetch-Site": "same-site"},
        {"Host": "rebound.test:8000", "Origin": "http://rebound.test:8000", "Sec-Fetch-Site": "same-origin"},
    ],
)
def test_another_site_can_neither_read_nor_change_anything(home, headers):
    client = TestClient(create_app(home), HERE, headers=headers)
    assert client.get("/api/bets").status_code == 403
    assert client.post("/settings", data=FORM, headers={"Sec-Fetch-Dest": "document"}).status_code == 403
    assert Journal(home).last_id() == 0


def test_its_own_pages_may_post_and_another_site_may_link_to_it_but_not_frame_it(home):
    client = TestClient(create_app(home), HERE)
    assert client.post("/settings", data=FORM, headers={"Origin": HERE, "Sec-Fetch-Site": "same-origin"}).is_success
    linked = client.get("/", headers={"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "document"})
    assert linked.is_success
    assert "frame-ancestors 'none'" in linked.headers["content-security-policy"]
    assert not [name for name in linked.headers if name.startswith("access-control")]
    assert client.post("/ledger", content=bytes(LARGEST_REQUEST_BYTES + 1)).status_code == 413


@pytest.mark.parametrize("address", [HERE, ON_THE_NETWORK])
def test_opened_to_the_network_it_requires_the_secret(home, address):
    secret = stored_secret(home)
    assert secret == stored_secret(home)
    client = TestClient(create_app(home, secret), address)
    for path in ("/", "/api/bets", "/ledger.csv", "/reports/backtest.html", "/?secret=wrong", "/?secret=秘"):
        assert client.get(path).status_code == 401
    assert client.post("/settings", data=FORM).status_code == 401
    assert client.get("/health").is_success
    assert client.get("/api/bets", headers={"Authorization": f"Bearer {secret}"}).json() == []

    opened = client.get("/", params={"secret": secret})
    assert opened.is_success and secret not in str(opened.url) + opened.text
    assert "HttpOnly" in opened.history[0].headers["set-cookie"]
    assert client.post("/settings", data=FORM, headers={"Origin": "http://other.test"}).status_code == 403
    assert client.post("/settings", data=FORM, headers={"Origin": address}).is_success
