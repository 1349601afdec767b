"""The source of the last release, so that a benchmark can measure it in the same run."""

import subprocess
from pathlib import Path

from benchmarks.lab import Lab

COMMIT = "c6dd64e"


def source(lab: Lab) -> Path:
    """A folder with the release's packages. They run on this environment's Python and libraries."""
    return lab.once("released", _extract)


def environment(lab: Lab) -> dict[str, str]:
    """Variables that make a child process import the release, whatever its working directory."""
    return {"PYTHONPATH": str(source(lab)), "PYTHONSAFEPATH": "1"}


def _extract(folder: Path) -> Path:
    archive = subprocess.run(
        ["git", "archive", COMMIT], cwd=Path(__file__).parents[1], capture_output=True, check=False
    )
    if archive.returncode:
        raise FileNotFoundError(f"this benchmark needs a clone with commit {COMMIT}: {archive.stderr.decode().strip()}")
    subprocess.run(["tar", "-x", "-C", folder], input=archive.stdout, check=True)
    return folder
