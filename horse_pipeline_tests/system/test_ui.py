"""The two web UIs, in a real browser. The homes here have never been crawled, so their schedules fetch nothing."""

import os
import shutil
import signal
import subprocess
import sys
from contextlib import contextmanager, suppress
from urllib.parse import urlsplit

import psutil
import pytest
from playwright.sync_api import expect, sync_playwright

from horse_pipeline.warehouse.store import read_table
from horse_pipeline_tests.conftest import REPOSITORY
from horse_pipeline_tests.processes import LOOPBACK, cli, free_port, is_listening, start, wait_until

pytestmark = pytest.mark.slow

PATIENCE_MS = 120_000
QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]


@pytest.fixture
def page():
    """A browser tab that lets no request leave loopback."""
    if not shutil.which("chromium"):
        pytest.skip("needs chromium on the PATH")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=QUIET)
        tab = browser.new_page(viewport={"width": 1600, "height": 1000})
        tab.set_default_timeout(PATIENCE_MS)
        tab.outside = []

        def refuse(route):
            tab.outside.append(route.request.url)
            route.abort()

        tab.route(lambda url: urlsplit(url).hostname != LOOPBACK, refuse)
        yield tab


@contextmanager
def serving(process, *ports):
    """Yields a function that lists the process and its children. None of them may outlive it."""
    try:
        wait_until(lambda: process.poll() is not None or all(map(is_listening, ports)))
        assert process.poll() is None
        yield lambda: [psutil.Process(process.pid), *psutil.Process(process.pid).children(recursive=True)]
    finally:
        process.terminate()
        process.wait(120)
    wait_until(lambda: not any(map(is_listening, ports)), 60)


def addresses(processes):
    found = set()
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            found |= {end.ip for each in process.net_connections() for end in (each.laddr, each.raddr) if end}
    return found


def test_assets_are_materialised_in_dagster_and_the_run_is_found_in_mlflow(imported, page):
    dagster, mlflow = free_port(), free_port()
    ui = start(imported, "ui", "--dagster-port", dagster, "--mlflow-port", mlflow)
    with serving(ui, dagster, mlflow) as processes:
        page.goto(f"http://{LOOPBACK}:{dagster}/locations/horse_pipeline.definitions/jobs/run")
        page.get_by_text("Materialize all").click()
        page.get_by_text("Confirm").click()  # that nothing was crawled first
        wait_until(lambda: read_table(imported, "strategy_backtest") is not None, 400)
        assert set(read_table(imported, "predictions")["model"]) == {"form", "blend"}

        page.goto(f"http://{LOOPBACK}:{dagster}/assets/trained_models")
        link = page.locator(f"a[href^='http://{LOOPBACK}:{mlflow}/']").first.get_attribute("href")
        page.screenshot(path=imported.root / "dagster.png")
        page.goto(link)
        expect(page.get_by_text("ability+elo_mmr").first).to_be_visible(timeout=PATIENCE_MS)
        expect(page.get_by_text("held_out_r2").first).to_be_visible()
        page.screenshot(path=imported.root / "mlflow.png")

        assert addresses(processes()) == {LOOPBACK}
        assert page.outside == []
        assert "--dagster-port" in cli(imported, "ui", "--dagster-port", dagster, code=1)


def test_plain_dagster_dev_loads_the_assets(home, page, tmp_path):
    for name in ("workspace.yaml", "dagster.yaml"):
        shutil.copy(REPOSITORY / name, tmp_path)
    port = free_port()
    environment = {name: value for name, value in os.environ.items() if name != "DAGSTER_HOME"}
    process = subprocess.Popen(
        [sys.executable, "-m", "dagster", "dev", "-p", str(port)],
        cwd=tmp_path,
        env=environment,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # as at a terminal, or it cannot be stopped
    )
    with serving(process, port):
        page.goto(f"http://{LOOPBACK}:{port}/assets/features")
        expect(page.get_by_text("everything known before its race day").first).to_be_visible(timeout=PATIENCE_MS)
        assert page.outside == []
