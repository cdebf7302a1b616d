"""Erases a protected attribute from embeddings: from arrays in this process, and from files here or on a cluster."""

from importlib import import_module
from typing import TYPE_CHECKING

from unskew import v1
from unskew._builders import apply, convert, debias, embed, evaluate, fold, neighbours
from unskew._client import Client
from unskew._eraser import Eraser
from unskew._errors import (
    Conflict,
    Denied,
    Error,
    InvalidEraser,
    InvalidSpec,
    JobCancelled,
    JobFailed,
    NotFound,
    QueueFull,
    Unauthenticated,
    Unavailable,
)
from unskew._in_process import fit, measure, run
from unskew._report import Report

if TYPE_CHECKING:
    from unskew import sklearn as sklearn
else:

    def __getattr__(name: str) -> object:
        # scikit-learn is optional, and slow to import.
        if name == "sklearn":
            return import_module("unskew.sklearn")
        raise AttributeError(f"module 'unskew' has no attribute {name!r}")


__all__ = [
    "Client",
    "Conflict",
    "Denied",
    "Eraser",
    "Error",
    "InvalidEraser",
    "InvalidSpec",
    "JobCancelled",
    "JobFailed",
    "NotFound",
    "QueueFull",
    "Report",
    "Unauthenticated",
    "Unavailable",
    "apply",
    "convert",
    "debias",
    "embed",
    "evaluate",
    "fit",
    "fold",
    "measure",
    "neighbours",
    "run",
    "v1",
]
