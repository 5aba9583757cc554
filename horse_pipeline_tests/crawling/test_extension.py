"""A new table and a new kind of page take one module each, and no other edit."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from horse_pipeline_tests.conftest import REPOSITORY

EXTENSION = Path(__file__).with_name("extension")


@pytest.mark.slow
def test_a_new_table_and_kind_of_page_are_crawled_imported_merged_published_documented_and_leak_tested(tmp_path):
    for folder in ("horse_pipeline", "scrapy_project", "horse_pipeline_tests", "docs"):
        shutil.copytree(REPOSITORY / folder, tmp_path / folder)
    shutil.copy(REPOSITORY / "pyproject.toml", tmp_path)
    shutil.copy(EXTENSION / "table.py", tmp_path / "horse_pipeline/warehouse/tables/paddock.py")
    shutil.copy(EXTENSION / "page.py", tmp_path / "scrapy_project/pages/paddock.py")
    checks = (EXTENSION / "checks.py").relative_to(REPOSITORY)
    outcome = subprocess.run(
        [sys.executable, "-m", "pytest", "-q", "--tb=short", "--basetemp", tmp_path / "temporary", checks],
        cwd=tmp_path,
        env=os.environ | {"PYTHONPATH": str(tmp_path)},
        capture_output=True,
        encoding="utf-8",
        check=False,
    )
    assert outcome.returncode == 0 and "3 passed" in outcome.stdout, outcome.stdout + outcome.stderr
