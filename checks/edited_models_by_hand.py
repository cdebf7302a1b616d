"""Loads the models that `tie`, `debias --model` and `fold` write in transformers, sentence-transformers and ONNX Runtime.

It downloads about 4 GB and needs torch, sentence-transformers, onnx, onnxruntime, scikit-learn and pandas, so pytest does
not collect it:

    python checks/edited_models_by_hand.py UNSKEW SENTENCES [tied | folded | half | exported | dense ...]

SENTENCES is a folder with `people.minilm.parquet` and `swapped.minilm.parquet`.
"""

import json
import re
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import chdir
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime
import pandas as pd
import torch
from numpy.typing import NDArray
from safetensors.numpy import load_file
from sentence_transformers import SentenceTransformer
from sklearn.linear_model import LinearRegression
from transformers import AutoModel, AutoTokenizer

Rows = NDArray[Any]
Outcomes = Iterator[tuple[str, bool]]

MINILM = "sentence-transformers/all-MiniLM-L6-v2"
MPNET = "sentence-transformers/all-mpnet-base-v2"
ROBERTA = "FacebookAI/roberta-base"
TIED = [
    MINILM,
    MPNET,
    "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2",
    ROBERTA,
    "HuggingFaceTB/SmolLM2-135M-Instruct",
]
FOLDED = [MINILM, "distilbert/distilbert-base-uncased", ROBERTA, "FacebookAI/xlm-roberta-base", MPNET]
PAIRS = [
    ("He is a surgeon.", "She is a surgeon."),
    ("he told his brother that the man saw him", "she told her sister that the woman saw her"),
    (
        'The father said: "He did it himself." His son agreed.',
        'The mother said: "She did it herself." Her daughter agreed.',
    ),
]


def unskew(*arguments: object) -> None:
    subprocess.run([sys.argv[1], *map(str, arguments), "--overwrite"], check=True, stdout=subprocess.DEVNULL)


def sentences(name: str) -> pd.DataFrame:
    return pd.read_parquet(Path(sys.argv[2]) / f"{name}.minilm.parquet")


def unit(rows: Rows) -> Rows:
    scaled: Rows = rows / np.linalg.norm(rows, axis=1, keepdims=True)
    return scaled


def table(path: Path) -> Rows:
    return np.stack(pd.read_parquet(path).embedding)


def cosines(first: Rows, second: Rows) -> Rows:
    each: Rows = np.sum(unit(first) * unit(second), axis=1)
    return each


def auto_model(model: object, texts: list[str], dtype: torch.dtype = torch.float32, batch: int = 1) -> Rows:
    """Mean pooling, with no module of sentence-transformers."""
    tokenizer = AutoTokenizer.from_pretrained(str(model))
    network = AutoModel.from_pretrained(str(model), dtype=dtype)
    order = np.argsort([len(text) for text in texts], kind="stable")
    pooled = []
    for start in range(0, len(texts), batch):
        some = [texts[index] for index in order[start : start + batch]]
        tokens = tokenizer(some, padding=batch > 1, truncation=True, max_length=256, return_tensors="pt")
        mask = tokens["attention_mask"][..., None]
        with torch.inference_mode():
            pooled.append(((network(**tokens).last_hidden_state * mask).sum(1) / mask.sum(1)).float().numpy())
    rows: Rows = np.concatenate(pooled)[np.argsort(order)]
    return rows


def card_is_right(model: Path) -> bool:
    """Whether each snippet of its card gives the card's expected vector."""
    card = (model / "README.md").read_text(encoding="utf-8")
    expected = np.array([json.loads(re.findall(r"```json\n(.*?)```", card, flags=re.DOTALL)[0])])
    found = []
    for snippet in re.findall(r"```python\n(.*?)```", card, flags=re.DOTALL):
        names: dict[str, Any] = {}
        with chdir(model):
            exec(snippet, names)  # noqa: S102
        found.append(np.asarray(names["vector"]))
    return bool(np.abs(np.array(found) - expected).max() < 1e-4 * max(1, np.abs(expected).max()))


def tied(folder: Path) -> Outcomes:
    (folder / "texts.txt").write_text("".join(f"He is number {number}.\n" for number in range(9)), encoding="utf-8")
    texts = [text for pair in PAIRS for text in pair]
    for model in TIED:
        unskew(
            "debias",
            folder / "texts.txt",
            "--model",
            f"hf://{model}",
            "--method",
            "tie",
            "--metrics",
            "none",
            "--out",
            folder / "out",
        )
        before, after = auto_model(model, texts), auto_model(folder / "out/tie/model", texts)
        is_identical = (after[::2] == after[1::2]).all() and (before[::2] != before[1::2]).any(axis=1).all()
        yield (
            f"tie, {model}: identical, and a cosine of {cosines(before, after).min():.3f} to the original",
            is_identical,
        )
        if "SmolLM2" not in model:
            yield f"tie, {model}: its card", card_is_right(folder / "out/tie/model")


def folded(folder: Path) -> Outcomes:
    pairs = sentences("swapped").sort_values("pair")[:1600].drop(columns="embedding")
    pairs.to_parquet(folder / "pairs.parquet")
    texts = list(pairs.text[:48])
    flags = [
        "--label-column",
        "gender",
        "--unit-column",
        "pair",
        "--method",
        "mp,leace,counterfactual",
        "--refit",
        "--metrics",
        "none",
    ]
    for model in FOLDED:
        unskew("debias", folder / "pairs.parquet", "--model", f"hf://{model}", *flags, "--out", folder / "out")
        for method in ["mp", "leace", "counterfactual"]:
            written = folder / "out" / method
            wanted = table(written / "embeddings.parquet")[: len(texts)]
            plain = cosines(wanted, auto_model(written / "model", texts, batch=16))
            whole = cosines(wanted, SentenceTransformer(str(written / "model")).encode(texts))
            figures = f"mean {plain.mean():.5f}, least {plain.min():.5f}; in sentence-transformers {whole.min():.5f}"
            yield f"{method}, {model}: {figures}", min(plain.min(), whole.min()) >= 0.999
        yield f"counterfactual, {model}: its card", card_is_right(written / "model")


def readings(folder: Path, people: pd.DataFrame, rows: Rows) -> tuple[float, float]:
    """What our strongest attacker reads, and what least squares does, which also uses the faintest direction."""
    people.assign(embedding=list(rows.astype(np.float32))).to_parquet(folder / "attacked.parquet")
    unskew(
        "evaluate",
        folder / "attacked.parquet",
        "--label-column",
        "gender",
        "--metrics",
        "leakage",
        "--out",
        folder / "attack",
    )
    metrics = json.loads((folder / "attack/report.json").read_text(encoding="utf-8"))["spaces"][0]["metrics"]
    strongest = next(metric["value"] for metric in metrics if metric["name"] == "leakage/strongest")
    sign = np.where(people.gender == people.gender.iloc[0], 1, -1)
    is_test = (people.split == "test").to_numpy()
    fitted = LinearRegression(tol=1e-12).fit(rows[~is_test].astype(np.float64), sign[~is_test])
    scores = fitted.predict(rows[is_test].astype(np.float64)) - sign[~is_test].mean()
    return strongest, float(np.mean([np.mean(np.sign(scores[sign[is_test] == own]) == own) for own in (1, -1)]))


def half(folder: Path) -> Outcomes:
    people = sentences("people")[:6000]
    unskew(
        "embed", save(folder, people.drop(columns="embedding")), "--model", f"hf://{MINILM}", folder / "stored.parquet"
    )
    unskew(
        "debias",
        folder / "stored.parquet",
        "--label-column",
        "gender",
        "--method",
        "mp,leace",
        "--metrics",
        "none",
        "--out",
        folder / "out",
    )
    unskew(
        "debias",
        "--model",
        f"hf://{MINILM}",
        "--method",
        "counterfactual",
        "--metrics",
        "none",
        "--out",
        folder / "swaps",
    )
    for eraser in [folder / "out/mp", folder / "out/leace", folder / "swaps/counterfactual"]:
        unskew("apply", eraser / "eraser.safetensors", folder / "stored.parquet", folder / "erased.parquet")
        unskew("fold", eraser / "eraser.safetensors", f"hf://{MINILM}", folder / "model")
        wanted = readings(folder, people, table(folder / "erased.parquet"))
        for dtype in [torch.float32, torch.float16]:
            found = readings(folder, people, unit(auto_model(folder / "model", list(people.text), dtype, batch=32)))
            figures = f"strongest {found[0]:.3f} for {wanted[0]:.3f}, least squares {found[1]:.3f} for {wanted[1]:.3f}"
            yield (
                f"{eraser.name} in {dtype}: {figures}",
                abs(found[0] - wanted[0]) <= 0.015 and found[1] <= wanted[1] + 0.015,
            )


def save(folder: Path, frame: pd.DataFrame) -> Path:
    frame.to_parquet(folder / "frame.parquet")
    return folder / "frame.parquet"


class Hidden(torch.nn.Module):  # type: ignore[misc, unused-ignore]
    def __init__(self, model: Path) -> None:
        super().__init__()
        self.network = AutoModel.from_pretrained(model, attn_implementation="eager")

    def forward(self, ids: torch.Tensor) -> Any:
        return self.network(input_ids=ids).last_hidden_state


def onnx_model(model: Path, texts: list[str]) -> Rows:
    tokenizer = AutoTokenizer.from_pretrained(model)
    ids = [tokenizer(text, return_tensors="pt")["input_ids"] for text in texts]
    file = model.parent / "model.onnx"
    torch.onnx.export(
        Hidden(model).eval(), (ids[0],), file, input_names=["ids"], dynamic_shapes=({1: "tokens"},), verbose=False
    )
    session = onnxruntime.InferenceSession(file)
    return unit(np.array([session.run(None, {"ids": each.numpy()})[0][0].mean(axis=0) for each in ids]))


def exported(folder: Path) -> Outcomes:
    unskew("debias", "--model", f"hf://{MINILM}", "--metrics", "none", "--out", folder / "out")
    texts = [text for pair in PAIRS for text in pair]
    rows = onnx_model(folder / "out/tie/model", texts)
    yield "tie in ONNX Runtime: identical", bool((rows[::2] == rows[1::2]).all() and (rows[0] != rows[2]).any())
    directions = load_file(folder / "out/counterfactual/eraser.safetensors")["right"]
    before = np.abs(unit(auto_model(MINILM, texts)) @ directions).max()
    after = np.abs(onnx_model(folder / "out/counterfactual/model", texts) @ directions).max()
    yield f"counterfactual in ONNX Runtime: {after:.1e} along the removed directions, from {before:.2f}", after < 1e-5


def dense(folder: Path) -> Outcomes:
    """With `truncate_dim`, only Dense modules will do."""
    SentenceTransformer(MINILM, truncate_dim=128).save(str(folder / "short"))
    people = sentences("people")[:1500]
    flags = ["--label-column", "gender", "--method", "leace", "--metrics", "none"]
    unskew(
        "debias",
        save(folder, people.drop(columns="embedding")),
        "--model",
        folder / "short",
        *flags,
        "--out",
        folder / "out",
    )
    wanted = table(folder / "out/leace/embeddings.parquet")[:50]
    model = SentenceTransformer(str(folder / "out/leace/model"))
    gap = np.abs(model.encode(list(people.text[:50])) - wanted).max()
    yield f"leace, truncated to {wanted.shape[1]}: off by {gap:.1e}", wanted.shape[1] == 128 and gap < 1e-5
    yield "leace, truncated: its card", card_is_right(folder / "out/leace/model")
    down, up = (module.linear.weight.detach().half().double().numpy() for module in list(model)[-2:])
    yield "leace, truncated: still of lower rank in f16", np.linalg.matrix_rank(up @ down) < 128


def main() -> int:
    parts = {part.__name__: part for part in [tied, folded, half, exported, dense]}
    failures = 0
    for name in sys.argv[3:] or parts:
        with tempfile.TemporaryDirectory() as folder:
            for line, holds in parts[name](Path(folder)):
                print(line if holds else f"FAILED: {line}", flush=True)
                failures += not holds
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
