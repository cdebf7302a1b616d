"""No flag's name reaches a Python user in an exception."""

import re

import pytest
from cluster.processes import REPO
from samples import documents

LIBRARIES = ["core", "encoder", "engine", "glove", "math", "pipeline", "report", "store", "telemetry"]
FLAG = r"(?<![\w-])--[a-z][a-z-]*"


def code_of_libraries():
    paths = [path for crate in LIBRARIES for path in sorted((REPO / "crates" / crate / "src").rglob("*.rs"))]
    lines = [line for path in paths for line in path.read_text(encoding="utf-8").splitlines()]
    return [line for line in lines if not line.lstrip().startswith("//")]


def test_no_library_names_a_flag():
    lines = code_of_libraries()
    assert len(lines) > 10_000
    assert [line for line in lines if re.search(FLAG, line) and "aws configure" not in line] == []


def test_every_argument_in_a_message_has_words_in_python(sdk):
    arguments = set(re.findall(r'argument(?:_with)?\("(\w+)"', "\n".join(code_of_libraries())))
    assert len(arguments) > 30
    of_servers = {"allow", "state", "listen", "insecure", "engine_tls_cert", "engine_tls_key", "engine_tls_ca"}
    for name in arguments - of_servers:
        words = sdk._text.worded([sdk.v1.TextPart(argument=name)])
        assert words != name, f"{name} is no keyword, and no field of a spec"


def test_a_jobs_refusals_are_in_those_words(sdk, tmp_path):
    table = tmp_path / "models--rank--labels.parquet"
    documents().to_parquet(table)
    out = tmp_path / "out"
    ranked = sdk.debias(table, out)
    ranked.debias.rank = 2
    gender = sdk.v1.Labels(label_column="gender")
    for spec, problem in [
        (ranked, "Debias.rank is for the methods spread, transport, counterfactual, random"),
        (sdk.debias(table, out), "models--rank--labels.parquet.*Labels.label_column or Labels.file"),
        (sdk.debias(table, out, labels=gender, methods="splince"), "Labels.task_column"),
        (sdk.debias(table, out, labels=sdk.v1.Labels(axis=["he"])), r'Labels\(axis=\["he", "she"\]\)'),
        (sdk.debias(table, out, labels=gender, fail_if="delta(change/rank)>1"), "needs baseline="),
        (sdk.debias(tmp_path / "missing.txt", out), "missing.txt"),
    ]:
        with pytest.raises(ValueError, match=problem) as refusal:
            sdk.run(spec)
        assert not re.search(FLAG, str(refusal.value))
        assert refusal.value.__context__ is None
