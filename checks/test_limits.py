"""With `--memory 256MiB` and 3 GiB of address space, a huge input is refused quickly or runs within a stated figure.

The figures are those of docs/limits.md.
"""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pytest
from safetensors import safe_open
from safetensors.numpy import load_file, save_file

REPO = Path(__file__).resolve().parent.parent
MIB = 1 << 20

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces a limit on address space")


class Usage(NamedTuple):
    status: int
    cpu_seconds: float
    peak_mib: float
    errors: str


def limited(folder, command):
    """Runs unskew in a folder. The limit on CPU time only ends a run that would take hours."""
    binary = Path(os.environ.get("UNSKEW_BIN", REPO / "target" / "debug")).resolve() / "unskew"
    limits = ["prlimit", f"--as={3072 * MIB}", "--cpu=120", "--core=0"]
    arguments = [*limits, binary, *command.split(), "--memory", "256MiB"]
    env = {name: value for name, value in os.environ.items() if not name.startswith("UNSKEW_")}
    launch = [sys.executable, REPO / "bench" / "launch.py", *arguments]
    done = subprocess.run(launch, cwd=folder, env=env, capture_output=True, check=True)
    status, _, cpu_seconds, peak, _, errors = json.loads(done.stdout)
    print(f"{command}: status {status}, {cpu_seconds:.2f} s of CPU, {peak / MIB:.0f} MiB")
    return Usage(status, cpu_seconds, peak / MIB, errors)


def assert_refused_quickly(usage, phrase):
    assert usage.status == 2 and phrase in usage.errors, usage
    assert usage.cpu_seconds < 2 and usage.peak_mib < 256, usage


def assert_ran_within(usage, mib):
    assert usage.status == 0 and usage.peak_mib < mib, usage


def change_json(path, **changes):
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))


def write_rows(folder, rows, **columns):
    vectors = pa.FixedSizeListArray.from_arrays(rows.ravel(), rows.shape[1])
    table = pa.table({**columns, "embedding": vectors})
    with pa.ipc.new_file(folder / "rows.arrow", table.schema) as writer:
        writer.write_table(table)


@pytest.fixture
def with_model(tmp_path):
    shutil.copytree(REPO / "tests" / "models" / "bert", tmp_path / "model")
    texts = "".join(f"{row},a man and w{row}x0 had {row} cats\n" for row in range(60))
    (tmp_path / "texts.csv").write_text(f"id,text\n{texts}")
    return tmp_path


SWAP_JOB = "debias texts.csv --model model --swap swaps.csv --rank 1 --metrics none --out out"


@pytest.mark.parametrize(
    ("row", "copies", "phrase"),
    [
        ("he,she\n", 20_000_000 // 7, "limit of 8 MiB"),
        ("he,she\n", 80_000_000 // 7, "limit of 8 MiB"),
        ("a ", 7_500_000, "limit of 8 MiB"),
        ("a,b\n", 2_000_000, "limit of 100000 rows"),
        (",", 8_000_000, "limit of 64 KiB"),
        ("\n", 8_000_000, "no words"),
    ],
    ids=["20 MB", "80 MB", "a cell of 15 MB", "short rows", "empty cells", "blank lines"],
)
def test_a_huge_swap_table_is_refused(with_model, row, copies, phrase):
    start = "male,female\nman," if row == "a " else "male,female\n"
    (with_model / "swaps.csv").write_text(start + row * copies)
    assert_refused_quickly(limited(with_model, SWAP_JOB), phrase)


def test_the_largest_swap_table_runs(with_model):
    rows = (",".join(f"w{row}x{column}" for column in range(5)) for row in range(100_000))
    (with_model / "swaps.csv").write_text("a,b,c,d,e\n" + "\n".join(rows))
    assert_ran_within(limited(with_model, SWAP_JOB), 256)


def test_a_chain_of_replacements_is_refused(with_model):
    double = {"type": "Replace", "pattern": {"String": "a"}, "content": "aa"}
    change_json(with_model / "model" / "tokenizer.json", normalizer={"type": "Sequence", "normalizers": [double] * 40})
    assert_refused_quickly(limited(with_model, "embed texts.csv --model model out.arrow"), "limit of 16 times")


def test_a_default_prompt_of_4_mb_is_refused(with_model):
    settings = with_model / "model" / "config_sentence_transformers.json"
    change_json(settings, prompts={"query": "a " * 2_000_000}, default_prompt_name="query")
    assert_refused_quickly(limited(with_model, "embed texts.csv --model model out.arrow"), "limit of 16 KiB")


@pytest.mark.parametrize("method", ["mp", "tmp", "inlp"])
@pytest.mark.parametrize("values", [1000, 4000])
def test_a_task_of_thousands_of_values_is_erased_within(tmp_path, method, values):
    rng = np.random.default_rng(0)
    labels, tasks = rng.integers(2, size=60_000), rng.integers(values, size=60_000)
    rows = rng.standard_normal((60_000, 128), dtype=np.float32)
    rows += rng.standard_normal((values, 128), dtype=np.float32)[tasks]
    rows[:, 0] += 2 * labels
    write_rows(tmp_path, rows, label=labels, task=tasks)
    flags = f"--label-column label --task-column task --within-task --method {method} --metrics none"
    assert_ran_within(limited(tmp_path, f"debias rows.arrow {flags} --out out"), 300)
    removed = load_file(tmp_path / "out" / method / "eraser.safetensors")["left"]
    assert np.linalg.norm(removed[0]) > 0.98 and removed.shape[1] < 10


@pytest.mark.parametrize("method", ["tmp", "inlp", "transport"])
def test_more_classes_than_dimensions_are_refused(tmp_path, method):
    rows = np.random.default_rng(0).standard_normal((60_000, 64), dtype=np.float32)
    write_rows(tmp_path, rows, label=[f"c{row % 2000}" for row in range(60_000)])
    usage = limited(tmp_path, f"debias rows.arrow --label-column label --method {method} --metrics none --out out")
    assert_refused_quickly(usage, "leave nothing")


@pytest.mark.parametrize("dim", [8192, 16_384])
def test_a_wide_eraser_is_folded(with_model, dim):
    rng = np.random.default_rng(0)
    left, right, center = rng.standard_normal((dim, 2)), rng.standard_normal((dim, 2)), rng.standard_normal(dim)
    left = left @ np.linalg.inv(right.T @ left)
    change_json(with_model / "model" / "config.json", model_type="t5")
    metadata = {"unskew": json.dumps({"format_version": 1, "method": "leace"})}
    save_file({"left": left, "right": right, "center": center}, with_model / "eraser.safetensors", metadata)
    pooling = {"word_embedding_dimension": dim, "pooling_mode_mean_tokens": True}
    (with_model / "model" / "1_Pooling" / "config.json").write_text(json.dumps(pooling))
    assert_ran_within(limited(with_model, "fold eraser.safetensors model folded"), 256)

    found = row = rng.standard_normal(dim)
    for weights in sorted((with_model / "folded").glob("*_Dense/model.safetensors")):
        with safe_open(weights, "numpy") as dense:
            found = dense.get_tensor("linear.weight") @ found.astype(np.float32) + dense.get_tensor("linear.bias")
        weights.unlink()
    np.testing.assert_allclose(found, row - left @ ((row - center) @ right), atol=1e-2)


def test_a_transport_of_200_classes_is_fitted(tmp_path):
    rng = np.random.default_rng(0)
    labels = np.arange(20_000) % 200
    rows = rng.standard_normal((20_000, 256), dtype=np.float32)
    rows += rng.standard_normal((200, 256), dtype=np.float32)[labels]
    write_rows(tmp_path, rows, label=[f"c{label}" for label in labels])
    usage = limited(tmp_path, "debias rows.arrow --label-column label --method transport --metrics none --out out")
    assert_ran_within(usage, 450)
