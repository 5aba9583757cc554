"""An earlier commit's code, taken from git history."""

import subprocess
import tarfile

from horse_pipeline_tests.conftest import REPOSITORY


def code_of(commit, folder):
    """The folder to put on PYTHONPATH. Raises CalledProcessError without the project's history."""
    subprocess.run(["git", "archive", "--output", folder / "code.tar", commit], cwd=REPOSITORY, check=True)
    with tarfile.open(folder / "code.tar") as archive:
        archive.extractall(folder / "code", filter="data")
    return folder / "code"
