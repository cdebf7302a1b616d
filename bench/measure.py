"""Time and peak memory of either side, each in a process of its own."""

import json
import os
import shlex
import subprocess
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from bench.config import REPOSITORY, BenchError, binary

# The OpenBLAS pair pins slow kernels on some machines; a coordinator would move our work out of the measured process.
UNSET = ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE", "UNSKEW_COORDINATOR")
THREAD_LIMITS = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS")


@dataclass(frozen=True)
class Run:
    seconds: float
    peak_bytes: int
    report: dict[str, Any]
    """The JSON that the process printed."""
    cpu_seconds: float = 0

    def step(self, name: str) -> "Run":
        """Our run, charged for one step of the job only. The peak stays that of the whole process."""
        steps = [step["seconds"] for step in self.report["provenance"]["steps"] if step["name"] == name]
        if not steps:
            raise BenchError(f"the report has no step named {name!r}")
        return Run(sum(steps), self.peak_bytes, self.report)


def measure(command: Sequence[object], threads: int) -> Run:
    """Run any command that prints one JSON object."""
    words = [str(word) for word in command]
    environment = {name: value for name, value in os.environ.items() if name not in UNSET}
    environment |= dict.fromkeys(THREAD_LIMITS, str(threads))
    launcher = [sys.executable, "-I", "-S", Path(__file__).with_name("launch.py")]
    output = subprocess.check_output([*map(str, launcher), *words], env=environment, cwd=REPOSITORY)
    status, seconds, cpu_seconds, peak, stdout, stderr = json.loads(output)
    if status != 0:
        raise BenchError(f"`{shlex.join(words)}` exited with {status}:\n{stderr.strip()}")
    return Run(seconds, peak, json.loads(stdout), cpu_seconds)


def unskew(*args: object, threads: int) -> Run:
    """Our whole command, start-up included."""
    return measure([binary(), *args, "--threads", threads, "--json"], threads)


def peer(function: str, *args: object, threads: int) -> Run:
    """A function in `bench.peers`, such as "text.read". It times itself, which leaves out start-up and imports."""
    run = measure([sys.executable, "-m", "bench.peers", function, *args], threads)
    return Run(run.report["seconds"], run.peak_bytes, run.report)
