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
    within_task: bool = False,
    refit: bool = False,
    normalize: bool = False,
    output_format: str = "",
    metrics: Names = (),
    queries: Url | None = None,
    fail_if: Names = (),
    baseline: Url | None = None,
    seed: int = 0,
    overwrite: bool = False,
) -> JobSpec:
    """Fits an eraser for each method, rewrites every row, and reports before and after.

    With a sentence `model`, the source is a table of texts, or `None` for built-in ones, and the model is written too.
    """
    job = Debias(
        source=_source(source or ""),
        model=_url(model or ""),
        text_column=text_column,
        swap=_url(swap or ""),
        out=_url(out),
        methods=_names(methods),
        labels=labels,
        within_task=within_task,
        refit=refit,
        normalize=normalize,
        output_format=output_format,
        evaluation=_evaluation(metrics, queries, fail_if, baseline),
    )
    return JobSpec(debias=job, seed=seed, overwrite=overwrite)


def evaluate(
    source: Url | Source | None,
    out: Url,
    *,
    model: Url | None = None,
    text_column: str = "",
    swap: Url | None = None,
    labels: Labels | None = None,
    metrics: Names = (),
    queries: Url | None = None,
    fail_if: Names = (),
    baseline: Url | None = None,
    seed: int = 0,
    overwrite: bool = False,
) -> JobSpec:
    """Measures embeddings as they are, or those that a sentence `model` gives some texts."""
    job = Evaluate(
        source=_source(source or ""),
        model=_url(model or ""),
        text_column=text_column,
        swap=_url(swap or ""),
        out=_url(out),
        labels=labels,
        evaluation=_evaluation(metrics, queries, fail_if, baseline),
    )
    return JobSpec(evaluate=job, seed=seed, overwrite=overwrite)


def apply(eraser: Url, source: Url | Source, dest: Url, *, overwrite: bool = False) -> JobSpec:
    """Applies a saved eraser to stored vectors. For an array in memory, use `Eraser`."""
    return JobSpec(apply=Apply(eraser=_url(eraser), source=_source(source), dest=_url(dest)), overwrite=overwrite)


def embed(texts: Url, dest: Url, *, model: Url, text_column: str = "", overwrite: bool = False) -> JobSpec:
    """Writes a table of texts with the `embedding` that a sentence model gives each."""
    job = Embed(texts=_url(texts), sentence_model=_url(model), text_column=text_column, dest=_url(dest))
    return JobSpec(embed=job, overwrite=overwrite)


def fold(eraser: Url, model: Url, dest: Url, *, overwrite: bool = False) -> JobSpec:
    """Writes a sentence-transformers model with a saved eraser in it."""
    return JobSpec(fold=Fold(eraser=_url(eraser), model=_url(model), dest=_url(dest)), overwrite=overwrite)


def convert(source: Url | Source, dest: Url, *, overwrite: bool = False) -> JobSpec:
    """Writes embeddings in the format that the ending of `dest` names."""
    return JobSpec(convert=Convert(source=_source(source), dest=_url(dest)), overwrite=overwrite)


def neighbours(
    source: Url | Source, queries: Url, out: Url, *, k: int = 10, columns: Names = (), overwrite: bool = False
) -> JobSpec:
    """Writes each query's `k` nearest rows to a Parquet file, with the source's `columns` beside them."""
    job = Neighbours(source=_source(source), queries=_url(queries), k=k, out=_url(out), columns=_names(columns))
    return JobSpec(neighbours=job, overwrite=overwrite)


def _url(url: Url) -> str:
    # A string names a place as the cluster sees it. A path object is on this machine.
    return url if isinstance(url, str) else os.path.abspath(url)


def _source(source: Url | Source) -> Source:
    return source if isinstance(source, Source) else Source(url=_url(source))


def _names(names: Names) -> list[str]:
    return [names] if isinstance(names, str) else list(names)


def _evaluation(metrics: Names, queries: Url | None, fail_if: Names, baseline: Url | None) -> Evaluation:
    return Evaluation(
        metrics=_names(metrics), queries=_url(queries or ""), fail_if=_names(fail_if), baseline=_url(baseline or "")
    )
