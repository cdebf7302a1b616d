"""A job's messages come in parts, so that each argument can be named as Python's user set it."""

import inspect
from collections.abc import Iterable

from unskew import _builders
from unskew.v1 import report_pb2, spec_pb2

_KEYWORDS = {"memory", *inspect.signature(_builders.debias).parameters}
_MESSAGES = ("Labels", "Source", "Evaluation", "Debias", "Embed", "Corpus", "GloveTrain", "GloveDebias")
_PHRASES = {
    "labels": "Labels.label_column or Labels.file",
    "task": "Labels.task_column",
    "association_tests": "Evaluation.weats",
    "evaluate": "unskew.evaluate",
    **{name: f"{name}=True" for name in ("overwrite", "within_task", "overall", "normalize", "no_normalize")},
}


def worded(parts: Iterable[report_pb2.TextPart]) -> str:
    return "".join(_argument(part.argument, part.value) if part.argument else part.text for part in parts)


def _argument(name: str, value: str) -> str:
    if name in _PHRASES:
        return _PHRASES[name]
    if name == "classes" and value:
        return f"Labels(classes={value})"
    if name in _KEYWORDS:
        return f'{name}="{value}"' if value else f"{name}="
    for message in _MESSAGES:
        if field := getattr(spec_pb2, message).DESCRIPTOR.fields_by_name.get(name):
            values = ", ".join(f'"{each}"' for each in value.split(","))
            if not value or field.message_type:
                return f"{message}.{name}"
            return f"{message}({name}=[{values}])" if field.is_repeated else f"{message}({name}={values})"
    # The coordinator's own settings, and those of a method.
    return name
