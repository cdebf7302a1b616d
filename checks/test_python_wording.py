"""No flag's name reaches a Python user in an exception."""

import re

import pytest
from cluster.processes import REPO
from samples import documents

# The crates whose errors a job can end with.
CRATES = ["core", "glove", "math", "pipeline", "store", "tasks"]
FLAG = r"(?<![\w-])--[a-z][a-z-]*"


def lines_with_flags():
    for crate in CRATES:
        for path in sorted((REPO / crate / "src").rglob("*.rs")):
            for line in path.read_text(encoding="utf-8").splitlines():
                is_ours = not line.lstrip().startswith("//") and "aws configure" not in line
                if is_ours and re.search(r"(?<![\w}-])--[a-z]", line):
                    yield line.strip().replace('"', " ")


def test_every_flag_in_a_message_has_words_in_python(sdk):
    lines = list(lines_with_flags())
    assert len(lines) > 10
    assert [line for line in lines if re.search(FLAG, sdk._wording.reworded(line))] == []


def test_the_words_name_fields_and_keywords_that_exist(sdk):
    keywords = sdk.debias.__kwdefaults__ | sdk.neighbours.__kwdefaults__ | sdk.run.__kwdefaults__
    for words in sdk._wording.IN_PYTHON.values():
        if field := re.match(r"([A-Z]\w+)[.(](\w+)", words):
            assert field[2] in getattr(sdk.v1, field[1]).DESCRIPTOR.fields_by_name
        elif keyword := re.match(r"(\w+)=", words):
            assert keyword[1] in keywords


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
