"""Fixtures for the checks that compare the built `unskew` with other libraries and with reference figures."""

import os
import subprocess
from collections.abc import Callable
from pathlib import Path

import pytest

REPO = Path(__file__).resolve().parent.parent


@pytest.fixture(scope="session")
def unskew() -> Callable[..., subprocess.CompletedProcess[str]]:
    """Runs the binary in the folder UNSKEW_BIN, and asserts its exit status."""
    binary = Path(os.environ.get("UNSKEW_BIN", REPO / "target" / "debug")).resolve() / "unskew"
    if not binary.is_file():
        pytest.fail(f"{binary} does not exist: run `cargo build`, or set UNSKEW_BIN to its folder", pytrace=False)
    # A developer's own settings must not send these jobs to a cluster.
    env = {name: value for name, value in os.environ.items() if not name.startswith("UNSKEW_")}

    def run(*args: object, status: int = 0) -> subprocess.CompletedProcess[str]:
        command = [str(binary), *map(str, args)]
        done = subprocess.run(command, capture_output=True, encoding="utf-8", env=env, timeout=600, check=False)
        assert done.returncode == status, f"{' '.join(command)} exited with {done.returncode}:\n{done.stderr}"
        return done

    return run


@pytest.fixture(scope="session")
def shared() -> Path:
    """The folder of data and reference figures that are not in the repository."""
    folder = Path(os.environ.get("UNSKEW_SHARED", REPO.parent / "shared")).resolve()
    if not (folder / "reference" / "expected.json").is_file():
        pytest.skip(f"no reference data in {folder}: set UNSKEW_SHARED to the folder with data/ and reference/")
    return folder
