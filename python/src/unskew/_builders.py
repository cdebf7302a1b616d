"""Short ways to write a spec. Each returns a plain `v1.JobSpec`, whose fields cover what these leave out."""

import os
from collections.abc import Iterable

from unskew.v1.spec_pb2 import (
    Apply,
    Convert,
    Debias,
    Embed,
    Evaluate,
    Evaluation,
    Fold,
    JobSpec,
    Labels,
    Neighbours,
    Source,
)

Url = str | os.PathLike[str]
Names = str | Iterable[str]


def debias(
    source: Url | Source | None,
    out: Url,
    *,
    model: Url | None = None,
    text_column: str = "",
    swap: Url | None = None,
    methods: Names = (),
    labels: Labels | None = None,
    within_task: bool | None = None,
    overall: bool = False,
    refit: bool = False,
    normalize: bool | None = None,
    no_normalize: bool = False,
    output_format: str = "",
    metrics: Names = (),
    queries: Url | None = None,
    relevance: Url | None = None,
    fail_if: Names = (),
    baseline: Url | None = None,
    seed: int = 0,
    overwrite: bool = False,
    verbatim: bool = False,
    **method_settings: float,
) -> JobSpec:
    """Fits an eraser for each method, rewrites every row, and reports before and after.

    With a sentence `model`, the source is a table of texts, or `None` for built-in ones, and the model is written too.
    Any other keyword is a setting of a method, such as `rank`.
    """
    job = Debias(
        source=_source(source or ""),
        model=os.fspath(model or ""),
        text_column=text_column,
        swap=os.fspath(swap or ""),
        out=os.fspath(out),
        methods=_names(methods),
        settings=method_settings,
        labels=labels,
        within_task=within_task,
        overall=overall or within_task is False,
        refit=refit,
        normalize=normalize,
        no_normalize=no_normalize or normalize is False,
        output_format=output_format,
        evaluation=_evaluation(metrics, queries, relevance, fail_if, baseline),
    )
    spec = JobSpec(debias=job, seed=seed, overwrite=overwrite, verbatim=verbatim)
    return _anchored(spec, source, out, model, swap, queries, relevance, baseline)


def evaluate(
    source: Url | Source | None,
    out: Url,
    *,
    model: Url | None = None,
    text_column: str = "",
    swap: Url | None = None,
    erasers: Url | Iterable[Url] = (),
    labels: Labels | None = None,
    metrics: Names = (),
    queries: Url | None = None,
    relevance: Url | None = None,
    fail_if: Names = (),
    baseline: Url | None = None,
    seed: int = 0,
    overwrite: bool = False,
    verbatim: bool = False,
) -> JobSpec:
    """Measures embeddings as they are, or those that a sentence `model` gives some texts, and after saved `erasers`."""
    saved = [erasers] if isinstance(erasers, str | os.PathLike) else list(erasers)
    job = Evaluate(
        erasers=[os.fspath(each) for each in saved],
        source=_source(source or ""),
        model=os.fspath(model or ""),
        text_column=text_column,
        swap=os.fspath(swap or ""),
        out=os.fspath(out),
        labels=labels,
        evaluation=_evaluation(metrics, queries, relevance, fail_if, baseline),
    )
    spec = JobSpec(evaluate=job, seed=seed, overwrite=overwrite, verbatim=verbatim)
    return _anchored(spec, source, out, model, swap, queries, relevance, baseline, *saved)


def apply(eraser: Url, source: Url | Source, dest: Url, *, overwrite: bool = False, verbatim: bool = False) -> JobSpec:
    """Applies a saved eraser to stored vectors. For an array in memory, use `Eraser`."""
    job = Apply(eraser=os.fspath(eraser), source=_source(source), dest=os.fspath(dest))
    return _anchored(JobSpec(apply=job, overwrite=overwrite, verbatim=verbatim), eraser, source, dest)


def embed(
    texts: Url, dest: Url, *, model: Url, text_column: str = "", overwrite: bool = False, verbatim: bool = False
) -> JobSpec:
    """Writes a table of texts with the `embedding` that a sentence model gives each."""
    job = Embed(texts=os.fspath(texts), sentence_model=os.fspath(model), text_column=text_column, dest=os.fspath(dest))
    return _anchored(JobSpec(embed=job, overwrite=overwrite, verbatim=verbatim), texts, dest, model)


def fold(eraser: Url, model: Url, dest: Url, *, overwrite: bool = False) -> JobSpec:
    """Writes a sentence-transformers model with a saved eraser in it."""
    job = Fold(eraser=os.fspath(eraser), model=os.fspath(model), dest=os.fspath(dest))
    return _anchored(JobSpec(fold=job, overwrite=overwrite), eraser, model, dest)


def convert(source: Url | Source, dest: Url, *, overwrite: bool = False, verbatim: bool = False) -> JobSpec:
    """Writes embeddings in the format that the ending of `dest` names.

    In CSV and TSV, text that a spreadsheet would run, such as `=1+1`, gets an apostrophe before it, which reading takes
    off. `verbatim` turns both off.
    """
    job = Convert(source=_source(source), dest=os.fspath(dest))
    return _anchored(JobSpec(convert=job, overwrite=overwrite, verbatim=verbatim), source, dest)


def neighbours(
    source: Url | Source,
    queries: Url,
    out: Url,
    *,
    k: int = 10,
    columns: Names = (),
    overwrite: bool = False,
    verbatim: bool = False,
) -> JobSpec:
    """Writes each query's `k` nearest rows to a Parquet file, with the source's `columns` beside them."""
    job = Neighbours(
        source=_source(source), queries=os.fspath(queries), k=k, out=os.fspath(out), columns=_names(columns)
    )
    return _anchored(JobSpec(neighbours=job, overwrite=overwrite, verbatim=verbatim), source, queries, out)


def _anchored(spec: JobSpec, *urls: Url | Source | None) -> JobSpec:
    # A string names a place as the cluster sees it. A path object is on this machine.
    if any(isinstance(url, os.PathLike) and not os.path.isabs(url) for url in urls):
        spec.working_folder = os.getcwd()
    return spec


def _source(source: Url | Source) -> Source:
    return source if isinstance(source, Source) else Source(url=os.fspath(source))


def _names(names: Names) -> list[str]:
    return [names] if isinstance(names, str) else list(names)


def _evaluation(
    metrics: Names, queries: Url | None, relevance: Url | None, fail_if: Names, baseline: Url | None
) -> Evaluation:
    return Evaluation(
        metrics=_names(metrics),
        queries=os.fspath(queries or ""),
        relevance=os.fspath(relevance or ""),
        fail_if=_names(fail_if),
        baseline=os.fspath(baseline or ""),
    )
