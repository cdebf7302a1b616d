"""Fixtures for the checks that compare the built `unskew` with other libraries and with reference figures."""

import importlib
import os
import subprocess
from collections.abc import Callable, Iterator
from pathlib import Path
from types import ModuleType

import pytest
from ollama_server import Ollama
from packages import importable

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
def sdk(tmp_path_factory: pytest.TempPathFactory) -> Iterator[ModuleType]:
    """The Python package `unskew`, with its compiled part."""
    folder = importable(tmp_path_factory.getbasetemp())
    with pytest.MonkeyPatch.context() as patch:
        # This process starts others, and gRPC's fork handlers would run each time.
        patch.setenv("GRPC_ENABLE_FORK_SUPPORT", "0")
        patch.setenv("no_grpc_proxy", "127.0.0.1")
        patch.syspath_prepend(folder)
        module = importlib.import_module("unskew")
        assert Path(str(module.__file__)).is_relative_to(folder)
        yield module


@pytest.fixture(scope="session")
def sdk_env(tmp_path_factory: pytest.TempPathFactory) -> dict[str, str]:
    """The environment in which another process of this interpreter imports the same."""
    return {"PYTHONPATH": str(importable(tmp_path_factory.getbasetemp()))}


@pytest.fixture(scope="session")
def shared() -> Path:
    """The folder of data and reference figures that are not in the repository."""
    folder = Path(os.environ.get("UNSKEW_SHARED", REPO.parent / "shared")).resolve()
    if not (folder / "reference" / "expected.json").is_file():
        pytest.skip(f"no reference data in {folder}: set UNSKEW_SHARED to the folder with data/ and reference/")
    return folder


@pytest.fixture(scope="session")
def ollama(shared: Path, tmp_path_factory: pytest.TempPathFactory) -> Iterator[Ollama]:
    """A real Ollama on loopback. Its models come from the hub."""
    server = Ollama(tmp_path_factory.mktemp("ollama"))
    yield server
    server.stop()
