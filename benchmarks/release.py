"""The first release, to measure against."""

import contextlib
import io
import os
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path

RELEASE, ROOT = "a9ab3c3", Path(__file__).resolve().parents[1]


@contextlib.contextmanager
def checked_out():
    """A folder with its source, taken from git."""
    archive = subprocess.check_output(["git", "archive", RELEASE], cwd=ROOT)
    with tempfile.TemporaryDirectory() as folder, tarfile.open(fileobj=io.BytesIO(archive)) as tar:
        tar.extractall(folder, filter="data")
        yield folder


def seconds(source, script, *arguments):
    """The number that a script prints, when it runs on that source and on one thread."""
    settings = os.environ | {"PYTHONPATH": str(source), "OPENBLAS_NUM_THREADS": "1"}
    command = [sys.executable, "-c", script, *arguments]
    return float(subprocess.check_output(command, cwd=source, env=settings))
