"""What a job found, as figures, as a table and as a page."""

import os
import re
from collections.abc import Mapping
from html import escape
from pathlib import Path
from typing import Any, Self

from google.protobuf import json_format

from unskew import _core
from unskew._eraser import Eraser
from unskew._text import worded
from unskew.v1.report_pb2 import Advice, Gate, Metric, Verdict
from unskew.v1.report_pb2 import Report as Message

_FIGURES = ("value", "low", "high", "baseline", "delta")

_CONTROLS = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]")


class Report:
    """Prints as a table of metrics by space, then its advice. A notebook shows its page, if it has `unskew-core`.

    `proto` is the whole `v1.Report`. From `measure`, `erasers` has the eraser of each method; a job's are in its output.
    """

    def __init__(self, proto: Message, erasers: Mapping[str, Eraser] | None = None) -> None:
        self.proto = proto
        self.erasers = dict(erasers or {})

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Self:
        """Reads a `report.json`, passing over fields from a later version. Any other file is a `ValueError`."""
        try:
            proto = json_format.Parse(Path(path).read_bytes(), Message(), ignore_unknown_fields=True)
        except json_format.ParseError as error:
            raise ValueError(f"{path}: this is not a report ({error})") from None
        if proto.format_version != 1:
            raise ValueError(f"{path}: this is not a report of format version 1")
        return cls(proto)

    @property
    def verdict(self) -> Verdict:
        """Whether to ship: a `space`, an `outcome` of good, partial, harmful or unmeasured, and one sentence as `text`."""
        return self.proto.verdict

    @property
    def advice(self) -> list[Advice]:
        """What the figures mean and what to do, harm first. Each has a `code`, a `space` or "", and a `text`."""
        return [Advice(code=each.code, space=each.space, text=self._worded(each.text)) for each in self.proto.advice]

    @property
    def gate_tripped(self) -> bool:
        """Whether any `fail_if` condition held, or could not be ruled out."""
        return any(gate.tripped for gate in self.proto.gates)

    def metric(self, space: str, name: str) -> float:
        """A figure such as `linear_probe/fresh_accuracy` in a space such as `original` or `mp`, or a `KeyError`."""
        for row in self.table():
            if (row["space"], row["metric"]) == (space, name):
                return float(row["value"])
        raise KeyError(f"the report has no metric {name} in the space {space}")

    def table(self) -> list[dict[str, Any]]:
        """A row for each metric of each space, ready for `pandas.DataFrame`.

        The keys are `space`, `metric`, `value`, `low`, `high`, `baseline` and `delta`. What was not measured is `None`.
        """
        return [
            {"space": space.name, "metric": metric.name} | {name: _figure(metric, name) for name in _FIGURES}
            for space in self.proto.spaces
            for metric in space.metrics
        ]

    def page(self) -> str:
        """The HTML of `report.html`, which loads no other file."""
        _core.require("Report.page")
        from unskew_core import _native

        return _native.page(self.proto.SerializeToString())

    def _grid(self) -> list[list[str]]:
        """The heading, and a line for each metric. Empty if there are none."""
        spaces = [space.name for space in self.proto.spaces]
        cells: dict[str, dict[str, str]] = {}
        for row in self.table():
            change = "" if row["delta"] is None else f" ({row['delta']:+.4g})"
            cells.setdefault(row["metric"], {})[row["space"]] = _number(row["value"]) + change
        lines = [[metric, *(by_space.get(space, "") for space in spaces)] for metric, by_space in cells.items()]
        return [["metric", *spaces], *lines] if lines else []

    def _notes(self) -> list[str]:
        source = self.proto.source
        # What is wrong with the labels is both advice and a warning.
        advised = {each.text for each in self.proto.advice}
        return [
            *([self.verdict.text] if self.verdict.text else []),
            *([f"{source.rows:,} rows of {source.dimensions} dimensions"] if source.rows else []),
            *map(_advice_line, self.advice),
            *(_gate_line(gate) for gate in self.proto.gates if gate.tripped),
            *(f"warning: {self._worded(warning)}" for warning in self.proto.warnings if warning not in advised),
        ]

    def _worded(self, text: str) -> str:
        return next((worded(each.parts) for each in self.proto.texts if each.text == text), text)

    def __repr__(self) -> str:
        grid = self._grid()
        widths = [max(map(len, column)) for column in zip(*grid, strict=True)]
        lines = ["  ".join([name.ljust(widths[0]), *map(str.rjust, cells, widths[1:])]) for name, *cells in grid]
        return "\n".join(map(_one_line, lines + self._notes()))

    def _repr_html_(self) -> str:
        # A job that measured nothing, such as `convert`, has no page.
        if not (self.proto.spaces and _core.is_installed()):
            return self._html_table()
        # The frame keeps the page's styles and the notebook's apart. No script runs in it, so it cannot size itself.
        style = "width: 100%; height: 720px; border: 0; resize: vertical"
        return f'<iframe sandbox="" title="unskew report" style="{style}" srcdoc="{escape(self.page())}"></iframe>'

    def _html_table(self) -> str:
        rows = []
        for index, (name, *cells) in enumerate(self._grid()):
            tag = "td" if index else "th"
            figures = "".join(f"<{tag}>{escape(cell)}</{tag}>" for cell in cells)
            rows.append(f'<tr><th style="text-align: left">{escape(name)}</th>{figures}</tr>')
        notes = "".join(f"<p>{escape(note)}</p>" for note in self._notes())
        # These classes keep a notebook from typesetting the text between two dollar signs.
        return f'<div class="tex2jax_ignore mathjax_ignore"><table>{"".join(rows)}</table>{notes}</div>'


def _one_line(text: str) -> str:
    """Escapes what could start a line or drive a terminal, since a label may hold anything."""
    return _CONTROLS.sub(lambda found: ascii(found[0])[1:-1], text)


def _advice_line(advice: Advice) -> str:
    about = f" ({advice.space})" if advice.space else ""
    return f"{advice.code}{about}: {advice.text}"


def _gate_line(gate: Gate) -> str:
    doubt = f", but {gate.doubt}" if gate.doubt else ""
    return f"gate tripped: {gate.condition} is {_number(gate.value)} in {gate.space}{doubt}"


def _figure(metric: Metric, name: str) -> float | None:
    return float(getattr(metric, name)) if metric.HasField(name) else None


def _number(value: float) -> str:
    # Counts are shown whole.
    return f"{value:.0f}" if value.is_integer() else f"{value:.4g}"
