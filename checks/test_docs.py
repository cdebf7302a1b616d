"""The `unskew` commands, the notebook and the Python lines of the docs, run as written on small generated files."""

import ast
import json
import os
import re
import shutil
import subprocess
from pathlib import Path

import nbformat
import numpy as np
import pandas as pd
import pytest
from nbclient import NotebookClient

REPO = Path(__file__).resolve().parent.parent
DIM = 64
WORDS = [
    *["he", "she", "young", "youth", "old", "elderly", "nurse", "engineer"],
    *["tiffany", "michelle", "ethel", "bernice", "joy", "love", "agony", "terrible"],
    *(f"word{number}" for number in range(3000)),
]


def blocks(text, language):
    return re.findall(rf"^```{language}\n(.*?)^```$", text, flags=re.MULTILINE | re.DOTALL)


def guides():
    """Each section of the page, by its heading."""
    sections = (REPO / "docs" / "guides.md").read_text(encoding="utf-8").split("\n## ")[1:]
    return dict(section.split("\n", 1) for section in sections)


def follow(heading, unskew, folder):
    run(blocks(guides()[heading], "sh"), unskew, folder)


def follow_page(name, unskew, folder):
    """Runs those of a page's blocks that start with `unskew`."""
    found = blocks((REPO / name).read_text(encoding="utf-8"), "sh")
    run([block for block in found if block.startswith("unskew ")], unskew, folder)


def run(scripts, unskew, folder):
    """Runs them in one shell, with the binary under test as `unskew`."""
    binary = Path(unskew("--version").args[0])
    env = {name: value for name, value in os.environ.items() if not name.startswith("UNSKEW_")}
    env["PATH"] = f"{binary.parent}{os.pathsep}{env['PATH']}"
    command = ["sh", "-eux", "-c", "".join(scripts)]
    done = subprocess.run(command, cwd=folder, env=env, capture_output=True, encoding="utf-8", timeout=600, check=False)
    assert done.returncode == 0, done.stderr


def run_notebook(cells, env, folder):
    """What the cells put out, in a real kernel of this interpreter."""
    notebook = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(cell) for cell in cells])
    client = NotebookClient(notebook, timeout=600, resources={"metadata": {"path": folder}})
    client.execute(env=env | {"HOME": str(folder)})
    return [output for cell in notebook.cells for output in cell.outputs]


def metrics(out):
    spaces = json.loads((out / "report.json").read_text(encoding="utf-8"))["spaces"]
    return {space["name"]: {metric["name"]: metric["value"] for metric in space["metrics"]} for space in spaces}


def table(rows, offset=0.5, **columns):
    """Noise, plus an offset for each value of each column."""
    rng = np.random.default_rng(rows)
    made, vectors = {"id": np.arange(rows)}, rng.normal(size=(rows, DIM))
    for name, values in columns.items():
        chosen = rng.integers(len(values), size=rows)
        made[name] = np.array(values)[chosen]
        vectors += offset * rng.normal(size=(len(values), DIM))[chosen]
    return pd.DataFrame({**made, "embedding": list(vectors.astype(np.float32))})


def write_vectors(path, words=WORDS):
    vectors = np.random.default_rng(0).normal(size=(len(words), DIM)).round(4)
    pd.DataFrame(vectors, index=words).to_csv(path, sep=" ", header=False)


def vectors_of(path):
    return np.stack(pd.read_parquet(path).embedding)


def test_no_guide_goes_untested():
    here = ["In a notebook", "Word vectors", "Sentence embeddings behind an index", "Amnesic probing"]
    # test_vector_databases.py has the other.
    assert set(guides()) == {*here, "Label, task, group and unit", "Choose a method", "A vector database"}


def test_the_worked_example(unskew, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    heading = "Label, task, group and unit"
    exec(blocks(guides()[heading], "python")[0], {})  # noqa: S102

    follow(heading, unskew, tmp_path)

    for row, space in zip(["Before erasure", "The command above"], metrics(tmp_path / "fair").values(), strict=True):
        assert f"| {row} | {space['leakage/within_task']:.0%} | {space['task/accuracy']:.0%} |" in guides()[heading]


def test_in_a_notebook(unskew, sdk_env, tmp_path):
    documents = table(2000, gender=["female", "male"], topic=["law", "health", "sport"])
    documents.loc[1500:, "gender"] = None
    documents.to_parquet(tmp_path / "documents.parquet", index=False)

    outputs = run_notebook(blocks(guides()["In a notebook"], "python"), sdk_env, tmp_path)

    assert [output for output in outputs if output.get("name") == "stderr"] == []
    page, figures, scores = (output.data for output in outputs if output.output_type == "execute_result")
    assert page["text/html"].startswith("<iframe sandbox")
    before, after = ast.literal_eval(figures["text/plain"])
    assert before > 0.9 and after < 0.6
    assert min(ast.literal_eval(scores["text/plain"])) > 0.9
    # The file that the notebook saved is the eraser that it applied.
    unskew("apply", tmp_path / "gender.safetensors", tmp_path / "documents.parquet", tmp_path / "again.parquet")
    np.testing.assert_array_equal(vectors_of(tmp_path / "erased.parquet"), vectors_of(tmp_path / "again.parquet"))
    assert (tmp_path / "report.html").read_text(encoding="utf-8").lower().startswith("<!doctype html>")


def test_the_python_page(sdk, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rows = table(1000, gender=["female", "male"], job=["nurse", "engineer", "judge"])
    rows.to_parquet("table.parquet", index=False)
    names = {"X": np.stack(rows.embedding), "gender": rows.gender, "jobs": rows.job}

    exec("".join(blocks((REPO / "docs" / "python.md").read_text(encoding="utf-8"), "python")), names)  # noqa: S102

    assert sdk.Eraser.load("eraser.safetensors").method == "leace"
    assert list(metrics(tmp_path / "out")) == ["original", "mp"]
    assert names["search"].best_score_ > 0.9


def test_word_vectors(unskew, tmp_path):
    rng = np.random.default_rng(0)
    write_vectors(tmp_path / "vectors.txt")
    pairs = {"word1": WORDS[:30], "word2": WORDS[30:60], "POS": "N", "SimLex999": rng.uniform(0, 10, 30)}
    pd.DataFrame(pairs).to_csv(tmp_path / "SimLex-999.txt", sep="\t", index=False)
    (tmp_path / "questions-words.txt").write_text(": family\nhe she young old\nhe she joy love\n", encoding="utf-8")

    follow("Word vectors", unskew, tmp_path)

    assert list(pd.read_csv(tmp_path / "erased/mp/embeddings.txt", sep=" ", header=None)[0]) == WORDS
    compared = metrics(tmp_path / "compared")["inlp"]
    assert (compared["similarity/SimLex-999/pairs"], compared["analogy/questions-words/answered"]) == (30, 2)
    assert "weat/weat10/effect_size" in metrics(tmp_path / "ageless")["mp"]
    assert (tmp_path / "ageless/mp/embeddings.bin").is_file()
    assert len(pd.read_parquet(tmp_path / "nearest.parquet")) == 10


def test_sentence_embeddings(unskew, tmp_path):
    rows = table(8000, offset=0.3, gender=["female", "male"], topic=["law", "health", "sport"])
    rows[4000:].to_parquet(tmp_path / "new.parquet", index=False)
    documents = rows[:4000].copy()
    documents.loc[3500:, "gender"] = None
    documents.to_parquet(tmp_path / "documents.parquet", index=False)
    documents[["id", "embedding"]].head(20).to_parquet(tmp_path / "queries.parquet", index=False)

    follow("Sentence embeddings behind an index", unskew, tmp_path)

    before, after = metrics(tmp_path / "index").values()
    assert after["retrieval/same_label_at_10"] < before["retrieval/same_label_at_10"] - 0.1
    assert after["retrieval/same_task_at_10"] > before["retrieval/same_task_at_10"] - 0.05
    assert metrics(tmp_path / "audit")["original"]["leakage/linear"] == pytest.approx(
        metrics(tmp_path / "check")["mp"]["leakage/linear"], abs=0.01
    )
    # The queries are documents, so the same eraser puts each exactly on its own row.
    best = pd.read_parquet(tmp_path / "results.parquet").query("rank == 1")
    assert list(best["query"]) == list(best["token"])
    np.testing.assert_allclose(best["score"], np.ones(20), atol=1e-5)


def test_amnesic_probing(unskew, tmp_path):
    layer = table(1500, pos=["noun", "verb", "adjective"])
    layer = layer.assign(target=layer.pos == "verb", split=["train", "dev", "test"] * 500)
    layer.to_parquet(tmp_path / "layer.parquet", index=False)

    follow("Amnesic probing", unskew, tmp_path)

    spaces = metrics(tmp_path / "amnesic")
    assert spaces["mp"]["change/rank"] == spaces["random"]["change/rank"] == 2
    for name in ["linear_probe/fresh_accuracy", "task/accuracy"]:
        assert spaces["mp"][name] < spaces["random"][name] - 0.1
    assert len({vectors_of(path).tobytes() for path in tmp_path.glob("control-*/random/embeddings.parquet")}) == 3


def test_the_readme(unskew, tmp_path):
    write_vectors(tmp_path / "glove.6B.100d.txt")
    table(2000, gender=["female", "male"]).to_parquet(tmp_path / "documents.parquet", index=False)

    follow_page("README.md", unskew, tmp_path)

    assert list(metrics(tmp_path / "glove")) == ["original", "mp"]
    assert list(metrics(tmp_path / "index")) == ["original", "mp", "leace"]


def test_the_readmes_array(sdk):
    rows = table(1000, gender=["female", "male"])
    names = {"X": np.stack(rows.embedding), "gender": rows.gender}

    exec("".join(blocks((REPO / "README.md").read_text(encoding="utf-8"), "python")), names)  # noqa: S102

    assert names["report"].metric("mp", "leakage/linear") < 0.6 < names["report"].metric("original", "leakage/linear")
    means = pd.DataFrame(names["erased"]).groupby(rows.gender).mean()
    np.testing.assert_allclose(means.loc["female"], means.loc["male"], atol=1e-5)


def test_the_evaluation_page(unskew, tmp_path):
    names = ["john", "paul", "mike", "kevin", "steve", "greg", "amy", "joan", "lisa", "sarah", "diana", "kate"]
    careers = ["executive", "management", "professional", "corporation", "salary", "office"]
    family = ["home", "parents", "children", "family", "cousins", "marriage"]
    write_vectors(tmp_path / "vectors.txt", WORDS + names + careers + family)
    rng = np.random.default_rng(0)
    bios = pd.DataFrame({"gender": rng.choice(["he", "she"], 600), "job": rng.choice(["nurse", "engineer"], 600)})
    bios.assign(text=bios.gender + " " + bios.job + " " + rng.choice(WORDS, 600)).to_csv(
        tmp_path / "bios.csv", index=False
    )

    follow_page("docs/evaluation.md", unskew, tmp_path)

    assert "tpr_gap/rms" in metrics(tmp_path / "fair")["mp"]
    assert metrics(tmp_path / "second") == metrics(tmp_path / "first")


def test_the_page_on_sentence_models(unskew, tmp_path):
    shutil.copytree(REPO / "tests" / "models" / "bert", tmp_path / "encoder")
    rng = np.random.default_rng(0)
    bios = pd.DataFrame({"gender": rng.choice(["he", "she"], 300), "job": rng.choice(["nurse", "priest"], 300)})
    bios.assign(text=bios.gender + " is a " + bios.job + " in " + rng.choice(WORDS[:16], 300)).to_csv(
        tmp_path / "bios.csv", index=False
    )

    run(blocks((REPO / "docs" / "sentence-models.md").read_text(encoding="utf-8"), "sh"), unskew, tmp_path)

    cosines = np.sum(
        vectors_of(tmp_path / "again.parquet") * vectors_of(tmp_path / "fair/mp/embeddings.parquet"), axis=1
    )
    assert cosines.min() > 0.98
    assert "leakage/religion/strongest" in metrics(tmp_path / "secular")["counterfactual"]
    assert (tmp_path / "folded/model.safetensors").is_file()


def test_the_sc_glove_page(unskew, tmp_path):
    words = ["science", "physics", "poetry", "art", "brother", "father", "sister", "mother", *WORDS[:60]]
    documents = np.random.default_rng(0).choice(words, (200, 40))
    (tmp_path / "corpus.txt").write_text("\n".join(map(" ".join, documents)), encoding="utf-8")

    follow_page("docs/sc-glove.md", unskew, tmp_path)

    assert list(metrics(tmp_path / "corrected")) == ["original", "sc-glove", "retrained"]
    assert (tmp_path / "corrected/vectors.txt").is_file()


@pytest.mark.parametrize("method", ["mp", "leace", "transport"])
def test_the_numpy_lines_erase_as_the_job_did(unskew, tmp_path, monkeypatch, method):
    monkeypatch.chdir(tmp_path)
    table(600, label=["a", "b", "c"]).to_parquet("rows.parquet", index=False)
    unskew("debias", "rows.parquet", "--label-column", "label", "--method", method, "--metrics", "none", "--out", "out")
    affine, transport = blocks((REPO / "docs" / "methods.md").read_text(encoding="utf-8"), "python")
    code = affine + transport if method == "transport" else affine

    # Only an oblique eraser tells `left` from `right`, and has a `center`.
    names = {"x": vectors_of("rows.parquet")}
    exec(code.replace("out/mp/", f"out/{method}/"), names)  # noqa: S102

    np.testing.assert_allclose(names["erased"], vectors_of(f"out/{method}/embeddings.parquet"), atol=1e-5)
