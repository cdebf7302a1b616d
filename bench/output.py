"""Markdown on standard output, progress on standard error."""

import os
import platform
import sys
from collections.abc import Iterable, Sequence
from itertools import chain
from pathlib import Path


def progress(message: str) -> None:
    print(message, file=sys.stderr, flush=True)


def table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    for cells in chain([header, ["---"] * len(header)], rows):
        print(f"| {' | '.join(cells)} |", flush=True)
    print(flush=True)


def seconds(value: float) -> str:
    return f"{value:.3g} s" if value < 100 else f"{value:,.0f} s"


def megabytes(size: int) -> str:
    return f"{size / 1e6:,.0f} MB"


def hardware(threads: int) -> str:
    info = Path("/proc/cpuinfo")
    lines = info.read_text().splitlines() if info.exists() else []
    model = next((line.partition(":")[2].strip() for line in lines if line.startswith("model name")), None)
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    return f"{model or platform.machine()}, {memory / 1e9:.0f} GB, {platform.system()}; threads: {threads}"
