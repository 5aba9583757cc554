"""The manual's `sh` and `python` blocks run. A `console` block needs the live site, real data, Docker or a cluster."""

import os
import re
import shlex
import subprocess
import sys

import pytest
import typer

from horse_pipeline.cli import app
from horse_pipeline.warehouse.store import add_history
from horse_pipeline_tests.conftest import REPOSITORY
from horse_pipeline_tests.processes import COMMAND

PAGES = [REPOSITORY / "README.md", *sorted((REPOSITORY / "docs").glob("*.md"))]


def blocks(page, *languages):
    return re.findall(rf"^```({'|'.join(languages)})\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """One for all pages, so that the demo is trained once."""
    return tmp_path_factory.mktemp("manual")


@pytest.mark.slow
@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page, "sh", "python")], ids=lambda page: page.name)
def test_the_examples_run(page, folder, home, simulated):
    add_history(home, simulated, "simulated")
    environment = os.environ | {"PATH": f"{COMMAND.parent}{os.pathsep}{os.environ['PATH']}"}
    for language, code in blocks(page, "sh", "python"):
        runner = ["sh", "-ec"] if language == "sh" else [sys.executable, "-c"]
        done = subprocess.run([*runner, code], cwd=folder, env=environment, capture_output=True, text=True)
        assert done.returncode == 0, f"{code}\n{done.stdout}\n{done.stderr}"


def test_every_command_line_in_the_manual_is_one_that_the_program_takes():
    commands = typer.main.get_command(app).commands
    text = "\n".join(code for page in PAGES for _, code in blocks(page, "sh", "console"))
    lines = re.findall(r"^(?:\w+=\S+ )*horse-pipeline (.*)", text, re.MULTILINE)
    assert len(lines) > 15
    for name, *arguments in (shlex.split(line, comments=True) for line in lines):
        commands[name].make_context(name, arguments)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / file if file else page
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]
