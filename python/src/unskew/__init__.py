"""Runs jobs on an unskew coordinator, shows their reports, and applies saved erasers to NumPy arrays."""

from unskew import v1
from unskew._builders import apply, convert, debias, evaluate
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
from unskew._report import Report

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
    "evaluate",
    "v1",
]
