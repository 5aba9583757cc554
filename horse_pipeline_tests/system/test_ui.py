"""The two web UIs, in a real browser. One served home is shared, and it is a copy of the demo's.

It has never been crawled, so its schedules fetch nothing.
"""

import os
import re
import shutil
import signal
import subprocess
import sys
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from urllib.parse import urlsplit

import httpx
import polars as pl
import psutil
import pytest
from playwright.sync_api import expect, sync_playwright

from horse_pipeline.home import Home
from horse_pipeline.orchestration.instance import ENDED, instance_of
from horse_pipeline.sources.simulator import simulate
from horse_pipeline.warehouse.store import add_import, read_table, undo_import
from horse_pipeline_tests.conftest import REPOSITORY
from horse_pipeline_tests.processes import LOOPBACK, free_port, is_listening, start, wait_until
from horse_pipeline_tests.system.conftest import DEMO_SIZE, mlflow_runs

pytestmark = pytest.mark.slow

PATIENCE_MS = 120_000
expect.set_options(timeout=PATIENCE_MS)
SCREEN = {"width": 1600, "height": 1000}
LOCATION = "horse_pipeline.definitions"
QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]


@pytest.fixture(scope="module")
def browser():
    if not shutil.which("chromium"):
        pytest.skip("needs chromium on the PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"), args=QUIET)


@pytest.fixture
def page(browser):
    """A browser tab. A request that would leave loopback is stopped, and fails the test."""
    outside = []

    def refuse(route):
        outside.append(route.request.url)
        route.abort()

    with browser.new_context(viewport=SCREEN) as context:
        context.set_default_timeout(PATIENCE_MS)
        context.route(lambda url: urlsplit(url).hostname != LOOPBACK, refuse)
        yield context.new_page()
    assert outside == []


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


@dataclass
class Served:
    home: Home
    dagster: str
    mlflow: str
    printed: str
    processes: object

    def query(self, text, **variables):
        reply = httpx.post(f"{self.dagster}/graphql", json={"query": text, "variables": variables}, timeout=120)
        return reply.json()["data"]

    def unsynced(self):
        nodes = self.query("{ assetNodes { assetKey { path } staleStatus } }")["assetNodes"]
        return {node["assetKey"]["path"][0] for node in nodes if node["staleStatus"] == "STALE"}

    def launch(self, job, config=None):
        """What the launchpad's button sends. Returns the run once it has ended."""
        selector = {"repositoryLocationName": LOCATION, "repositoryName": "__repository__", "jobName": job}
        mutation = "mutation($given: ExecutionParams!) { launchRun(executionParams: $given) { __typename } }"
        return self.run_of(lambda: self.query(mutation, given={"selector": selector, "runConfigData": config or {}}))

    def run_of(self, action):
        with instance_of(self.home) as instance:
            before = set(instance.get_run_ids())
            action()
            *_, run = wait_until(lambda: [run for run in instance.get_runs() if run.run_id not in before], 120, pause=1)
            wait_until(lambda: instance.get_run_by_id(run.run_id).status in ENDED, 900, pause=1)
            return instance.get_run_by_id(run.run_id)


@pytest.fixture(scope="module")
def served(demo, tmp_path_factory):
    home = Home.at(shutil.copytree(demo[0].root, tmp_path_factory.mktemp("served") / "a copy"))
    ports = dagster, mlflow, app = free_port(), free_port(), free_port()
    ui = start(home, "ui", "--dagster-port", dagster, "--mlflow-port", mlflow, "--app-port", app)
    with serving(ui, *ports) as processes:
        printed = next(line for line in ui.stdout if "MLflow" in line)
        yield Served(home, f"http://{LOOPBACK}:{dagster}", f"http://{LOOPBACK}:{mlflow}", printed, processes)


def unsynced_dialog(page, served):
    page.goto(f"{served.dagster}/asset-groups")
    page.get_by_role("button", name=re.compile(r"Materialize all \(")).locator("xpath=following::button[1]").click()
    page.get_by_text("Materialize unsynced").click()
    return page.locator(".dagster-dialog")


def followed(page, link):
    with page.expect_popup() as opened:
        link.first.click()
    return opened.value


def test_the_lineage_fits_on_a_screen_and_materialize_all_leaves_out_the_studies(served, page):
    nodes = served.query("{ assetNodes { groupName isMaterializable } }")["assetNodes"]
    pipeline = [node for node in nodes if node["groupName"] not in ("studies", "records")]
    assert len(nodes) - len(pipeline) < 10
    page.goto(f"{served.dagster}/asset-groups")
    expect(page.get_by_role("button", name=f"Materialize all ({len(pipeline)})")).to_be_visible()
    for group in {node["groupName"] for node in nodes}:
        expect(page.locator("foreignObject").get_by_text(group, exact=True).first).to_be_in_viewport()


def test_links_open_the_report_and_mlflow_in_a_copied_home(served, page):
    page.goto(f"{served.dagster}/assets/experiment_results")
    (served.home.reports / "experiments/default/backtest.html").write_text("<h1>The copy's</h1>", encoding="utf-8")
    expect(followed(page, page.locator("a[href$='backtest.html']")).get_by_text("The copy's")).to_be_visible()
    mlflow = followed(page, page.locator("a[href^='/mlflow']"))
    expect(mlflow.get_by_text("test_r2_low").first).to_be_visible()
    assert mlflow.url.startswith(f"{served.mlflow}/#/experiments/")
    assert httpx.get(f"{served.dagster}/reports/%2e%2e/warehouse.duckdb").status_code == 404


def test_an_import_is_unsynced_until_it_is_undone_or_materialised(served, page):
    expect(unsynced_dialog(page, served).get_by_text("All assets are up to date")).to_be_visible()
    whole = simulate(*DEMO_SIZE)
    meeting = whole.where(pl.col("date") == whole.races["date"].max())
    add_import(served.home, meeting, "the last meeting's results", "simulated")
    assert {"ability_ratings", "features", "trained_models", "backtest_report", "forecast"} <= served.unsynced()
    undo_import(served.home)
    assert served.unsynced() == set()

    add_import(served.home, meeting, "the last meeting's results", "simulated")

    def materialise_unsynced():
        with page.expect_response(re.compile("op=LaunchPipelineExecution")):
            unsynced_dialog(page, served).get_by_role("button", name=re.compile(r"Materialize [1-9]")).click()

    run = served.run_of(materialise_unsynced)
    assert run.is_success and read_table(served.home, "predictions")["date"].max() == whole.races["date"].max()
    assert served.unsynced() == set()
    assert served.launch("daily_refresh").is_success
    expect(unsynced_dialog(page, served).get_by_text("All assets are up to date")).to_be_visible()

    page.goto(f"{served.dagster}/assets/predictions?view=checks")
    expect(page.get_by_text("probabilities_sum_to_one").first).to_be_visible()


def test_a_failure_shows_its_reason_in_the_launchpads_words(served, page):
    run = served.launch("run", {"resources": {"experiment": {"config": {"test_from": "2030-01-01"}}}})
    page.goto(f"{served.dagster}/runs/{run.run_id}?logs=type%3ASTEP_FAILURE")
    expect(page.get_by_text(re.compile(r"holds no race.*choose `test_from` and `test_to`")).first).to_be_visible()
    assert run.is_failure and "Error occurred while executing op" not in page.inner_text("body")


def test_mlflow_opens_on_the_experiments_by_name_with_their_figures_curves_and_models(served, page):
    config = {"architectures": ["form"], "rating_systems": ["glicko"], "settings": ["form.members=1"]}
    assert served.launch("run", {"resources": {"experiment": {"config": config}}}).is_success
    page.goto(f"{served.dagster}/assets/experiment_results")
    expect(page.get_by_text(re.compile("difference from the default `form`")).first).to_be_visible()

    page.goto(re.search(r"http\S+", served.printed)[0])
    for name in ("form, glicko", "form, ability", "blend, ability"):
        expect(page.get_by_text(re.compile(rf"^{name}.*\d to \d")).first).to_be_visible()
    page.get_by_text(re.compile(r"^form, glicko.*\d to \d")).first.click()
    for name in ("test_r2_low", "r2_gain_high"):
        expect(page.get_by_text(name).first).to_be_visible()
    parent = page.url.split("?")[0]
    page.goto(f"{parent}/artifacts")
    expect(page.get_by_text("backtest.html").first).to_be_visible()

    season = next(
        run for run in mlflow_runs(served.home) if parent.endswith(run.data.tags.get("mlflow.parentRunId", "?"))
    )
    page.goto(f"{parent.rpartition('/')[0]}/{season.info.run_id}/model-metrics")
    page.get_by_placeholder("Search metric charts").fill("validation")
    expect(page.get_by_text("validation_loss").first).to_be_visible()
    page.goto(f"{served.mlflow}/#/models/form")
    expect(page.get_by_text("champion").first).to_be_visible()
    page.get_by_text("Version 1").first.click()
    expect(page.get_by_text(re.compile(r"Inputs \([1-9]")).first).to_be_visible()


def test_a_search_is_launched_as_a_job_and_its_trials_are_in_mlflow(served, page):
    assert served.launch("tune", {"ops": {"search": {"config": {"name": "glicko", "trials": 2}}}}).is_success
    page.goto(f"{served.dagster}/assets/tuned_settings")
    expect(followed(page, page.locator("a[href^='/mlflow']")).get_by_text("glicko").first).to_be_visible()


def test_nothing_listens_or_calls_beyond_loopback(served):
    assert addresses(served.processes()) == {LOOPBACK}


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
        expect(page.get_by_text("everything known before its race day").first).to_be_visible()
