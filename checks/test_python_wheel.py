"""The wheel of `unskew-core`, installed beside the client's in a new environment, with no Rust on the path."""

import os
import signal
import subprocess
import sys
import zipfile
from pathlib import Path

import numpy as np
import pytest
from cluster.processes import PATIENCE, run, until
from packages import client_wheel, new_environment
from samples import documents, matrix


@pytest.fixture(scope="module")
def wheel():
    if "UNSKEW_WHEELS" not in os.environ:
        pytest.skip("no wheel of unskew-core: run `.ci/wheel FOLDER`, and set UNSKEW_WHEELS to that folder")
    (path,) = Path(os.environ["UNSKEW_WHEELS"]).glob("unskew_core-*.whl")
    return path


@pytest.fixture(scope="module")
def scripts(wheel, tmp_path_factory):
    """The new environment's folder of programs."""
    client = client_wheel(tmp_path_factory.getbasetemp())
    return new_environment(tmp_path_factory.mktemp("both") / "venv", client, wheel).parent


def test_it_is_one_typed_wheel_for_every_python_with_its_licences(wheel, unskew):
    version = unskew("--version").stdout.split()[-1]
    assert wheel.name.startswith(f"unskew_core-{version}-cp311-abi3-")
    with zipfile.ZipFile(wheel) as archive:
        assert {"unskew_core/py.typed", "unskew_core/_native.pyi"} <= set(archive.namelist())
        assert b"Permission is hereby granted" in archive.read(f"unskew_core-{version}.dist-info/licenses/LICENSE-MIT")


FIT = """
import sys
import numpy as np
import unskew

X = np.load(sys.argv[1])
labels = np.load(sys.argv[2])
unskew.fit(X, {"gender": labels}, method="leace").save(sys.argv[3])
print(unskew.measure(X, labels, metrics="change").metric("mp", "change/rank"))
"""


def test_it_fits_and_its_command_writes_the_bytes_of_the_binary(scripts, unskew, tmp_path):
    table = documents().dropna().assign(split="train")
    table.to_parquet(tmp_path / "table.parquet", index=False)
    job = ["debias", tmp_path / "table.parquet", "--label-column", "gender", "--split-column", "split"]
    job += ["--method", "leace", "--metrics", "none", "--out"]
    unskew(*job, tmp_path / "binary")
    run(["unskew", *job, tmp_path / "wheel"], {"PATH": str(scripts)})
    np.save(tmp_path / "X.npy", matrix(table))
    np.save(tmp_path / "labels.npy", table.gender.to_numpy(str))
    paths = [tmp_path / name for name in ["X.npy", "labels.npy", "fitted"]]
    assert run([scripts / "python", "-I", "-c", FIT, *paths], {}) == "2.0\n"

    for name in ["leace/eraser.safetensors", "leace/embeddings.parquet"]:
        assert (tmp_path / "wheel" / name).read_bytes() == (tmp_path / "binary" / name).read_bytes()
    assert (tmp_path / "fitted").read_bytes() == (tmp_path / "binary/leace/eraser.safetensors").read_bytes()


@pytest.mark.parametrize("words", [["--help"], ["--version"], ["debias"], ["inspect", "/missing.txt"]], ids=" ".join)
def test_its_command_answers_as_the_binary_does_and_imports_no_numpy(scripts, unskew, words):
    binary = unskew("--version").args[0]
    env = {"PYTHONPROFILEIMPORTTIME": "1"}
    ours, theirs = (
        subprocess.run([program, *words], env=env, capture_output=True, text=True, check=False)
        for program in [scripts / "unskew", binary]
    )
    imports = [line for line in ours.stderr.splitlines(keepends=True) if line.startswith("import time:")]
    assert (ours.returncode, ours.stdout) == (theirs.returncode, theirs.stdout)
    assert ours.stderr.removeprefix("".join(imports)) == theirs.stderr
    assert imports and not any("numpy" in line for line in imports)


def test_ctrl_c_stops_its_command_without_a_traceback(scripts, tmp_path):
    words = np.random.default_rng(0).integers(500, size=(200, 200)).astype(str)
    (tmp_path / "corpus.txt").write_text("\n".join(map(" ".join, words)))
    command = [scripts / "unskew", "glove", "train", "corpus.txt", "--epochs", "10000", "--out", "out"]
    with subprocess.Popen(command, cwd=tmp_path, env={}, stderr=subprocess.PIPE, text=True) as child:
        try:
            until((tmp_path / "out").exists, "the job to claim its output")
            child.send_signal(signal.SIGINT)
            said = child.communicate(timeout=PATIENCE)[1]
        finally:
            child.kill()
    assert child.returncode == 1 and "cancelled" in said and "Traceback" not in said
    assert [path for path in (tmp_path / "out").rglob("*") if path.is_file()] == []


def test_the_stub_is_true_to_the_module(scripts, tmp_path):
    (site,) = scripts.parent.glob("lib/*/site-packages")
    command = [sys.executable, "-m", "mypy.stubtest", "--ignore-positional-only", "unskew_core"]
    done = subprocess.run(command, cwd=tmp_path, env={"PYTHONPATH": site}, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout
