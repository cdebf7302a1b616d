"""Fitting, measuring and jobs in this process, by the compiled part."""

import os
import warnings
from collections.abc import Iterable
from typing import Any

from unskew import _arguments, _core
from unskew._builders import Names
from unskew._eraser import Eraser
from unskew._frames import dimension_names
from unskew._progress import Progress, shown
from unskew._report import Report
from unskew._text import worded
from unskew._vectors import as_rows
from unskew.v1.jobs_pb2 import JobError
from unskew.v1.report_pb2 import Report as ReportMessage
from unskew.v1.spec_pb2 import JobSpec

SavedEraser = Eraser | str | os.PathLike[str]


def fit(
    X: Any,
    labels: Any = None,
    method: str = "mp",
    *,
    classes: Names | None = None,
    numbers: Any = None,
    task: Any = None,
    group: Any = None,
    split: Any = None,
    unit: Any = None,
    within_task: bool | None = None,
    overall: bool = False,
    normalize: bool | None = None,
    no_normalize: bool = False,
    seed: int = 0,
    threads: int | None = None,
    progress: Progress = True,
    **method_settings: float | None,
) -> Eraser:
    """Fits an eraser of `labels` on every labelled row of `X`, or with `split` on the train rows.

    `X` is a matrix, a table of numbers or a column of vectors, from NumPy, lists, pandas, polars, Arrow or torch. A
    contiguous float32 array is read in place. `labels` has a string, number, boolean or category for each row, and `None` or NaN
    for an unlabelled one. So do `numbers` (an attribute such as age), `task` (what should survive), `group` (within
    which the classes are contrasted), `split` (train, dev or test) and `unit` (the versions of one text, for
    `counterfactual`). For several attributes in one eraser, `labels` and `numbers` each take a dictionary of columns by
    name. The classes are contrasted within each value of `task`, unless `overall`. Without a task, the method `matched`
    does least harm to one. `classes` names each class by its spellings, as in `["male,m", "female,f"]`, and leaves other
    rows unlabelled. Columns of pandas are matched with `X` by their index.

    Any other keyword is a setting of the method, such as `rounds` for `inlp`, or `rank` for `spread`, `transport`,
    `counterfactual` and `random`. If the rows have unit length the eraser gives it back, unless `no_normalize`; with
    `normalize` it always does. `within_task=False` means `overall`, and `normalize=False` means `no_normalize`.
    The result does not depend on `threads`. `progress` is whether to show long
    work on a terminal or in a notebook, or a function of the step, the shards done and their total.

    Bad input is a `ValueError`, and what may make the eraser misleading is a `UserWarning`.
    """
    _core.require("unskew.fit")
    from unskew_core import _native

    method = _arguments.name("method", method)
    settings = _arguments.settings(
        method_settings,
        normalize=normalize,
        no_normalize=no_normalize,
        within_task=within_task,
        overall=overall,
        seed=seed,
        threads=threads,
    )
    columns = _arguments.columns(
        X, classes, labels=labels, numbers=numbers, task=task, group=group, split=split, unit=unit
    )
    with shown(progress) as on_progress:
        content, cautions = _native.fit(as_rows("X", X), columns, method, settings, on_progress)
    for caution in cautions:
        warnings.warn(caution, stacklevel=2)
    return _fitted(content, X)


def measure(
    X: Any,
    labels: Any = None,
    methods: Names | None = None,
    *,
    erasers: SavedEraser | Iterable[SavedEraser] = (),
    classes: Names | None = None,
    numbers: Any = None,
    task: Any = None,
    group: Any = None,
    split: Any = None,
    unit: Any = None,
    queries: Any = None,
    metrics: Names = (),
    within_task: bool | None = None,
    overall: bool = False,
    refit: bool = False,
    normalize: bool | None = None,
    no_normalize: bool = False,
    seed: int = 0,
    threads: int | None = None,
    progress: Progress = True,
    **method_settings: float | None,
) -> Report:
    """Splits the labelled rows, fits each method on the train rows, and measures `X` before and after.

    The default method is `mp`. `erasers` are saved ones, or their files, which are measured without fitting, beside any
    `methods` that are named. With `methods=[]`, only `X` as it is. `metrics` names families of metrics, and by default is all that the inputs
    allow; `task` adds those of what should survive. Without `split`, the rows are split 49%, 21% and 30% by `seed`.
    Rows with the same `unit`, such as one person's, stay in one split. `queries` are vectors whose nearest rows are
    audited. The rest is as for `fit`.

    The report has the advice and the warnings. Its `erasers` are those that were measured, or with `refit` the same
    methods fitted again on every labelled row.
    """
    _core.require("unskew.measure")
    from unskew_core import _native

    given = [erasers] if isinstance(erasers, Eraser | str | os.PathLike) else erasers
    saved = [each if isinstance(each, Eraser) else Eraser.load(each) for each in given]
    methods = ([] if saved else ["mp"]) if methods is None else _arguments.names("methods", methods)
    metrics = _arguments.names("metrics", metrics)
    settings = _arguments.settings(
        method_settings,
        normalize=normalize,
        no_normalize=no_normalize,
        within_task=within_task,
        overall=overall,
        refit=refit,
        seed=seed,
        threads=threads,
    )
    columns = _arguments.columns(
        X, classes, labels=labels, numbers=numbers, task=task, group=group, split=split, unit=unit
    )
    rows = as_rows("X", X)
    query_rows = None if queries is None else as_rows("queries", queries)
    with shown(progress) as on_progress:
        encoded, contents = _native.measure(
            rows, columns, methods, settings, metrics, on_progress, query_rows, [each.to_bytes() for each in saved]
        )
    message = ReportMessage.FromString(encoded)
    names = [space.name for space in message.spaces[1:]]
    return Report(message, dict(zip(names, [*(_fitted(each, X) for each in contents), *saved], strict=True)))


def run(spec: JobSpec, *, threads: int | None = None, memory: int | None = None, progress: Progress = True) -> Report:
    """Runs any job here, as the command would. `memory` is the bytes that rows may take.

    Bad input is a `ValueError`, and any other failure a `RuntimeError`. A job that fails or is interrupted takes back
    what it wrote. A tripped gate is no error: see `Report.gate_tripped`.
    """
    _core.require("unskew.run")
    from unskew_core import _native

    if not isinstance(spec, JobSpec):
        raise ValueError(f"spec must be a v1.JobSpec, as from unskew.debias, not a {type(spec).__name__}")  # noqa: TRY004
    threads = _arguments.count("threads", threads)
    memory = _arguments.size("memory", memory)
    with shown(progress) as on_progress:
        encoded, failure = _native.run(spec.SerializeToString(), threads, memory, on_progress)
    if encoded is None:
        error = JobError.FromString(failure)
        raise (ValueError if error.bad_input else RuntimeError)(worded(error.parts))
    return Report(ReportMessage.FromString(encoded))


def _fitted(content: bytes, X: Any) -> Eraser:
    eraser = Eraser.load(content)
    object.__setattr__(eraser, "_columns", dimension_names(X))
    return eraser
