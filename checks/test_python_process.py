"""How the compiled part shares a process: its memory, the GIL, Ctrl-C and the screen."""

import os
import pty
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from cluster.processes import PATIENCE, run, until
from test_docs import run_notebook

ROWS = """
import numpy as np
import unskew

rng = np.random.default_rng(0)
X = rng.standard_normal((20_000, 512), np.float32)
labels = rng.integers(16, size=len(X))
X[:, :16] += np.eye(16)[labels]
"""
# Each takes many seconds on one thread.
LONG_CALLS = {
    "fit": "unskew.fit(X, labels, 'inlp', rounds=30, threads=1, progress=PROGRESS)",
    "measure": "unskew.measure(X, labels, 'inlp', rounds=30, threads=1, progress=PROGRESS)",
    "run": """
import pyarrow as pa, pyarrow.feather
table = pa.table({"label": labels, "embedding": pa.FixedSizeListArray.from_arrays(X.ravel(), 512)})
pyarrow.feather.write_feather(table, "rows.arrow", compression="uncompressed")
spec = unskew.debias("rows.arrow", "out", methods="inlp", labels=unskew.v1.Labels(label_column="label"))
spec.debias.rounds = 30
unskew.run(spec, threads=1, progress=PROGRESS)
""",
}


def interrupted_work(progress, seconds):
    """A script whose work is stopped by Ctrl-C at its third report of progress.

    The progress line gets a clock of the script's own, by which the work has then taken `seconds`.
    """
    return f"""{ROWS}
import itertools, signal, types
from unskew_core import _native

signal.signal(signal.SIGINT, signal.default_int_handler)
clock = itertools.chain([0], itertools.repeat({seconds}))
unskew._progress.time = types.SimpleNamespace(monotonic=clock.__next__)
measure, reports = _native.measure, itertools.count(1)

def measure_until_ctrl_c(rows, columns, methods, settings, metrics, on_progress, *rest):
    def report(step, done, total):
        if on_progress:
            on_progress(step, done, total)
        if step.startswith("fit") and next(reports) == 3:
            signal.raise_signal(signal.SIGINT)

    return measure(rows, columns, methods, settings, metrics, report, *rest)

_native.measure = measure_until_ctrl_c
PROGRESS = {progress}
try:
    {LONG_CALLS["measure"]}
except KeyboardInterrupt:
    pass
else:
    raise AssertionError("the work was not interrupted")
"""


def test_contiguous_f32_reaches_the_compiled_part_without_a_copy(sdk, monkeypatch):
    from unskew_core import _native

    X = np.random.default_rng(0).standard_normal((1000, 8), np.float32)
    lists = pa.FixedSizeListArray.from_arrays(X.reshape(-1), 8)
    uneven = pa.LargeListArray.from_arrays(np.arange(0, X.size + 1, 8), X.reshape(-1))
    kinds = [X, X[200:], pd.DataFrame(X, copy=False), lists, lists[200:], uneven, pa.table({"x": lists})]
    kinds += [pl.Series(lists), pl.Series(uneven), pd.Series(pd.arrays.ArrowExtensionArray(lists))]
    borrowed = []

    def spy(name, position):
        real = getattr(_native, name)
        monkeypatch.setattr(_native, name, lambda *args: borrowed.append(args[position]) or real(*args))

    spy("fit", 0)
    spy("measure", 0)
    spy("apply", 1)
    for given in kinds:
        labels = np.arange(len(given)) % 2
        sdk.fit(given, labels).apply(given)
        sdk.measure(given, labels, metrics="none")
        sdk.sklearn.Erase().fit_transform(given, labels=labels)
        assert [np.shares_memory(rows, X) for rows in borrowed] == [True] * 5, type(given)
        borrowed.clear()


PEAKS = """
import numpy as np
import unskew, unskew_core._native

def peak():
    return 1024 * int(open("/proc/self/status").read().partition("VmHWM:")[2].split()[0])

X = np.random.default_rng(0).standard_normal((400_000, 256), np.float32)
labels = np.arange(len(X)) % 2
start = peak()
eraser = unskew.fit(X, labels, "leace", threads=2)
fitted = peak()
erased = eraser.apply(X, threads=2)
print((fitted - start) / X.nbytes, (peak() - start) / X.nbytes)
"""


def test_fit_holds_no_second_matrix_and_apply_only_its_result(sdk_env):
    after_fit, after_apply = map(float, run([sys.executable, "-c", PEAKS], sdk_env).split())
    assert after_fit < 0.25
    assert after_apply < 1.25


def lets_this_thread_run(call):
    """Whether this thread ran all through a call on another. The call's own CPU time measures how far it has got."""
    with ThreadPoolExecutor(1) as pool:
        ticks = [time.process_time() - time.thread_time()]
        result = pool.submit(call)
        while not result.done():
            time.sleep(0.001)
            ticks.append(time.process_time() - time.thread_time())
    result.result()
    return len(ticks) > 10 and np.diff(ticks).max() < (ticks[-1] - ticks[0]) / 2


def test_other_threads_run_meanwhile(sdk, tmp_path):
    X = np.random.default_rng(0).standard_normal((50_000, 256), np.float32)
    labels = np.arange(len(X)) % 2
    X[:, 0] += labels
    np.save(tmp_path / "rows.npy", X)
    (tmp_path / "rows.vocab.txt").write_text("".join(f"w{row}\n" for row in range(len(X))))
    eraser = sdk.fit(X, labels, "random", rank=200)
    quiet = {"threads": 1, "progress": False}
    calls = {
        "fit": lambda: sdk.fit(X, labels, "inlp", rounds=5, **quiet),
        "measure": lambda: sdk.measure(X, labels, metrics="linear_probe", **quiet),
        "apply": lambda: eraser.apply(X, threads=1),
        "run": lambda: sdk.run(sdk.convert(tmp_path / "rows.npy", tmp_path / "rows.txt"), **quiet),
    }
    for name, call in calls.items():
        # A busy machine can keep this thread waiting in one call, but a held GIL would do so in every call.
        until(partial(lets_this_thread_run, call), f"{name} to let another thread run")


@pytest.mark.parametrize("function", LONG_CALLS)
def test_ctrl_c_stops_the_work_and_leaves_python_usable(sdk_env, tmp_path, function):
    script = f"""{ROWS}
import functools, signal, time

signal.signal(signal.SIGINT, signal.default_int_handler)
# Not Python code, which would notice the signal by itself.
PROGRESS = functools.partial(print, flush=True)
try:
    exec({LONG_CALLS[function]!r})
except KeyboardInterrupt:
    before = time.process_time()
    time.sleep(0.5)
    is_idle = time.process_time() - before < 0.1
    print("interrupted", is_idle, unskew.fit(X, labels).method)
"""
    log = tmp_path / "log"
    with (
        log.open("w") as stdout,
        subprocess.Popen([sys.executable, "-c", script], cwd=tmp_path, env=sdk_env, stdout=stdout) as child,
    ):
        try:
            until(lambda: "fit inlp" in log.read_text() or child.poll() is not None, "the fit to start")
            child.send_signal(signal.SIGINT)
            lines_at_the_signal = log.read_text().count("\n")
            child.wait(PATIENCE)
        finally:
            child.kill()
    *reports, last = log.read_text().splitlines()
    assert last.endswith("interrupted True mp")
    # Signals are checked before each report of progress, so only one that was under way can follow.
    assert len(reports) <= lines_at_the_signal + 1
    assert [path for path in (tmp_path / "out").rglob("*") if path.is_file()] == []


def test_a_progress_function_is_called_on_this_thread_and_may_stop_the_work(sdk):
    calls = []

    def stop_in_the_fit(step, done, total):
        calls.append((threading.get_ident(), 0 <= done <= total))
        if step == "fit inlp":
            raise ZeroDivisionError

    with pytest.raises(ZeroDivisionError):
        exec(ROWS + LONG_CALLS["fit"], {"PROGRESS": stop_in_the_fit})  # noqa: S102
    assert set(calls) == {(threading.get_ident(), True)}


def on_a_terminal(script, env):
    """What a script writes to a standard error that is a terminal."""
    screen, terminal = pty.openpty()
    with subprocess.Popen([sys.executable, "-c", script], env=env, stderr=terminal) as child:
        os.close(terminal)
        written = b""
        # Linux ends a terminal's output with an error.
        with suppress(OSError):
            while chunk := os.read(screen, 4096):
                written += chunk
    os.close(screen)
    assert child.returncode == 0, written.decode()
    return written.decode()


def test_a_terminal_shows_long_work_only_and_is_left_clean(sdk_env):
    *_, line, blank, rest = on_a_terminal(interrupted_work(progress=True, seconds=2), sdk_env).split("\r")
    assert line.startswith("fit inlp") and "shards" in line
    assert blank == " " * len(line.rstrip()) and rest == ""

    assert on_a_terminal(interrupted_work(progress=True, seconds=0.5), sdk_env) == ""
    assert on_a_terminal(interrupted_work(progress=False, seconds=2), sdk_env) == ""


def test_a_log_gets_no_progress(sdk_env):
    command = [sys.executable, "-c", interrupted_work(progress=True, seconds=2)]
    done = subprocess.run(command, env=sdk_env, capture_output=True, timeout=PATIENCE, check=False)
    assert (done.returncode, done.stdout, done.stderr) == (0, b"", b"")


def test_a_notebook_shows_progress_in_one_output_that_ends_empty(sdk_env, tmp_path):
    (output,) = run_notebook([interrupted_work(progress=True, seconds=2)], sdk_env, tmp_path)
    assert (output.output_type, output.data) == ("display_data", {"text/plain": ""})


def test_a_server_may_first_call_it_on_a_thread_that_ends(sdk_env):
    script = """
import threading, numpy, unskew
rows = numpy.random.default_rng(0).normal(size=(200, 4))
for _ in range(20):
    thread = threading.Thread(target=lambda: print(unskew.fit(rows, rows[:, 0] > 0).method))
    thread.start()
    thread.join()
"""
    assert run([sys.executable, "-c", script], sdk_env).split() == ["mp"] * 20
