"""What a row of the comparison is made of."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from bench import measure
from bench.config import BenchError
from bench.inputs import Inputs
from bench.measure import Run
from bench.vectors import Array


class Disagreement(BenchError):
    """The sides gave different answers, so their times mean nothing."""


@dataclass(frozen=True)
class Setting:
    """What both sides share, and a folder for each that is emptied before its every run."""

    inputs: Inputs
    threads: int
    ours: Path
    theirs: Path

    def unskew(self, *args: object) -> Run:
        return measure.unskew(*args, threads=self.threads)

    def peer(self, function: str, *args: object) -> Run:
        return measure.peer(function, *args, threads=self.threads)


@dataclass(frozen=True)
class Contest:
    ours: Callable[[], Run]
    peers: dict[str, Callable[[], Run]]
    """Each is checked, and the fastest is the one to beat."""
    check: Callable[[Run, Run], None]
    """Takes our run and a peer's while their files exist, and raises `Disagreement`."""


@dataclass(frozen=True)
class Row:
    work: str
    target: float
    prepare: Callable[[Setting], Contest]


def require(holds: object, complaint: str) -> None:
    if not holds:
        raise Disagreement(complaint)


def require_close(what: str, ours: Array, theirs: Array, tolerance: float) -> None:
    require(ours.shape == theirs.shape, f"{what} have shapes {ours.shape} and {theirs.shape}")
    gap = np.abs(ours - theirs).max()
    require(gap <= tolerance, f"{what} differ by {gap:.3g}, more than {tolerance:g}")
